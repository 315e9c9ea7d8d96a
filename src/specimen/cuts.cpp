#include "src/specimen/cuts.hpp"

#include "src/specimen/claims.hpp"

namespace voxfit {
namespace {

/// A cut through less than this share of a cross-section is only a few tips.
constexpr double least_cut = 0.02;

/// The claimed voxels of a box just beyond the crop that have an element beside them.
double count_neighbours(const Case& spec, const Scan& scan, const VoxelBox& box, fem::Side side,
                        const fem::Solid& solid) {
  if (box.count() == 0) return 0;
  const auto factor = static_cast<long>(spec.image.coarsen);
  const auto cell_of = [&](Index voxel) {
    return static_cast<long>(voxel * spec.image.refine + spec.image.refine / 2) / factor;
  };
  const Triple<Index>& size = box.size;
  Claims claims(spec, {scan.greys.part(box), scan.labels.part(box), {}, scan.recovered});
  double count = 0;
  for (Index r = 0; r < size[1] * size[2]; ++r) {
    const std::vector<fem::MaterialId>& row = claims.read_row(r % size[1], r / size[1]);
    for (Index x = 0; x < row.size(); ++x) {
      if (row[x] == no_material) continue;
      Triple<long> cell{cell_of(x), cell_of(r % size[1]),
                        cell_of(std::max(box.first[2], 0L) + r / size[1])};
      cell[side.axis] = side.upper ? static_cast<long>(solid.size[side.axis]) - 1 : 0;
      // Coarsening may have lost the last, thin layer.
      if (side.upper && factor > 1 && !solid.find(cell)) --cell[side.axis];
      count += solid.find(cell) ? 1 : 0;
    }
  }
  return count;
}

/// The layer just outside a box.
VoxelBox beyond(VoxelBox box, fem::Side side) {
  box.first[side.axis] = side.upper ? box.end(side.axis) : box.first[side.axis] - 1;
  box.size[side.axis] = 1;
  return box;
}

}  // namespace

std::vector<fem::Side> find_cuts(const Case& spec, const Scan& scan, const fem::Solid& solid,
                                 const Slab& slab) {
  const UprightImage& greys = scan.greys;
  if (greys.image_box() == greys.box()) return {};
  std::array<double, 6> counts{};
  const auto side_of = [](Index i) { return fem::Side{i / 2, i % 2 == 1}; };
  const auto add = [&](Index i, const VoxelBox& box, double weight) {
    const VoxelBox layer = beyond(box, side_of(i)).clipped(greys.image_box());
    counts[i] += weight * count_neighbours(spec, scan, layer, side_of(i), solid);
  };
  // The flanks of a large crop are only sampled, since they lie in every slice.
  const std::vector<VoxelBox> sample = greys.sampled_portions();
  double sampled = 0;
  for (const VoxelBox& portion : sample) sampled += static_cast<double>(portion.size[2]);
  for (const VoxelBox& portion : sample) {
    for (Index i = 0; i < 4; ++i)
      add(i, portion.clipped(slab.slices_of(greys)),
          static_cast<double>(greys.size()[2]) / sampled);
  }
  for (Index i = 4; i < 6; ++i) add(i, greys.box(), 1);
  slab.comm.sum(counts);

  // In the scan's voxels. A usual cross-section is the volume to the power of 2/3.
  const double edge = greys.frame().coarsening * std::cbrt(slab.comm.count(solid.element_count()));
  std::vector<fem::Side> cuts;
  for (Index i = 0; i < 6; ++i) {
    if (counts[i] > least_cut * edge * edge) cuts.push_back(side_of(i));
  }
  return cuts;
}

}  // namespace voxfit
