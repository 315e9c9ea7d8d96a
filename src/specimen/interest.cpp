#include "src/specimen/interest.hpp"

#include "fem/mesh/shares.hpp"
#include "src/base/errors.hpp"

namespace voxfit {

RegionOfInterest::RegionOfInterest(const ImageSpec& spec, const Scan& scan, const Point& spacing)
    : cylinder_(spec.region),
      centre_(scan.greys.frame().crop_box.center()),
      mask_(scan.mask),
      spacing_(spacing),
      where_(spec.where) {
  if (cylinder_ && cylinder_->centre)
    centre_ = to_vector(scan.greys.frame().to_mesh(to_vector(*cylinder_->centre)));
}

std::vector<bool> RegionOfInterest::read_row(Index y, Index z, Index count) const {
  const auto middle = [&](Index axis, Index cell) {
    return (static_cast<double>(cell) + 0.5) * spacing_[axis];
  };
  std::vector<bool> inside(count, true);
  for (Index x = 0; cylinder_ && x < count; ++x) {
    Eigen::Vector3d arm = Eigen::Vector3d(middle(0, x), middle(1, y), middle(2, z)) - centre_;
    arm(cylinder_->axis) = 0;
    inside[x] = 2 * arm.norm() <= cylinder_->diameter * (1 + 1e-9);
  }
  if (!mask_) return inside;

  // A coarsened cell may have its centre between two voxels, or just beyond the last.
  const auto voxel = [&](Index axis, Index cell) {
    const auto index = static_cast<Index>(middle(axis, cell) / mask_->spacing()[axis] + 1e-6);
    return std::min(index, mask_->size()[axis] - 1);
  };
  std::vector<double> values(mask_->size()[0]);
  mask_->read_row(voxel(1, y), voxel(2, z), values);
  for (Index x = 0; x < count; ++x) inside[x] = inside[x] && std::abs(values[voxel(0, x)]) > 0;
  return inside;
}

std::vector<bool> RegionOfInterest::holds(const std::vector<fem::Cell>& cells, Index count) const {
  std::vector<bool> inside(cells.size(), true);
  std::vector<bool> row;
  for (Index e = 0; e < cells.size() && !is_whole(); ++e) {
    if (e == 0 || cells[e][1] != cells[e - 1][1] || cells[e][2] != cells[e - 1][2])
      row = read_row(cells[e][1], cells[e][2], count);
    inside[e] = row[cells[e][0]];
  }
  return inside;
}

Index RegionOfInterest::count_in(const Eigen::AlignedBox3i& cells, const Slab& slab) const {
  Index count = 0;
  for (Index z = std::max<long>(cells.min().z(), static_cast<long>(slab.first));
       z < slab.end && std::cmp_less_equal(z, cells.max().z()); ++z) {
    for (int y = cells.min().y(); y <= cells.max().y(); ++y) {
      const std::vector<bool> inside = read_row(y, z, cells.max().x() + 1);
      count += std::count(inside.begin() + cells.min().x(), inside.end(), true);
    }
  }
  return slab.comm.count(count);
}

std::vector<fem::Cell> RegionOfInterest::trim(fem::Solid& solid, const Slab& slab) const {
  if (is_whole()) return {};
  const std::vector<bool> inside = holds(solid.cells, solid.size[0]);
  std::vector<bool> beside(inside.size());
  for (const fem::Join& join :
       find_joins(solid, slab.comm, [&](fem::Id e) { return inside[e] ? 1 : 0; })) {
    if (join.beyond == 0) beside[join.element] = true;
  }
  for (Index i = 0; i < 6 * inside.size(); ++i) {
    if (inside[i / 6]) continue;
    Triple<long> next{solid.cells[i / 6][0], solid.cells[i / 6][1], solid.cells[i / 6][2]};
    next[i % 3] += i % 2 == 0 ? 1 : -1;
    if (const auto element = solid.find(next)) beside[*element] = true;
  }
  std::vector<fem::Id> kept;
  std::vector<fem::Cell> cut;
  for (fem::Id e = 0; e < inside.size(); ++e) {
    if (inside[e]) kept.push_back(e);
    if (inside[e] && beside[e]) cut.push_back(solid.cells[e]);
  }
  if (slab.comm.count(kept.size()) == 0) {
    const char* with_mask = cylinder_ ? "'region' and 'mask'" : "'mask'";
    throw InputError("{}: no solid voxel lies in its {}", where_, mask_ ? with_mask : "'region'");
  }
  solid = select(solid, kept);
  return slab.comm.gather(std::move(cut));
}

}  // namespace voxfit
