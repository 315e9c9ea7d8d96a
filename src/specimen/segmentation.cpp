#include "src/specimen/segmentation.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/runtime/threads.hpp"
#include "src/base/errors.hpp"
#include "src/specimen/claims.hpp"

namespace voxfit {
namespace {

using fem::MaterialId;

/// The rows that a thread takes at once have about this many voxels.
constexpr Index voxels_a_task = Index{1} << 18;

/// What some rows of the coarsened image hold.
struct Rows {
  std::vector<fem::Cell> cells = {};
  std::vector<MaterialId> materials = {};
  std::vector<double> children = {};  ///< for each material, the scan's voxels that it claims
  Unclaimed unclaimed = {};
};

/// Classifies one row of the coarsened image at a time.
class RowSegmenter {
 public:
  RowSegmenter(const Case& spec, const Scan& scan)
      : spec_(&spec),
        size_(scan.greys.size()),
        factor_(spec.image.coarsen),
        claims_(spec, scan),
        region_(spec.image, scan, scan.greys.spacing()) {}

  /// Rows count through all layers.
  Rows segment(const Triple<Index>& size, Index first, Index end) && {
    rows_.children.resize(spec_->materials.size());
    // Only what is filled takes memory.
    rows_.cells.reserve((end - first) * size[0]);
    rows_.materials.reserve((end - first) * size[0]);
    std::vector<MaterialId> row(size[0]);
    for (Index r = first; r < end; ++r) {
      const Index y = r % size[1];
      const Index z = r / size[1];
      if (factor_ == 1) {
        row = read_row(y, z);
      } else if (claims_.votes()) {
        vote(y, z, row);
      } else {
        average(y, z, row);
      }
      for (Index x = 0; x < row.size(); ++x) {
        if (row[x] == no_material) continue;
        rows_.cells.push_back(fem::cell_at(x, y, z));
        rows_.materials.push_back(row[x]);
      }
    }
    return std::move(rows_);
  }

 private:
  const std::vector<MaterialId>& read_row(Index y, Index z) {
    const std::vector<MaterialId>& row = claims_.read_row(y, z);
    claims_.count_unclaimed(region_, y, z, rows_.unclaimed);
    return row;
  }

  /// Calls visit(coarse x, material, grey) for each child of a coarse row.
  template <class Visit>
  void for_children(Index y, Index z, const Visit& visit) {
    for (Index k = z * factor_; k < std::min((z + 1) * factor_, size_[2]); ++k) {
      for (Index j = y * factor_; j < std::min((y + 1) * factor_, size_[1]); ++j) {
        const std::vector<MaterialId>& materials = read_row(j, k);
        const std::vector<double>& greys = claims_.greys();
        for (Index x = 0, cell = 0; x < size_[0]; ++cell) {
          for (const Index end = std::min(x + factor_, size_[0]); x < end; ++x) {
            if (materials[x] != no_material) ++rows_.children[materials[x]];
            visit(cell, materials[x], greys[x]);
          }
        }
      }
    }
  }

  /// Children beyond the image's edge count as void.
  bool half_or_more(Index children) const { return 2 * children >= factor_ * factor_ * factor_; }

  void vote(Index y, Index z, std::vector<MaterialId>& row) {
    ballots_.resize(row.size());
    for (auto& ballot : ballots_) ballot.clear();
    for_children(y, z, [&](Index cell, MaterialId material, double) {
      if (material != no_material) ballots_[cell].push_back(material);
    });
    for (Index cell = 0; cell < row.size(); ++cell) {
      row[cell] = half_or_more(ballots_[cell].size()) ? winner(ballots_[cell]) : no_material;
    }
  }

  MaterialId winner(std::vector<MaterialId>& ballot) const {
    std::sort(ballot.begin(), ballot.end());
    std::tuple<std::ptrdiff_t, std::optional<double>, MaterialId> best{0, std::nullopt,
                                                                       no_material};
    for (auto first = ballot.begin(); first != ballot.end();) {
      const auto end = std::upper_bound(first, ballot.end(), *first);
      best = std::max(best, {end - first, spec_->materials[*first].label, *first});
      first = end;
    }
    return std::get<MaterialId>(best);
  }

  void average(Index y, Index z, std::vector<MaterialId>& row) {
    std::vector<double> sums(row.size());
    std::vector<Index> counts(row.size());
    for_children(y, z, [&](Index cell, MaterialId, double grey) {
      sums[cell] += grey;
      ++counts[cell];
    });
    for (Index cell = 0; cell < row.size(); ++cell) {
      const double mean = sums[cell] / static_cast<double>(counts[cell]);
      row[cell] = half_or_more(counts[cell]) ? claims_.of_average(mean) : no_material;
    }
  }

