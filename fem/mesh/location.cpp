#include "fem/mesh/location.hpp"

#include <algorithm>
#include <boost/container/static_vector.hpp>
#include <cmath>

#include "fem/mesh/shares.hpp"

namespace voxfit::fem {
namespace {

/// Nothing for a point far beyond any solid.
std::optional<Triple<long>> voxel_of(const Solid& solid, const Point& point) {
  Triple<long> voxel{};
  for (Index axis = 0; axis < 3; ++axis) {
    const double index = point[axis] / solid.spacing[axis];
    if (!(std::abs(index) < 2.0 * most_voxels_a_side)) return std::nullopt;
    voxel[axis] = static_cast<long>(std::floor(index));
  }
  return voxel;
}

/// The voxels within a reach of a point: first its own, then up to seven neighbours.
boost::container::static_vector<Triple<long>, 8> nearby_voxels(const Solid& solid,
                                                               const Point& point, double reach) {
  const auto own = voxel_of(solid, point);
  if (!own) return {};
  boost::container::static_vector<Triple<long>, 8> voxels{*own};
  for (Index axis = 0; axis < 3; ++axis) {
    const double fraction = point[axis] / solid.spacing[axis] - static_cast<double>((*own)[axis]);
    if (fraction > reach && fraction < 1 - reach) continue;
    for (Index i = 0, count = voxels.size(); i < count; ++i) {
      voxels.push_back(voxels[i]);
      voxels.back()[axis] += fraction < 0.5 ? -1 : 1;
    }
  }
  return voxels;
}

Location clamped(Location location) {
  for (double& local : location.local) local = std::clamp(local, 0.0, 1.0);
  return location;
}

/// The first of those that extrapolate least.
std::optional<Location> nearest_of(const std::vector<Location>& locations) {
  if (locations.empty()) return std::nullopt;
  return std::ranges::min(locations, {}, [](const Location& location) {
    double squares = 0;
    for (const double local : location.local)
      squares += std::pow(local - std::clamp(local, 0.0, 1.0), 2);
    return squares;
  });
}

}  // namespace

Point position(const Solid& solid, const Location& location) {
  Point point{};
  for (Index axis = 0; axis < 3; ++axis) {
    point[axis] =
        (solid.cells[location.element][axis] + location.local[axis]) * solid.spacing[axis];
  }
  return point;
}

Location extrapolate(const Solid& solid, Id element, const Point& point) {
  Location location{element, {}};
  for (Index axis = 0; axis < 3; ++axis)
    location.local[axis] = point[axis] / solid.spacing[axis] - solid.cells[element][axis];
  return location;
}

std::optional<Location> locate(const Solid& solid, const Point& point) {
  for (const auto& voxel : nearby_voxels(solid, point, inside_tolerance)) {
    if (const auto element = solid.find(voxel)) return clamped(extrapolate(solid, *element, point));
  }
  return std::nullopt;
}

std::optional<Location> locate_near(const Solid& solid, const Point& point) {
  std::vector<Location> locations;
  for (const auto& voxel : nearby_voxels(solid, point, staircase_reach)) {
    if (const auto element = solid.find(voxel))
      locations.push_back(extrapolate(solid, *element, point));
  }
  return nearest_of(locations);
}

Solid solid_around(const Mesh& mesh, const Eigen::Matrix3Xd& points) {
  std::vector<Id> elements;
  for (const auto& point : points.colwise()) {
    for (const auto& voxel : nearby_voxels(mesh, {point(0), point(1), point(2)}, staircase_reach)) {
      if (const auto element = mesh.find(voxel)) elements.push_back(*element);
    }
  }
  std::ranges::sort(elements);
  elements.erase(std::unique(elements.begin(), elements.end()), elements.end());
  return gathered(select(mesh, elements), mesh.comm());
}

Surface::Surface(const Solid& solid, Side side)
    : solid_(&solid), side_(side), visible_(visible_elements(solid, side)) {}

Id Surface::seen_at(const Triple<long>& voxel) const {
  const auto [fast, slow] = side_.other_axes();
  // A negative index becomes a huge one.
  const auto i = static_cast<Index>(voxel[fast]);
  const auto j = static_cast<Index>(voxel[slow]);
  const Triple<Index>& size = solid_->size;
  return i < size[fast] && j < size[slow] ? visible_[j * size[fast] + i] : no_id;
}

std::vector<Id> Surface::seen_near(Point point, double reach) const {
  point[side_.axis] = solid_->spacing[side_.axis] / 2;
  std::vector<Id> elements;
  for (const auto& voxel : nearby_voxels(*solid_, point, reach)) {
    if (seen_at(voxel) != no_id) elements.push_back(seen_at(voxel));
  }
  return elements;
}

Location Surface::on_face(Location location) const {
  location.local[side_.axis] = side_.upper ? 1 : 0;
  return location;
}

std::optional<Location> Surface::locate(const Point& point) const {
  const std::vector<Id> elements = seen_near(point, inside_tolerance);
  if (elements.empty()) return std::nullopt;
  return on_face(clamped(extrapolate(*solid_, elements[0], point)));
}

std::optional<Location> Surface::locate_near(const Point& point) const {
  // Most points lie over an element, and no other is nearer.
  if (const auto own = voxel_of(*solid_, point); own && seen_at(*own) != no_id)
    return on_face(extrapolate(*solid_, seen_at(*own), point));
  std::vector<Location> locations;
  for (const Id element : seen_near(point, staircase_reach))
    locations.push_back(on_face(extrapolate(*solid_, element, point)));
  return nearest_of(locations);
}

Point interpolate(const Mesh& mesh, const Field& field, const Location& location) {
  Point sum{};
  VOXFIT_UNROLL
  for (Index k = 0; k < 8; ++k) {
    const double weight = location.weight(k);
    const kernels::Node<double>& node = field[mesh.corner(location.element, k)];
    sum = {sum[0] + weight * node[0], sum[1] + weight * node[1], sum[2] + weight * node[2]};
  }
  return sum;
}

}  // namespace voxfit::fem
