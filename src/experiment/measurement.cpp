#include "src/experiment/measurement.hpp"

#include <algorithm>

#include "fem/dense/algebra.hpp"
#include "kernels/runtime/threads.hpp"
#include "src/base/errors.hpp"
#include "src/experiment/windows.hpp"

namespace voxfit {
namespace {

/// Whether the supports hold a point still in every measured direction.
bool is_held_still(const fem::Location& location, const Cloud& cloud,
                   const std::vector<fem::Boundary>& boundaries, const fem::Solid& solid) {
  for (Index i = 0; i < Index{8} * 3; ++i) {
    const Index corner = i / 3;
    const Index axis = i % 3;
    if (location.weight(corner) < 1e-9 || cloud.directions.row(axis).norm() < 1e-9) continue;
    const auto holds = [&](const fem::Boundary& boundary) {
      return boundary.displacement[axis] == 0.0 && !boundary.varying[axis] &&
             fem::place_of(boundary.region.nodes,
                           fem::corner_of(solid.cells[location.element], corner));
    };
    if (std::ranges::none_of(boundaries, holds)) return false;
  }
  return true;
}

/// Many programs store a failed point as zero. Only noise-free data have true zeros, on supports.
Cloud without_zeros(const Cloud& cloud, const std::vector<fem::Boundary>& boundaries,
                    const fem::Mesh& mesh) {
  const Eigen::Array<bool, 1, Eigen::Dynamic> zero = (cloud.values.array() == 0).colwise().all();
  if (!zero.any()) return cloud;
  const Locator locator(mesh, cloud);
  std::vector<bool> held(cloud.size());
  bool noise_free = true;
  for (Index p = 0; p < cloud.size(); ++p) {
    const auto location = locator(cloud.positions.col(p));
    held[p] = location && is_held_still(*location, cloud, boundaries, locator.solid());
    noise_free &= !held[p] || zero(p);
  }
  std::vector<Index> kept;
  for (Index p = 0; p < cloud.size(); ++p) {
    if (!zero(p) || (held[p] && noise_free)) kept.push_back(p);
  }
  return cloud.subset(kept);
}

/// Whether a point that misses the voxels may still be of the part that is modelled. What the crop
/// leaves out is not, and nor is a camera's point beyond the image, whose subset is mostly
/// background.
bool may_extrapolate(Eigen::Vector3d point, const Cloud& cloud, const Frame& frame) {
  if (cloud.surface) point(cloud.surface->axis) = frame.crop_box.center()(cloud.surface->axis);
  return frame.crop_box.contains(point) || (!cloud.surface && !frame.image_box.contains(point));
}

/// Makes the sampler for the points that lie in the solid or just outside it, and returns their
/// numbers. Points of a surface get their depth from it.
std::vector<Index> sample_points(Cloud& cloud, const Locator& locator, const fem::Mesh& mesh,
                                 const Frame& frame, Measurement& measurement) {
  const fem::Solid& solid = locator.solid();
  std::vector<Index> inside;
  std::vector<fem::Location> locations;
  measurement.extrapolated = 0;
  std::vector<std::optional<fem::Location>> found(cloud.size());
  kernels::in_parallel(found.size(), [&](Index p) { found[p] = locator(cloud.positions.col(p)); });
  inside.reserve(cloud.size());
  locations.reserve(cloud.size());
  for (Index p = 0; p < cloud.size(); ++p) {
    auto location = found[p];
    if (!location && may_extrapolate(cloud.positions.col(p), cloud, frame)) {
      location = locator.near(cloud.positions.col(p));
      if (location) ++measurement.extrapolated;
    }
    if (!location) continue;
    if (cloud.surface) cloud.positions.col(p) = to_vector(position(solid, *location));
    inside.push_back(p);
    locations.push_back(*location);
  }
  measurement.sampler = {solid, std::move(locations)};
  if (&solid != &mesh) measurement.sampler.transfer(solid, mesh);
  return inside;
}

std::vector<Index> others(const std::vector<Index>& sorted, Index count) {
  std::vector<Index> rest;
  for (Index p = 0, next = 0; p < count; ++p) {
    if (next < sorted.size() && sorted[next] == p) {
      ++next;
    } else {
      rest.push_back(p);
    }
  }
  return rest;
}

Cloud beyond_crop(const Cloud& cloud, const std::vector<Index>& used, const Frame& frame) {
  std::vector<Index> beyond;
  for (Index p = 0; p < cloud.size(); ++p) {
    Eigen::Vector3d point = cloud.positions.col(p);
    if (cloud.surface) point(cloud.surface->axis) = frame.crop_box.center()(cloud.surface->axis);
    if (frame.image_box.contains(point) && !frame.crop_box.contains(point) &&
        !std::ranges::binary_search(used, p))
      beyond.push_back(p);
  }
  return cloud.subset(beyond);
}

}  // namespace

Eigen::MatrixXd Measurement::values_for(const Eigen::Matrix3Xd& samples) const {
  return dense::transposed_times(used.directions,
                                 pools ? pools->means(samples) : Eigen::MatrixXd(samples));
}

void Measurement::pool() {
  if (used.size() <= most_unpooled_points) return;
  pools =
      std::make_shared<const Pools>(std::move(used), std::move(noise_factors), sampler.centroids());
  used = pools->pooled();
  noise_factors = pools->noise_factors();
}

Measurement place_measurement(const MeasuredSpec& spec, const Table& table,
                              const std::vector<fem::Boundary>& boundaries, const fem::Mesh& mesh,
                              const Frame& frame) {
  const std::string file = spec.file.string();
  Measurement measurement;
  Cloud cloud = place_points(spec, table, frame);
  measurement.dropped.failed = table.lines.size() - cloud.size();
  if (!spec.keep_zeros && !table.marks_failures) cloud = without_zeros(cloud, boundaries, mesh);
  measurement.dropped.zero = table.lines.size() - cloud.size() - measurement.dropped.failed;
  if (cloud.size() == 0)
    throw InputError("{}: every row is a failed point, or has a blank, NaN or only zeros", file);
  measurement.extent = describe_extent(cloud, frame);
  if (const double largest = cloud.values.lpNorm<Eigen::Infinity>();
      !(largest < 1e6 * box_of(mesh).sizes().norm())) {
    throw InputError(
        "{}: has a displacement of {:g} mm; if that marks a failed point, make it blank or nan",
        file, largest);
  }

  const bool windowed = spec.window > to_vector(mesh.spacing).minCoeff();
  if (cloud.surface && !windowed && spec.fit_offset)
    measurement.view = std::make_shared<const CameraView>(
        CameraView{cloud, skin_of(mesh, *cloud.surface, mesh.comm())});
  std::vector<Index> inside;
  if (!windowed || cloud.surface)
    inside = sample_points(cloud, Locator(mesh, cloud), mesh, frame, measurement);
  Cloud on_surface = windowed && cloud.surface ? cloud.subset(inside) : Cloud{};
  Cloud& candidates = windowed && cloud.surface ? on_surface : cloud;
  if (windowed) {
    inside = sample_windows(spec, candidates, mesh, frame, measurement.sampler);
    measurement.noise_factors = noise_factors_of(measurement.sampler);
    measurement.extrapolated = 0;
  }
  measurement.used = candidates.subset(inside);
  measurement.beyond_crop =
      beyond_crop(cloud, windowed && cloud.surface ? std::vector<Index>() : inside, frame);
  measurement.dropped.outside = cloud.size() - inside.size();
  measurement.missed = candidates.subset(others(inside, candidates.size()));

  return measurement;
}

Measurement with_offset(Measurement measurement, const Eigen::Isometry3d& offset,
                        const fem::Mesh& mesh, const Frame& frame) {
  const CameraView& view = *measurement.view;
  Cloud cloud = view.points.moved(offset);
  measurement.offset = offset;
  measurement.extent = describe_extent(cloud, frame);
  const std::vector<Index> inside =
      sample_points(cloud, Locator(view.skin, cloud.surface), mesh, frame, measurement);
  measurement.used = cloud.subset(inside);
  measurement.beyond_crop = beyond_crop(cloud, inside, frame);
  measurement.dropped.outside = cloud.size() - inside.size();
  measurement.missed = cloud.subset(others(inside, cloud.size()));
  if (std::exchange(measurement.pools, nullptr)) {
    measurement.noise_factors = {};
    measurement.pool();
  }
  return measurement;
}

}  // namespace voxfit
