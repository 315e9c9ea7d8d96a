#include "src/write/surface.hpp"

#include "src/specimen/scan_surface.hpp"
#include "src/write/json.hpp"

namespace voxfit {

Json surface_json(const ScanSurface& found) {
  const surface::Calibration& own = found.calibration;
  const auto with_error = [](double value, double error) {
    return Json{{"value", value}, {"std", error}};
  };
  return {{"recovered", found.recovered},
          {"void", with_error(own.model.void_grey, own.void_error)},
          {"solid", with_error(own.model.solid_grey, own.solid_error)},
          {"blur", with_error(own.model.blur, own.blur_error)},
          {"noise", own.noise},
          {"threshold", found.threshold},
          {"volume", with_error(found.volume, found.volume_error)},
          {"area", found.area},
          {"offset", found.offset},
          {"error", found.error}};
}

std::string describe_surface(const ScanSurface& found) {
  const surface::Calibration& own = found.calibration;
  const auto with_error = [](double value, int digits, double error) {
    return error > 0 ? fmt::format("{:.{}g} +- {:.3g}", value, digits, error)
                     : fmt::format("{:.{}g}", value, digits);
  };
  const std::string threshold =
      found.recovered
          ? fmt::format("recovered at {:.5g} of the deblurred greys", found.threshold)
          : fmt::format("at the grey {:g}, which is {:.2g} mm {} the one that \"auto\" finds",
                        found.threshold, std::abs(found.offset),
                        found.offset > 0 ? "outside" : "inside");
  return fmt::format(
      "phases: void {}, solid {}; blur {} mm; noise {:.3g}\n"
      "surface: {}; known to {:.2g} mm; volume {} mm^3\n",
      with_error(own.model.void_grey, 5, own.void_error),
      with_error(own.model.solid_grey, 5, own.solid_error),
      with_error(own.model.blur, 3, own.blur_error), own.noise, threshold, found.error,
      with_error(found.volume, 4, found.volume_error));
}

}  // namespace voxfit
