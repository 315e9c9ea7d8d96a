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
                                 const fem::Communicator& comm, const fem::Components& parts,
                                 const Frame& frame) {
  std::vector<bool> spanning(parts.sizes.size(), true);
  for (const LoadSpec& load : spec.loads) {
    for (const BoundarySpec& boundary : load.boundaries) {
      std::vector<double> contacts(spanning.size());
      for (const fem::Cell& node : select_region(boundary, solid, comm, frame).nodes) {
        for (long k = 0; k < 8; ++k) {
          const auto element = solid.find({node[0] - k % 2, node[1] - k / 2 % 2, node[2] - k / 4});
          if (element) ++contacts[parts.of_element[*element]];
        }
      }
      comm.sum(contacts);
      for (Index part = 0; part < spanning.size(); ++part)
        spanning[part] = spanning[part] && contacts[part] > 0;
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
                                      fem::Solid& solid, const fem::Communicator& comm) {
  struct Piece {
    fem::Id part;
    Eigen::AlignedBox3i cells = {};
  };
  std::vector<Piece> pieces;
  std::vector<fem::Id> piece_of(kept.size(), fem::no_id);
  for (Index e = 0; e < solid.element_count(); ++e) {
    const fem::Id part = parts.of_element[e];
    if (kept[part]) continue;
    if (piece_of[part] == fem::no_id) {
      piece_of[part] = static_cast<fem::Id>(pieces.size());
      pieces.push_back({part});
    }
    pieces[piece_of[part]].cells.extend(
        Eigen::Vector3i(solid.cells[e][0], solid.cells[e][1], solid.cells[e][2]));
  }
  std::vector<RemovedPart> removed(kept.size(), {0, {}});
  for (const auto& [part, cells] : comm.gather(std::move(pieces)))
    removed[part] = {parts.sizes[part], removed[part].cells.merged(cells)};
  std::erase_if(removed, [](const RemovedPart& part) { return part.voxels == 0; });
  keep_components(solid, parts, kept);
  return removed;
}

}  // namespace

std::vector<RemovedPart> remove_loose_parts(const Case& spec, const Frame& frame, fem::Solid& solid,
                                            const fem::Communicator& comm) {
  const fem::Components parts = find_components(solid, comm);
  if (parts.sizes.size() == 1) return {};
  std::vector<bool> kept(parts.sizes.size());
  if (spec.image.parts == KeptParts::spanning) {
    kept = spanning_parts(spec, solid, comm, parts, frame);
  } else {
    kept[std::max_element(parts.sizes.begin(), parts.sizes.end()) - parts.sizes.begin()] = true;
  }
  return remove_parts(parts, kept, solid, comm);
}

std::vector<RemovedPart> remove_specks(fem::Solid& solid, const fem::Communicator& comm) {
  const fem::Components parts = find_components(solid, comm);
  const Index largest = std::ranges::max(parts.sizes);
  std::vector<bool> kept;
  kept.reserve(parts.sizes.size());
  for (const Index size : parts.sizes) kept.push_back(speck_ratio * size >= largest);
  return remove_parts(parts, kept, solid, comm);
}

}  // namespace voxfit
