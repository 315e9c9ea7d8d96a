#include "src/specimen/segmentation.hpp"

#include <algorithm>
#include <cmath>
#include <exception>

#include "src/base/errors.hpp"
#include "src/specimen/claims.hpp"

namespace voxfit {
namespace {

using fem::MaterialId;

/// Classifies one row of the coarsened image at a time.
class RowSegmenter {
 public:
  RowSegmenter(const Case& spec, const Scan& scan)
      : spec_(&spec),
        size_(scan.greys.size()),
        factor_(spec.image.coarsen),
        claims_(spec.materials, scan),
        children_(spec.materials.size()) {}

  void segment(Index y, Index z, std::vector<MaterialId>& row) {
    if (factor_ == 1) {
      row = claims_.read_row(y, z);
    } else if (claims_.votes()) {
      vote(y, z, row);
    } else {
      average(y, z, row);
    }
  }

  /// How many of the scan's voxels each material claims, in the rows that were coarsened so far.
  const std::vector<Index>& children() const { return children_; }

 private:
  /// Calls visit(coarse x, material, grey) for each child of a coarse row.
  template <class Visit>
  void for_children(Index y, Index z, const Visit& visit) {
    for (Index k = z * factor_; k < std::min((z + 1) * factor_, size_[2]); ++k) {
      for (Index j = y * factor_; j < std::min((y + 1) * factor_, size_[1]); ++j) {
        const std::vector<MaterialId>& materials = claims_.read_row(j, k);
        for (Index x = 0; x < size_[0]; ++x) {
          if (materials[x] != no_material) ++children_[materials[x]];
          visit(x / factor_, materials[x], claims_.greys()[x]);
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
  std::vector<Index> children_;
  std::vector<std::vector<MaterialId>> ballots_;
};

struct Slice {
  std::vector<fem::Cell> cells;
  std::vector<MaterialId> materials;
  std::exception_ptr failure;  ///< which must not leave a parallel loop
};

Slice segment_slice(RowSegmenter& segmenter, const Triple<Index>& size, Index z) {
  Slice slice;
  try {
    std::vector<MaterialId> row(size[0]);
    for (Index y = 0; y < size[1]; ++y) {
      segmenter.segment(y, z, row);
      for (Index x = 0; x < row.size(); ++x) {
        if (row[x] == no_material) continue;
        slice.cells.push_back(fem::cell_at(x, y, z));
        slice.materials.push_back(row[x]);
      }
    }
  } catch (...) {
    slice.failure = std::current_exception();
  }
  return slice;
}

Range value_range(const UprightImage& image) {
  Range range{HUGE_VAL, -HUGE_VAL};
  std::vector<double> row(image.size()[0]);
  for (Index r = 0; r < image.size()[1] * image.size()[2]; ++r) {
    image.read_row(r % image.size()[1], r / image.size()[1], row);
    for (const double value : row)
      range = {std::min(range.low, value), std::max(range.high, value)};
  }
  return range;
}

}  // namespace

std::vector<Index> count_by_material(const fem::Solid& solid) {
  std::vector<Index> counts(solid.material_count);
  for (const MaterialId material : solid.materials) ++counts[material];
  return counts;
}

Segmentation segment(const Case& spec, const Scan& scan) {
  const Index factor = spec.image.coarsen;
  fem::Solid solid;
  solid.material_count = spec.materials.size();
  for (Index axis = 0; axis < 3; ++axis) {
    solid.size[axis] = (scan.greys.size()[axis] + factor - 1) / factor;
    solid.spacing[axis] = scan.greys.spacing()[axis] * static_cast<double>(factor);
  }

  std::vector<Slice> slices(solid.size[2]);
  std::vector<Index> children(spec.materials.size());
#pragma omp parallel
  {
    RowSegmenter segmenter(spec, scan);
#pragma omp for schedule(dynamic)
    for (Index z = 0; z < slices.size(); ++z) slices[z] = segment_slice(segmenter, solid.size, z);
#pragma omp critical
    std::ranges::transform(children, segmenter.children(), children.begin(), std::plus());
  }
  Index count = 0;
  for (const Slice& slice : slices) {
    if (slice.failure) std::rethrow_exception(slice.failure);
    count += slice.cells.size();
  }
  if (count >= fem::most_nodes) {
    throw InputError("{}: more than 2^30 voxels are solid; use crop or coarsen", spec.image.where);
  }
  solid.cells.reserve(count);
  solid.materials.reserve(count);
  for (Slice& slice : slices) {
    solid.cells.insert(solid.cells.end(), slice.cells.begin(), slice.cells.end());
    solid.materials.insert(solid.materials.end(), slice.materials.begin(), slice.materials.end());
    slice = {};
  }

  const std::vector<Index> claimed = count_by_material(solid);
  for (Index m = 0; m < claimed.size(); ++m) {
    if (claimed[m] > 0 || spec.materials[m].fixture) continue;
    const MaterialSpec& material = spec.materials[m];
    const Range values = value_range(material.label ? scan.labels : scan.greys);
    throw InputError("{}: claims no voxel{}; the image's values run from {} to {}", material.where,
                     factor > 1 ? " after coarsening" : "", values.low, values.high);
  }
  std::vector<double> ratios;
  for (Index m = 0; m < claimed.size() && factor > 1; ++m) {
    ratios.push_back(static_cast<double>(claimed[m]) * std::pow(factor, 3) /
                     static_cast<double>(std::max<Index>(children[m], 1)));
    if (spec.materials[m].fixture) ratios.back() = 1;
  }
  return {std::move(solid), std::move(ratios)};
}

}  // namespace voxfit
