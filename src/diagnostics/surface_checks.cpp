#include "src/diagnostics/surface_checks.hpp"

#include "src/specimen/scan_surface.hpp"

namespace voxfit {
namespace {

/// Less than this share of the solid is a few specks, which change no modulus.
constexpr double most_foreign_share = 0.01;
/// Of the contrast. Virtual scans are fitted well at 5%, and too high at 10% (docs/planning.md).
constexpr double most_noise_share = 0.085;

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
  const double noise = found.calibration.noise / model.contrast();
  if (found.recovered && noise > most_noise_share) {
    warn(warnings, code::noisy_scan,
         "{}: the scan's noise is {:.0f}% of its contrast. With that much, a fitted modulus can be "
         "10 to 20% too high, which its total error may not cover; scan with less noise",
         where, 100 * noise);
  }
  const bool claimed = std::ranges::any_of(specimen.materials, [&](const MaterialSpec& other) {
    return other.grey && other.grey->low > found.threshold;
  });
  if (!claimed && found.foreign_volume > most_foreign_share * found.volume) {
    warn(warnings, code::third_phase,
         "{}: beside its {:.3g} mm^3, the scan has at least {:.3g} mm^3 that have neither the "
         "void's "
         "grey of {:.5g} nor the solid's of {:.5g}, as a platen, an implant or a bath has. The "
         "surface may then be far off. Leave that out by 'crop' or 'region', or give it a material "
         "with a range of greys",
         where, found.volume, found.foreign_volume, model.void_grey, model.solid_grey);
  }
}

}  // namespace voxfit
