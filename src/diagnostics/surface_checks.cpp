#include "src/diagnostics/surface_checks.hpp"

#include "src/specimen/scan_surface.hpp"

namespace voxfit {
namespace {

/// Less than this share of the solid is a few bright specks, which change no modulus.
constexpr double most_bright_share = 0.005;

}  // namespace

void check_surface(const Specimen& specimen, Warnings& warnings) {
  if (!specimen.surface) return;
  const ScanSurface& found = *specimen.surface;
  const std::string& where = specimen.materials[found.materials[0]].where;
  const surface::ScanModel& model = found.calibration.model;
  if (!found.calibration.doubt.empty()) {
    warn(warnings, code::not_two_phases,
         "{}: the scan does not look like two phases of the greys {:g} and {:g}: {}. The surface "
         "may be further off than its error says; try grey = \"auto\"",
         where, model.void_grey, model.solid_grey, found.calibration.doubt);
  }
  const bool claimed = std::ranges::any_of(specimen.materials, [&](const MaterialSpec& other) {
    return other.grey && other.grey->low > found.threshold;
  });
  if (!claimed && found.bright_volume > most_bright_share * found.volume) {
    warn(warnings, code::third_phase,
         "{}: {:.3g} of its {:.3g} mm^3 are far brighter than the solid's grey of {:.5g}, as a "
         "platen or an implant is. Crop that away, or give it a material with a range of greys",
         where, found.bright_volume, found.volume, model.solid_grey);
  }
}

}  // namespace voxfit
