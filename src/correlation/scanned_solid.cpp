#include "src/correlation/scanned_solid.hpp"

#include "fem/mesh/shares.hpp"
#include "kernels/runtime/threads.hpp"

namespace voxfit {

ScannedSolid::ScannedSolid(const Specimen& specimen, const UprightImage& scan)
    : specimen_(&specimen),
      corner_(to_vector(scan.frame().to_mesh(specimen.frame.corner)).array() /
              to_vector(scan.spacing()).array()),
      cell_(to_vector(specimen.mesh.spacing).array() / to_vector(scan.spacing()).array()) {
  if (!specimen.mesh.comm().alone()) gathered_ = gathered(specimen.mesh, specimen.mesh.comm());
  for (Index e = 0; e < solid().element_count(); ++e) {
    if (specimen.materials[specimen.phases[solid().materials[e]].material].fixture) continue;
    const fem::Cell& cell = solid().cells[e];
    box_.extend(Eigen::Vector3d(cell[0], cell[1], cell[2]));
  }
  box_ = {Eigen::Vector3d(corner_ + cell_ * box_.min().array() - 0.5),
          Eigen::Vector3d(corner_ + cell_ * (box_.max().array() + 1) - 0.5)};
}

/// An element marks the voxels whose centres it holds, or else the one that holds its own.
std::vector<std::pair<long, long>> ScannedSolid::spans_along(Index axis, const VoxelBox& box,
                                                             long bin) const {
  const double edge = cell_(axis) / static_cast<double>(bin);
  std::vector<std::pair<long, long>> spans;
  for (Index c = 0; c < solid().size[axis]; ++c) {
    const double low = corner_(axis) / static_cast<double>(bin) + static_cast<double>(c) * edge;
    const long first = std::lround(edge < 1 ? std::floor(low + edge / 2) : low);
    spans.emplace_back(std::max(first, box.first[axis]),
                       std::min(edge < 1 ? first + 1 : std::lround(low + edge), box.end(axis)));
  }
  return spans;
}

std::vector<fem::Id> ScannedSolid::elements_in(const VoxelBox& box, long bin) const {
  const fem::Solid& all = solid();
  const std::array spans{spans_along(0, box, bin), spans_along(1, box, bin),
                         spans_along(2, box, bin)};
  const auto is_seen = [](const std::pair<long, long>& span) { return span.first < span.second; };
  const Index first_x = std::ranges::find_if(spans[0], is_seen) - spans[0].begin();
  std::vector<fem::Id> elements(box.count(), fem::no_id);
  for (Index r = 0; r < all.size[1] * all.size[2]; ++r) {
    const fem::Cell start = fem::cell_at(first_x, r % all.size[1], r / all.size[1]);
    if (!is_seen(spans[1][start[1]]) || !is_seen(spans[2][start[2]])) continue;
    for (auto cell = std::ranges::lower_bound(all.cells, fem::sort_key(start), {}, fem::sort_key);
         cell != all.cells.end() && (*cell)[1] == start[1] && (*cell)[2] == start[2] &&
         is_seen(spans[0][(*cell)[0]]);
         ++cell) {
      const auto element = static_cast<fem::Id>(cell - all.cells.begin());
      if (specimen_->materials[specimen_->phases[all.materials[element]].material].fixture)
        continue;
      const auto [x, end] = spans[0][(*cell)[0]];
      for (long z = spans[2][start[2]].first; z < spans[2][start[2]].second; ++z) {
        for (long y = spans[1][start[1]].first; y < spans[1][start[1]].second; ++y)
          std::fill_n(&elements[box.place_of(x, y, z)], end - x, element);
      }
    }
  }
  return elements;
}

std::vector<fem::Id> ScannedSolid::nearest_elements(const VoxelBox& box, long bin) const {
  constexpr long reach = 2;
  VoxelBox wide = box.padded(reach);
  std::vector<fem::Id> elements = elements_in(wide, bin);
  for (long margin = reach - 1; margin >= 0; --margin) {
    const VoxelBox narrow = box.padded(margin);
    const auto row = static_cast<long>(wide.size[0]);
    const long slice = row * static_cast<long>(wide.size[1]);
    std::vector<fem::Id> spread(narrow.count());
    kernels::in_parallel(narrow.size[1] * narrow.size[2], [&](Index r) {
      const fem::Id* own =
          &elements[(r / narrow.size[1] + 1) * slice + (r % narrow.size[1] + 1) * row + 1];
      for (Index x = 0; x < narrow.size[0]; ++x, ++own) {
        spread[r * narrow.size[0] + x] =
            *own != fem::no_id
                ? *own
                : std::min({own[-1], own[1], own[-row], own[row], own[-slice], own[slice]});
      }
    });
    elements = std::move(spread);
    wide = narrow;
  }
  return elements;
}

}  // namespace voxfit
