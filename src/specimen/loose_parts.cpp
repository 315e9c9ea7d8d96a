#include "src/specimen/loose_parts.hpp"

#include "fem/mesh/components.hpp"
#include "src/base/errors.hpp"
#include "src/specimen/regions.hpp"

namespace voxfit {
namespace {

/// A part that is this many times smaller than the largest is noise or debris. It carries next to
/// nothing, and must not decide where the specimen ends.
constexpr Index speck_ratio = 100;

std::vector<bool> spanning_parts(const Case& spec, const fem::Solid& solid,
                                 const fem::Components& parts, const Frame& frame) {
  const fem::Mesh mesh(solid);
  std::vector<bool> spanning(parts.sizes.size(), true);
  for (const LoadSpec& load : spec.loads) {
    for (const BoundarySpec& boundary : load.boundaries) {
      std::vector<bool> in_region(mesh.node_count());
      for (const fem::Id node : select_region(boundary, mesh, frame).nodes) in_region[node] = true;
      std::vector<bool> reaching(spanning.size());
      for (Index i = 0; i < 8 * mesh.element_count(); ++i) {
        const fem::Id part = parts.of_element[i / 8];
        if (in_region[mesh.corner(i / 8, i % 8)] && spanning[part]) reaching[part] = true;
      }
      spanning = reaching;
      if (std::count(spanning.begin(), spanning.end(), true) == 0) {
        throw InputError(
            "{}: no connected part reaches both this boundary and the others, as parts = "
            "\"spanning\" asks; a 'depth' gets past loose voxels",
            boundary.where);
      }
    }
  }
  return spanning;
}

std::vector<RemovedPart> remove_parts(const fem::Components& parts, const std::vector<bool>& kept,
                                      fem::Solid& solid) {
  std::vector<RemovedPart> removed(kept.size(), {0, {}});
  for (Index e = 0; e < solid.element_count(); ++e) {
    if (kept[parts.of_element[e]]) continue;
    RemovedPart& part = removed[parts.of_element[e]];
    ++part.voxels;
    part.cells.extend(Eigen::Vector3i(solid.cells[e][0], solid.cells[e][1], solid.cells[e][2]));
  }
  std::erase_if(removed, [](const RemovedPart& part) { return part.voxels == 0; });
  keep_components(solid, parts, kept);
  return removed;
}

}  // namespace

std::vector<RemovedPart> remove_loose_parts(const Case& spec, const Frame& frame,
                                            fem::Solid& solid) {
  const fem::Components parts = find_components(solid);
  if (parts.sizes.size() == 1) return {};
  std::vector<bool> kept(parts.sizes.size());
  if (spec.image.parts == KeptParts::spanning) {
    kept = spanning_parts(spec, solid, parts, frame);
  } else {
    kept[std::max_element(parts.sizes.begin(), parts.sizes.end()) - parts.sizes.begin()] = true;
  }
  return remove_parts(parts, kept, solid);
}

std::vector<RemovedPart> remove_specks(fem::Solid& solid) {
  const fem::Components parts = find_components(solid);
  const Index largest = std::ranges::max(parts.sizes);
  std::vector<bool> kept;
  kept.reserve(parts.sizes.size());
  for (const Index size : parts.sizes) kept.push_back(speck_ratio * size >= largest);
  return remove_parts(parts, kept, solid);
}

}  // namespace voxfit