  const Case* spec_;
  Triple<Index> size_;
  Index factor_;
  Claims claims_;
  RegionOfInterest region_;
  Rows rows_;
  std::vector<std::vector<MaterialId>> ballots_;
};

fem::Solid empty_solid(const Case& spec, const Scan& scan) {
  const Index factor = spec.image.coarsen;
  fem::Solid solid;
  solid.material_count = spec.materials.size();
  for (Index axis = 0; axis < 3; ++axis) {
    solid.size[axis] = (scan.greys.size()[axis] + factor - 1) / factor;
    solid.spacing[axis] = scan.greys.spacing()[axis] * static_cast<double>(factor);
  }
  return solid;
}

/// `size` is that of the coarsened image.
std::vector<Rows> segment_portion(const Case& spec, const Scan& scan, const Triple<Index>& size,
                                  const VoxelBox& portion) {
  const Scan at_hand = Claims(spec, scan).at_hand(portion);
  const Index factor = spec.image.coarsen;
  const Index first = portion.first[2] / factor * size[1];
  const Index end = (portion.end(2) + factor - 1) / factor * size[1];
  const Index step = 1 + voxels_a_task / (portion.size[0] * factor * factor);
  std::vector<Rows> tasks((end - first + step - 1) / step);
  kernels::in_parallel(tasks.size(), [&](Index t) {
    tasks[t] = RowSegmenter(spec, at_hand)
                   .segment(size, first + t * step, std::min(first + (t + 1) * step, end));
  });
  return tasks;
}

/// Most scans are one portion, whose elements then never move.
void reserve_for(const std::vector<Rows>& tasks, fem::Solid& solid) {
  Index count = 0;
  for (const Rows& rows : tasks) count += rows.cells.size();
  solid.cells.reserve(count);
  solid.materials.reserve(count);
}

}  // namespace

std::vector<Index> count_by_material(const fem::Solid& solid, const fem::Communicator& comm) {
  std::vector<double> counts(solid.material_count);
  for (auto run = solid.materials.begin(); run != solid.materials.end();) {
    const auto end = std::find_if(run, solid.materials.end(), [&](auto m) { return m != *run; });
    counts[*run] += static_cast<double>(end - run);
    run = end;
  }
  comm.sum(counts);
  return {counts.begin(), counts.end()};
}

void require_few_elements(const Case& spec, const Scan& scan, const Reading& reading) {
  const fem::Solid grid = empty_solid(spec, scan);
  const double most =
      std::min(reading.most_elements, static_cast<double>(fem::most_nodes * reading.comm.size()));
  if (static_cast<double>(VoxelBox{{}, grid.size}.count()) <= most) return;
  const RegionOfInterest region(spec.image, scan, grid.spacing);
  double elements = 0;
  double slices = 0;
  for (const VoxelBox& portion : scan.greys.sampled_portions(spec.image.coarsen)) {
    reading.progress("estimating the model's size");
    slices += static_cast<double>(portion.size[2]);
    for (const Rows& rows : segment_portion(spec, scan, grid.size, portion))
      elements +=
          static_cast<double>(std::ranges::count(region.holds(rows.cells, grid.size[0]), true));
  }
  elements *= static_cast<double>(scan.greys.size()[2]) / slices;
  if (elements > most) throw TooManyElements(spec.image.where, elements);
}

Segmentation segment(const Case& spec, const Scan& scan, const Slab& slab) {
  const Index factor = spec.image.coarsen;
  fem::Solid solid = empty_solid(spec, scan);
  std::vector<double> children(spec.materials.size());
  Unclaimed own;
  const VoxelBox slices = slab.slices_of(scan.greys);
  for (const VoxelBox& portion : scan.greys.portions(slices, factor)) {
    slab.progress(fmt::format("reading the scan: {}%",
                              100 * (portion.first[2] - slices.first[2]) / slices.size[2]));
    const std::vector<Rows> tasks = segment_portion(spec, scan, solid.size, portion);
    if (solid.cells.empty()) reserve_for(tasks, solid);
    for (const Rows& rows : tasks) {
      solid.cells.insert(solid.cells.end(), rows.cells.begin(), rows.cells.end());
      solid.materials.insert(solid.materials.end(), rows.materials.begin(), rows.materials.end());
      std::ranges::transform(children, rows.children, children.begin(), std::plus());
      own.add(rows.unclaimed);
    }
    if (solid.element_count() >= fem::most_nodes) {
      throw InputError("{}: more than 2^30 voxels a rank are solid; use crop or coarsen",
                       spec.image.where);
    }
  }
  solid.cells.shrink_to_fit();
  solid.materials.shrink_to_fit();
  slab.comm.sum(children);
  Unclaimed unclaimed;
  for (const Unclaimed& theirs : slab.comm.gather(std::vector{own})) unclaimed.add(theirs);
  if (spec.image.labels) unclaimed.forget_neighbours(fem::extent(solid.cells, slab.comm), factor);
  unclaimed.find_background(spec.materials);

  const std::vector<Index> claimed = count_by_material(solid, slab.comm);
  for (Index m = 0; m < claimed.size(); ++m) {
    if (claimed[m] > 0 || spec.materials[m].fixture) continue;
    const MaterialSpec& material = spec.materials[m];
    const ValueRange values = value_range(material.label ? scan.labels : scan.greys, slab);
    throw InputError("{}: claims no voxel{}; the image's values run from {} to {}", material.where,
                     factor > 1 ? " after coarsening" : "", values.low, values.high);
  }
  std::vector<double> ratios;
  for (Index m = 0; m < claimed.size() && factor > 1; ++m) {
    ratios.push_back(static_cast<double>(claimed[m]) * std::pow(factor, 3) /
                     std::max(children[m], 1.0));
    if (spec.materials[m].fixture) ratios.back() = 1;
  }
  return {std::move(solid), std::move(ratios), unclaimed};
}

}  // namespace voxfit
