#include "src/write/point_results.hpp"

#include <numbers>

#include "src/experiment/repeat_noise.hpp"

namespace voxfit {
namespace {

/// The shifts in mm, and the turn in degrees.
Eigen::Vector3d with_degrees(Eigen::Vector3d amounts, const CameraOffset& camera) {
  amounts(2) *= 180 / std::numbers::pi / camera.radius;
  return amounts;
}

std::array<const char*, 3> amount_names(const CameraOffset& camera) {
  const auto [first, second] = camera.observation->points().surface.value().other_axes();
  return {column_keys[first], column_keys[second], "turn"};
}

Json describe_noise(const Experiment& load, const RepeatNoise& noise) {
  Json json{{"points", noise.points}};
  const std::vector<Index>& components = load.observation->points().components;
  for (Index c = 0; c < components.size(); ++c) {
    json["sigma"][column_keys[3 + components[c]]] = noise.sigma(c);
    json["random"][column_keys[3 + components[c]]] = noise.random(c);
  }
  const Eigen::Matrix3d& axes = load.specimen->frame.axes;
  const Eigen::Matrix3d strain = axes * noise.false_strain() * axes.transpose();
  json["false_strain"] = {{"xx", strain(0, 0)}, {"yy", strain(1, 1)}, {"zz", strain(2, 2)},
                          {"xy", strain(0, 1)}, {"yz", strain(1, 2)}, {"xz", strain(0, 2)}};
  json["layer_offsets"] = {{"x", 0.0}, {"y", 0.0}, {"z", 0.0}};
  for (const LayerOffsets& layers : noise.layers)
    json["layer_offsets"][column_keys[layers.axis]] = layers.rms();
  json["systematic_share"] = systematic_share(*load.observation);
  return json;
}

}  // namespace

void add_point_results(const Experiment& load, Json& json) {
  const Measurement& measurement = load.observation->measurement();
  if (measurement.extrapolated > 0) json["points_extrapolated"] = measurement.extrapolated;
  if (measurement.pools) json["pools"] = measurement.used.size();
  if (measurement.sampler.averages())
    json["window_fit"] = measurement.sampler.fits_affine() ? "affine" : "mean";
  if (measurement.noise) json["noise"] = describe_noise(load, *measurement.noise);
}

Json describe_offset(const Experiment& load, const CameraOffset& camera) {
  const Eigen::Vector3d values = with_degrees(camera.amounts, camera);
  const Eigen::Vector3d errors = with_degrees(camera.errors, camera);
  Json json;
  for (Index k = 0; k < 3; ++k)
    json[amount_names(camera)[k]] = {{"value", values(k)}, {"std", errors(k)}};

  const Frame& frame = load.specimen->frame;
  const Eigen::Affine3d to_physical = Eigen::Translation3d(frame.corner) * frame.axes;
  Eigen::Affine3d transform =
      load.spec.measured.value().transform.value_or(Eigen::Affine3d::Identity());
  if (camera.amounts.norm() > 0) {
    transform = to_physical * Eigen::Affine3d(camera.observation->measurement().offset) *
                to_physical.inverse() * transform;
  }
  for (const auto& row : transform.matrix().rowwise())
    json["transform"].push_back({row(0), row(1), row(2), row(3)});
  return json;
}

std::string describe_sampling(const Measurement& measurement) {
  std::string text;
  if (measurement.sampler.averages()) {
    text += measurement.sampler.fits_affine()
                ? "  each value is taken as an affine fit at its window's centre\n"
                : "  each value is taken as the mean over its window's solid\n";
  }
  if (measurement.pools)
    text += fmt::format("  pooled: the fit takes them as {} groups of neighbours\n",
                        measurement.used.size());
  if (measurement.extrapolated > 0) {
    text += fmt::format("  extrapolated: {} points, which lie just outside the voxels\n",
                        measurement.extrapolated);
  }
  return text;
}

std::string summarise_offsets(const Problem& problem, const std::vector<CameraOffset>& cameras) {
  std::string text;
  for (const CameraOffset& camera : cameras) {
    if (camera.amounts.norm() == 0) continue;
    const Eigen::Vector3d values = with_degrees(camera.amounts, camera);
    const Eigen::Vector3d errors = with_degrees(camera.errors, camera);
    std::vector<std::string> parts;
    for (Index k = 0; k < 3; ++k) {
      if (values(k) == 0) continue;
      parts.push_back(fmt::format("{} {:.3g} +- {:.2g} {}", amount_names(camera)[k], values(k),
                                  errors(k), k < 2 ? "mm" : "degrees"));
    }
    text += fmt::format("{}: the cameras' offset is {}\n", problem.experiments[camera.load].name(),
                        fmt::join(parts, ", "));
  }
  return text;
}

}  // namespace voxfit
