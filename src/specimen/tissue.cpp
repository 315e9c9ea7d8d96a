#include "src/specimen/tissue.hpp"

#include <set>

#include "src/base/errors.hpp"

namespace voxfit {

Tissue find_tissue(const Case& spec, const std::vector<Phase>& phases, const fem::Solid& solid,
                   const RegionOfInterest& region, const Eigen::Vector3i& shift, const Slab& slab) {
  std::set<Index> named;
  for (const LoadSpec& load : spec.loads) {
    for (const Index m : load.failure.materials) {
      if (spec.materials[m].tissue.value_or(!spec.materials[m].fixture)) named.insert(m);
    }
  }
  Tissue tissue;
  for (Index m = 0; m < spec.materials.size(); ++m) {
    const MaterialSpec& material = spec.materials[m];
    tissue.materials.push_back(
        material.tissue.value_or(!material.fixture && (named.empty() || named.contains(m))));
  }
  for (Index e = 0, end = 1; e < solid.element_count(); e = end++) {
    // Only the ends of a row can widen the box.
    while (end < solid.element_count() && solid.materials[end] == solid.materials[e] &&
           fem::sort_key(solid.cells[end]) >> 16 == fem::sort_key(solid.cells[e]) >> 16)
      ++end;
    if (!tissue.materials[phases[solid.materials[e]].material]) continue;
    tissue.elements += end - e;
    for (const fem::Cell& cell : {solid.cells[e], solid.cells[end - 1]})
      tissue.cells.extend(Eigen::Vector3i(cell[0], cell[1], cell[2]));
  }
  tissue.elements = slab.comm.count(tissue.elements);
  for (const Eigen::AlignedBox3i& theirs : slab.comm.gather(std::vector{tissue.cells}))
    tissue.cells.extend(theirs);
  if (tissue.elements == 0) {
    throw InputError("{}: no material is tissue; `tissue = false` is for what is not the specimen",
                     spec.file.string());
  }
  tissue.total_cells = region.is_whole() ? (tissue.cells.sizes().array() + 1).cast<Index>().prod()
                                         : region.count_in(tissue.cells.translated(-shift), slab);
  return tissue;
}

}  // namespace voxfit
