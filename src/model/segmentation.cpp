#include "src/model/segmentation.hpp"

#include <algorithm>
#include <cmath>
#include <exception>
#include <limits>

#include "src/errors.hpp"

namespace voxfit {
namespace {

using fem::MaterialId;

constexpr MaterialId no_material = std::numeric_limits<MaterialId>::max();

class Classifier {
 public:
  explicit Classifier(const std::vector<MaterialSpec>& materials) : materials_(&materials) {}

  /// Images repeat few values, so the answers are remembered.
  MaterialId operator()(double grey, double label) {
    const double mixed = grey + 64 * label;
    const auto key =
        static_cast<Index>(std::abs(mixed) < 1e15 ? static_cast<std::int64_t>(mixed) : 0);
    Answer& answer = answers_[key % answers_.size()];
    if (answer.grey != grey || answer.label != label) answer = {grey, label, classify(grey, label)};
    return answer.material;
  }

  /// An average of integers may fall between the ranges [a, b] and [b + 1, c], and is still solid.
  MaterialId of_average(double grey, bool of_integers) {
    const MaterialId exact = (*this)(grey, 0);
    if (exact != no_material || !of_integers) return exact;
    const bool between =
        (*this)(std::floor(grey), 0) != no_material && (*this)(std::ceil(grey), 0) != no_material;
    return between ? (*this)(std::floor(grey + 0.5), 0) : no_material;
  }

 private:
  struct Answer {
    double grey = std::nan("");
    double label = 0;
    MaterialId material = no_material;
  };

  MaterialId classify(double grey, double label) const {
    MaterialId found = no_material;
    for (Index m = 0; m < materials_->size(); ++m) {
      const MaterialSpec& material = (*materials_)[m];
      if (material.label && *material.label != label) continue;
      if (material.grey && !(material.grey->low <= grey && grey <= material.grey->high)) continue;
      if (found != no_material) {
        throw InputError("{}: claims voxels of value {} that '{}' claims too", material.where,
                         material.grey ? grey : label, (*materials_)[found].name);
      }
      found = static_cast<MaterialId>(m);
    }
    return found;
  }

  const std::vector<MaterialSpec>* materials_;
  std::vector<Answer> answers_ = std::vector<Answer>(4096);
};

/// Classifies one row of the coarsened image at a time.
class RowSegmenter {
 public:
  RowSegmenter(const Case& spec, const UprightImage& scan, const UprightImage& labels)
      : spec_(&spec),
        scan_(&scan),
        labels_(&labels),
        factor_(spec.image.coarsen),
        classify_(spec.materials),
        grey_(scan.size()[0]),
        label_(scan.size()[0]) {
    for (const MaterialSpec& material : spec.materials) {
      by_label_ |= material.label.has_value();
      by_grey_ |= material.grey.has_value();
    }
  }

  void segment(Index y, Index z, std::vector<MaterialId>& row) {
    if (factor_ == 1) {
      read(y, z);
      for (Index x = 0; x < row.size(); ++x) row[x] = classify_(grey_[x], label_[x]);
    } else if (by_label_) {
      vote(y, z, row);
    } else {
      average(y, z, row);
    }
  }

 private:
  void read(Index y, Index z) {
    if (by_grey_) scan_->read_row(y, z, grey_);
    if (by_label_) labels_->read_row(y, z, label_);
  }

  /// Calls visit(coarse x, x) for each child of a coarse row, with its own row read.
  template <class Visit>
  void for_children(Index y, Index z, const Visit& visit) {
    const auto& size = scan_->size();
    for (Index k = z * factor_; k < std::min((z + 1) * factor_, size[2]); ++k) {
      for (Index j = y * factor_; j < std::min((y + 1) * factor_, size[1]); ++j) {
        read(j, k);
        for (Index x = 0; x < size[0]; ++x) visit(x / factor_, x);
      }
    }
  }

  /// Children beyond the image's edge count as void.
  bool half_or_more(Index children) const { return 2 * children >= factor_ * factor_ * factor_; }

  void vote(Index y, Index z, std::vector<MaterialId>& row) {
    ballots_.resize(row.size());
    for (auto& ballot : ballots_) ballot.clear();
    for_children(y, z, [&](Index cell, Index x) {
      const MaterialId material = classify_(grey_[x], label_[x]);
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
    for_children(y, z, [&](Index cell, Index x) {
      sums[cell] += grey_[x];
      ++counts[cell];
    });
    const bool integers = scan_->has_integers();
    for (Index cell = 0; cell < row.size(); ++cell) {
      const double mean = sums[cell] / static_cast<double>(counts[cell]);
      row[cell] = half_or_more(counts[cell]) ? classify_.of_average(mean, integers) : no_material;
    }
  }

  const Case* spec_;
  const UprightImage* scan_;
  const UprightImage* labels_;
  Index factor_;
  bool by_label_ = false;
  bool by_grey_ = false;
  Classifier classify_;
  std::vector<double> grey_;
  std::vector<double> label_;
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

fem::Solid segment(const Case& spec, const UprightImage& scan, const UprightImage& labels) {
  const Index factor = spec.image.coarsen;
  fem::Solid solid;
  solid.material_count = spec.materials.size();
  for (Index axis = 0; axis < 3; ++axis) {
    solid.size[axis] = (scan.size()[axis] + factor - 1) / factor;
    solid.spacing[axis] = scan.spacing()[axis] * static_cast<double>(factor);
  }

  std::vector<Slice> slices(solid.size[2]);
#pragma omp parallel
  {
    RowSegmenter segmenter(spec, scan, labels);
#pragma omp for schedule(dynamic)
    for (Index z = 0; z < slices.size(); ++z) slices[z] = segment_slice(segmenter, solid.size, z);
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

  std::vector<Index> claimed(spec.materials.size());
  for (const MaterialId material : solid.materials) ++claimed[material];
  for (Index m = 0; m < claimed.size(); ++m) {
    if (claimed[m] > 0) continue;
    const MaterialSpec& material = spec.materials[m];
    const Range values = value_range(material.label ? labels : scan);
    throw InputError("{}: claims no voxel{}; the image's values run from {} to {}", material.where,
                     factor > 1 ? " after coarsening" : "", values.low, values.high);
  }
  return solid;
}

}  // namespace voxfit
