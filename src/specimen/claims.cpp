#include "src/specimen/claims.hpp"

#include <bit>
#include <cmath>

#include "src/base/errors.hpp"

namespace voxfit {
namespace {

constexpr Index remembered_answers = 4096;

constexpr std::uint8_t bit_of(Leftover kind) { return 1 << static_cast<int>(kind); }

}  // namespace

using fem::MaterialId;

Claims::Claims(const Case& spec, const Scan& scan)
    : spec_(&spec),
      scan_(scan),
      greys_(scan.greys.size()[0]),
      labels_(greys_.size()),
      row_(greys_.size()),
      answers_(remembered_answers) {
  for (const MaterialSpec& material : spec.materials) {
    by_label_ |= material.label.has_value();
    by_grey_ |= material.grey.has_value();
    if (material.two_phases) of_two_phases_.push_back(&material - spec.materials.data());
  }
  by_grey_ |= scan.recovered && !scan.recovered->image;
}

Scan Claims::at_hand(const VoxelBox& slices) const {
  Scan scan = scan_;
  if (by_grey_) scan.greys = scan.greys.at_hand(slices);
  if (by_label_) scan.labels = scan.labels.at_hand(slices);
  return scan;
}

/// Images repeat few values, so the answers are remembered.
inline const Claims::Answer& Claims::recall(double grey, double label) {
  const double mixed = grey + 64 * label;
  const auto key =
      static_cast<Index>(std::abs(mixed) < 1e15 ? static_cast<std::int64_t>(mixed) : 0);
  Answer& answer = answers_[key % remembered_answers];
  if (answer.grey != grey || answer.label != label) answer = answer_for(grey, label);
  return answer;
}

Claims::Answer Claims::answer_for(double grey, double label) const {
  Answer answer{grey, label, classify(grey, label)};
  if (answer.material == no_material) answer.leftover = bit_of(leftover_of(*spec_, grey, label));
  return answer;
}

MaterialId Claims::classify(double grey, double label) const {
  MaterialId found = no_material;
  for (Index m = 0; m < spec_->materials.size(); ++m) {
    const MaterialSpec& material = spec_->materials[m];
    if (material.fixture || material.two_phases) continue;
    if (material.label && *material.label != label) continue;
    if (material.grey && !(material.grey->low <= grey && grey <= material.grey->high)) continue;
    if (found != no_material) {
      throw InputError("{}: claims voxels of value {} that '{}' claims too", material.where,
                       material.grey ? grey : label, spec_->materials[found].name);
    }
    found = static_cast<MaterialId>(m);
  }
  return found;
}

const std::vector<MaterialId>& Claims::read_row(Index y, Index z) {
  if (by_grey_) scan_.greys.read_row(y, z, greys_);
  if (by_label_) scan_.labels.read_row(y, z, labels_);
  unsigned leftovers = 0;
  for (Index x = 0; x < row_.size(); ++x) {
    const Answer& answer = recall(greys_[x], labels_[x]);
    row_[x] = answer.material;
    leftovers |= answer.leftover;
  }
  leftovers_ = leftovers;
  if (scan_.recovered) claim_recovered(y, z);
  return row_;
}

void Claims::count_unclaimed(const RegionOfInterest& region, Index y, Index z,
                             Unclaimed& unclaimed) {
  unclaimed.has_background |= (leftovers_ & bit_of(Leftover::background)) != 0;
  if (leftovers_ <= bit_of(Leftover::background)) return;
  const std::vector<bool> inside = region.read_row(y, z, row_.size());
  const auto is_nan = [&](Index x) { return std::isnan(greys_[x] + labels_[x]); };
  for (Index x = 0, end = 1; x < row_.size(); x = end++) {
    if (row_[x] != no_material) continue;
    const auto kind =
        static_cast<Leftover>(std::countr_zero(recall(greys_[x], labels_[x]).leftover));
    if (kind == Leftover::not_a_number) {
      // NaN also pads a reconstruction's circle. A hole lies within the row, and beside solid.
      while (end < row_.size() && is_nan(end)) ++end;
      if (x == 0 || end == row_.size() || (row_[x - 1] == no_material && row_[end] == no_material))
        continue;
    }
    for (Index i = x; i < end; ++i) {
      if (inside[i]) unclaimed.add(kind, greys_[i], labels_[i], {i, y, z});
    }
  }
}

/// The recovered solid takes its voxels from a filler of the pores, and leaves those of a brighter
/// material or of another label.
void Claims::claim_recovered(Index y, Index z) {
  const auto& [threshold, image, coarsen] = *scan_.recovered;
  for (Index x = 0; x < row_.size(); ++x) {
    if (!(image ? image->is_solid(x / coarsen, y / coarsen, z / coarsen) : greys_[x] >= threshold))
      continue;
    const auto own = std::ranges::find_if(of_two_phases_, [&](MaterialId m) {
      return spec_->materials[m].label.value_or(labels_[x]) == labels_[x];
    });
    if (own == of_two_phases_.end()) continue;
    if (row_[x] != no_material) {
      const MaterialSpec& other = spec_->materials[row_[x]];
      if (other.label && !spec_->materials[*own].label) continue;
      if (other.grey && other.grey->low > threshold) continue;
    }
    row_[x] = *own;
  }
}

MaterialId Claims::of_average(double grey) {
  const auto of = [&](double value) { return recall(value, 0).material; };
  if (of(grey) != no_material || !scan_.greys.has_integers()) return of(grey);
  const bool between = of(std::floor(grey)) != no_material && of(std::ceil(grey)) != no_material;
  return between ? of(std::floor(grey + 0.5)) : no_material;
}

}  // namespace voxfit
