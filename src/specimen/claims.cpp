#include "src/specimen/claims.hpp"

#include <cmath>

#include "src/base/errors.hpp"

namespace voxfit {
namespace {

constexpr Index remembered_answers = 4096;

}  // namespace

using fem::MaterialId;

Claims::Claims(const std::vector<MaterialSpec>& materials, const Scan& scan)
    : materials_(&materials),
      scan_(scan),
      greys_(scan.greys.size()[0]),
      labels_(greys_.size()),
      row_(greys_.size()),
      answers_(remembered_answers) {
  for (const MaterialSpec& material : materials) {
    by_label_ |= material.label.has_value();
    by_grey_ |= material.grey.has_value();
    if (material.two_phases) of_two_phases_.push_back(&material - materials.data());
  }
  by_grey_ |= scan.recovered && !scan.recovered->image;
}

/// Images repeat few values, so the answers are remembered.
inline MaterialId Claims::recall(double grey, double label) {
  const double mixed = grey + 64 * label;
  const auto key =
      static_cast<Index>(std::abs(mixed) < 1e15 ? static_cast<std::int64_t>(mixed) : 0);
  Answer& answer = answers_[key % remembered_answers];
  if (answer.grey != grey || answer.label != label) answer = {grey, label, classify(grey, label)};
  return answer.material;
}

MaterialId Claims::classify(double grey, double label) const {
  MaterialId found = no_material;
  for (Index m = 0; m < materials_->size(); ++m) {
    const MaterialSpec& material = (*materials_)[m];
    if (material.fixture || material.two_phases) continue;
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

const std::vector<MaterialId>& Claims::read_row(Index y, Index z) {
  if (by_grey_) scan_.greys.read_row(y, z, greys_);
  if (by_label_) scan_.labels.read_row(y, z, labels_);
  for (Index x = 0; x < row_.size(); ++x) row_[x] = recall(greys_[x], labels_[x]);
  if (scan_.recovered) claim_recovered(y, z);
  return row_;
}

/// The recovered solid takes its voxels from a filler of the pores, and leaves those of a brighter
/// material or of another label.
void Claims::claim_recovered(Index y, Index z) {
  const auto& [threshold, image, coarsen] = *scan_.recovered;
  for (Index x = 0; x < row_.size(); ++x) {
    if (!(image ? image->is_solid(x / coarsen, y / coarsen, z / coarsen) : greys_[x] >= threshold))
      continue;
    const auto own = std::ranges::find_if(of_two_phases_, [&](MaterialId m) {
      return (*materials_)[m].label.value_or(labels_[x]) == labels_[x];
    });
    if (own == of_two_phases_.end()) continue;
    if (row_[x] != no_material) {
      const MaterialSpec& other = (*materials_)[row_[x]];
      if (other.label && !(*materials_)[*own].label) continue;
      if (other.grey && other.grey->low > threshold) continue;
    }
    row_[x] = *own;
  }
}

MaterialId Claims::of_average(double grey) {
  const MaterialId exact = recall(grey, 0);
  if (exact != no_material || !scan_.greys.has_integers()) return exact;
  const bool between =
      recall(std::floor(grey), 0) != no_material && recall(std::ceil(grey), 0) != no_material;
  return between ? recall(std::floor(grey + 0.5), 0) : no_material;
}

}  // namespace voxfit
