#include "src/specimen/interest.hpp"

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

Index RegionOfInterest::count_in(const Eigen::AlignedBox3i& cells) const {
  Index count = 0;
  for (int z = cells.min().z(); z <= cells.max().z(); ++z) {
    for (int y = cells.min().y(); y <= cells.max().y(); ++y) {
      const std::vector<bool> inside = read_row(y, z, cells.max().x() + 1);
      count += std::count(inside.begin() + cells.min().x(), inside.end(), true);
    }
  }
  return count;
}

std::vector<fem::Cell> RegionOfInterest::trim(fem::Solid& solid) const {
  if (is_whole()) return {};
  std::vector<fem::Cell> outside;
  std::vector<bool> inside;
  Index count = 0;
  fem::Cell last{};
  for (Index e = 0; e < solid.element_count(); ++e) {
    const fem::Cell cell = solid.cells[e];
    if (e == 0 || cell[1] != last[1] || cell[2] != last[2])
      inside = read_row(cell[1], cell[2], solid.size[0]);
    last = cell;
    if (inside[cell[0]]) {
      solid.cells[count] = cell;
      solid.materials[count++] = solid.materials[e];
    } else {
      outside.push_back(cell);
    }
  }
  if (count == 0) {
    throw InputError("{}: no solid voxel lies in its {}", where_,
                     mask_ ? (cylinder_ ? "'region' and 'mask'" : "'mask'") : "'region'");
  }
  solid.cells.resize(count);
  solid.materials.resize(count);

  std::vector<bool> beside(count);
  for (Index i = 0; i < 6 * outside.size(); ++i) {
    Triple<long> next{outside[i / 6][0], outside[i / 6][1], outside[i / 6][2]};
    next[i % 3] += i % 2 == 0 ? 1 : -1;
    if (const auto element = solid.find(next)) beside[*element] = true;
  }
  std::vector<fem::Cell> cut;
  for (Index e = 0; e < count; ++e) {
    if (beside[e]) cut.push_back(solid.cells[e]);
  }
  return cut;
}

}  // namespace voxfit
