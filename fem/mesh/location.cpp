#include "fem/mesh/location.hpp"

#include <algorithm>
#include <cmath>

namespace voxfit::fem {
namespace {

/// The voxels within the tolerance of a point: first its own, then up to seven neighbours.
std::vector<Triple<long>> nearby_voxels(const Solid& solid, const Point& point) {
  std::vector<Triple<long>> voxels(1);
  for (Index axis = 0; axis < 3; ++axis) {
    const double index = point[axis] / solid.spacing[axis];
    if (!(std::abs(index) < 2.0 * most_voxels_a_side)) return {};
    const auto own = static_cast<long>(std::floor(index));
    for (auto& voxel : voxels) voxel[axis] = own;
    const double fraction = index - std::floor(index);
    if (fraction > inside_tolerance && fraction < 1 - inside_tolerance) continue;
    for (Index i = 0, count = voxels.size(); i < count; ++i) {
      voxels.push_back(voxels[i]);
      voxels.back()[axis] += fraction < 0.5 ? -1 : 1;
    }
  }
  return voxels;
}

Location within(const Solid& solid, Id element, const Point& point) {
  Location location{element, {}};
  for (Index axis = 0; axis < 3; ++axis) {
    location.local[axis] =
        std::clamp(point[axis] / solid.spacing[axis] - solid.cells[element][axis], 0.0, 1.0);
  }
  return location;
}

}  // namespace

double Location::weight(Index corner) const {
  double product = 1;
  for (Index axis = 0; axis < 3; ++axis) {
    product *= (corner & kernels::bit(axis)) != 0 ? local[axis] : 1 - local[axis];
  }
  return product;
}

Point position(const Solid& solid, const Location& location) {
  Point point{};
  for (Index axis = 0; axis < 3; ++axis) {
    point[axis] =
        (solid.cells[location.element][axis] + location.local[axis]) * solid.spacing[axis];
  }
  return point;
}

std::optional<Location> locate(const Solid& solid, const Point& point) {
  for (const auto& voxel : nearby_voxels(solid, point)) {
    if (const auto element = solid.find(voxel)) return within(solid, *element, point);
  }
  return std::nullopt;
}

Surface::Surface(const Solid& solid, Side side)
    : solid_(&solid), side_(side), visible_(visible_elements(solid, side)) {}

std::optional<Location> Surface::locate(const Point& point) const {
  const Solid& solid = *solid_;
  const auto [fast, slow] = side_.other_axes();
  Point flat = point;
  flat[side_.axis] = solid.spacing[side_.axis] / 2;
  for (const auto& voxel : nearby_voxels(solid, flat)) {
    // A negative index becomes a huge one.
    const auto i = static_cast<Index>(voxel[fast]);
    const auto j = static_cast<Index>(voxel[slow]);
    if (i >= solid.size[fast] || j >= solid.size[slow]) continue;
    const Id element = visible_[j * solid.size[fast] + i];
    if (element == no_id) continue;
    Location location = within(solid, element, flat);
    location.local[side_.axis] = side_.upper ? 1 : 0;
    return location;
  }
  return std::nullopt;
}

Point interpolate(const Mesh& mesh, const Field& field, const Location& location) {
  kernels::Node<double> sum{};
  for (Index k = 0; k < 8; ++k) sum += location.weight(k) * field[mesh.corner(location.element, k)];
  return {sum[0], sum[1], sum[2]};
}

}  // namespace voxfit::fem
