#include "src/simulation/settings.hpp"

#include <boost/random/mersenne_twister.hpp>
#include <boost/random/uniform_01.hpp>

#include "src/base/errors.hpp"
#include "src/simulation/smooth_noise.hpp"

namespace voxfit {
namespace {

constexpr double brightest_grey = std::numeric_limits<std::uint16_t>::max();
/// In voxels. The work grows with the cube of a Gaussian's width, and no scanner blurs this much.
constexpr double widest_gaussian = 5;
/// An element is scanned as a box along the grid's axes, which holds for small turns.
constexpr double most_degrees = 20;

void require_setting(std::string_view flag, double value, double least, double most,
                     std::string_view unit = "") {
  // A limit that is a product of lengths may be rounded the wrong way.
  if (value >= least - 1e-9 * std::abs(least) && value <= most + 1e-9 * std::abs(most)) return;
  throw InputError("--{}: must be from {:g} to {:g}{}, not {}", flag, least, most, unit, value);
}

void complete_greys(Laboratory& laboratory, const Specimen& specimen) {
  require_setting("void-grey", laboratory.void_grey, 0, brightest_grey - 1);
  require_setting("solid-grey", laboratory.solid_grey, laboratory.void_grey + 1, brightest_grey);
  for (const auto& [name, grey] : laboratory.greys) {
    if (std::ranges::count(specimen.materials, name, &MaterialSpec::name) == 0)
      throw InputError("--grey: there is no material '{}'", name);
    require_setting("grey " + name, grey, laboratory.void_grey + 1, brightest_grey);
  }
  for (const MaterialSpec& material : specimen.materials) {
    laboratory.greys.try_emplace(material.name,
                                 material.fixture ? laboratory.void_grey : laboratory.solid_grey);
  }
}

}  // namespace

Laboratory complete_settings(Laboratory laboratory, const Specimen& specimen, std::uint64_t seed) {
  const double element = to_vector(specimen.mesh.spacing).maxCoeff();
  const double extent = specimen.box.sizes().maxCoeff();
  const double voxel = laboratory.voxel.value_or(2 * element);
  require_setting("voxel", voxel, element, std::max(extent, 2 * element),
                  " mm, which are the sizes of the specimen's voxel and of the specimen");
  laboratory.voxel = voxel;
  const auto complete = [&](const char* flag, std::optional<double>& length, double usual,
                            double least, double most) {
    length = length.value_or(usual * voxel);
    require_setting(flag, *length, least * voxel, most * voxel, " mm");
  };
  complete("blur", laboratory.blur, 0.7, 0, widest_gaussian);
  complete("mineralisation-length", laboratory.mineralisation_length, 5, 1, 1e6);
  complete("point-noise", laboratory.point_noise, 0.02, 0, 1e3);

  if (!laboratory.offset) {
    boost::random::mt19937_64 engine(seed_for("offset", seed));
    for (double& part : laboratory.offset.emplace()) part = boost::random::uniform_01()(engine);
  }
  for (Index axis = 0; axis < 3; ++axis) {
    require_setting("offset", (*laboratory.offset)[axis], 0, 1, " voxel");
    require_setting("shift", laboratory.shift.value_or(Point{})[axis], -extent, extent, " mm");
    require_setting("turn", laboratory.turn.value_or(Point{})[axis], -most_degrees, most_degrees,
                    " degrees");
  }
  require_setting("margin", laboratory.margin, 0, 200, " voxels");
  require_setting("grey-noise", laboratory.grey_noise, 0, 1, " of the contrast");
  require_setting("grey-noise-length", laboratory.grey_noise_length, 0, widest_gaussian * voxel,
                  " mm");
  require_setting("mineralisation", laboratory.mineralisation, 0, 0.3, " of the contrast");
  require_setting("points", static_cast<double>(laboratory.points), 1, 1e7);
  require_setting("force-noise", laboratory.force_noise, 0, 0.3, " of the force");
  complete_greys(laboratory, specimen);
  return laboratory;
}

double greatest_density(const Specimen& specimen, Index material) {
  double greatest = 0;
  for (const Phase& phase : specimen.phases) {
    if (phase.material == material) greatest = std::max<double>(greatest, phase.density);
  }
  return greatest > 0 ? greatest : 1;
}

}  // namespace voxfit
