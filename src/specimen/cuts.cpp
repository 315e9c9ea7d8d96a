#include "src/specimen/cuts.hpp"

#include "src/specimen/claims.hpp"

namespace voxfit {
namespace {

/// A cut through less than this share of a cross-section is only a few tips.
constexpr double least_cut = 0.02;

/// The claimed voxels of a layer beyond the crop that have an element beside them.
Index count_neighbours(const Case& spec, const Scan& layer, fem::Side side,
                       const fem::Solid& solid) {
  const auto factor = static_cast<long>(spec.image.coarsen);
  const auto cell_of = [&](Index voxel) {
    return static_cast<long>(voxel * spec.image.refine + spec.image.refine / 2) / factor;
  };
  const Triple<Index>& size = layer.greys.size();
  Claims claims(spec.materials, layer);
  Index count = 0;
  for (Index r = 0; r < size[1] * size[2]; ++r) {
    const std::vector<fem::MaterialId>& row = claims.read_row(r % size[1], r / size[1]);
    for (Index x = 0; x < row.size(); ++x) {
      if (row[x] == no_material) continue;
      Triple<long> cell{cell_of(x), cell_of(r % size[1]), cell_of(r / size[1])};
      cell[side.axis] = side.upper ? static_cast<long>(solid.size[side.axis]) - 1 : 0;
      // Coarsening may have lost the last, thin layer.
      if (!solid.find(cell) && side.upper && factor > 1) --cell[side.axis];
      count += solid.find(cell) ? 1 : 0;
    }
  }
  return count;
}

}  // namespace

std::vector<fem::Side> find_cuts(const Case& spec, const Scan& scan, const fem::Solid& solid) {
  // In the scan's voxels. A usual cross-section is the volume to the power of 2/3.
  const double negligible =
      least_cut * std::pow(scan.greys.frame().coarsening * std::cbrt(solid.element_count()), 2);
  std::vector<fem::Side> cuts;
  for (Index i = 0; i < 6; ++i) {
    const fem::Side side{i / 2, i % 2 == 1};
    const auto greys = scan.greys.beyond(side);
    if (!greys) continue;
    Scan layer{*greys, scan.labels.beyond(side).value()};
    layer.recovered = scan.recovered;
    const Index count = count_neighbours(spec, layer, side, solid);
    if (static_cast<double>(count) > negligible) cuts.push_back(side);
  }
  return cuts;
}

}  // namespace voxfit
