#include "src/specimen/unclaimed.hpp"

namespace voxfit {

Leftover leftover_of(const Case& spec, double grey, double label) {
  const auto is_listed = [&](double value) {
    return std::ranges::any_of(spec.image.background, [&](const Range& range) {
      return range.low <= value && value <= range.high;
    });
  };
  std::optional<double> least_grey;
  for (const MaterialSpec& material : spec.materials) {
    if (material.fixture || (material.label && *material.label != label)) continue;
    if (material.two_phases) return Leftover::background;
    if (material.grey) least_grey = std::min(least_grey.value_or(HUGE_VAL), material.grey->low);
  }
  const double value = least_grey ? grey : label;
  if (std::isnan(value)) return Leftover::not_a_number;
  if (is_listed(value) || value <= least_grey.value_or(0)) return Leftover::background;
  return least_grey ? Leftover::odd_grey : Leftover::odd_label;
}

void Unclaimed::add(Leftover kind, double grey, double label, const Triple<Index>& voxel) {
  if (kind == Leftover::not_a_number) ++holes;
  if (kind == Leftover::odd_grey) add({.greys = 1, .grey_range = {grey, grey}});
  if (kind == Leftover::odd_label)
    add({.labels = 1, .label_range = {label, label}, .at_lowest_label = 1, .label_indices = voxel});
}

void Unclaimed::add(const Unclaimed& more) {
  const auto merged = [](const Range& a, const Range& b) {
    return Range{std::min(a.low, b.low), std::max(a.high, b.high)};
  };
  if (more.label_range.low < label_range.low) at_lowest_label = 0;
  if (more.label_range.low <= label_range.low) at_lowest_label += more.at_lowest_label;
  greys += more.greys;
  labels += more.labels;
  holes += more.holes;
  for (Index axis = 0; axis < 3; ++axis) label_indices[axis] += more.label_indices[axis];
  grey_range = merged(grey_range, more.grey_range);
  label_range = merged(label_range, more.label_range);
  has_background |= more.has_background;
}

void Unclaimed::forget_neighbours(const std::array<fem::Cell, 2>& box, Index coarsen) {
  for (Index axis = 0; axis < 3 && labels > 0; ++axis) {
    const Index centre = label_indices[axis] / labels / coarsen;
    if (centre < box[0][axis] || centre > box[1][axis]) labels = at_lowest_label = 0;
  }
}

void Unclaimed::find_background(const std::vector<MaterialSpec>& materials) {
  double least = HUGE_VAL;
  for (const MaterialSpec& material : materials)
    least = std::min(least, material.label.value_or(HUGE_VAL));
  if (!has_background && (label_range.low < least || least <= 0)) labels -= at_lowest_label;
}

}  // namespace voxfit
