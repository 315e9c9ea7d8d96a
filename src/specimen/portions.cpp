#include "src/specimen/portions.hpp"

#include "src/read/images/pixels.hpp"

namespace voxfit {
namespace {

/// A crop of up to this size is read at once, and a larger one in pieces of it.
constexpr std::size_t most_portion_bytes = std::size_t{40} << 20;
constexpr std::size_t most_kept_bytes = 2 * most_portion_bytes;

}  // namespace

std::shared_ptr<const Portion> Portions::holding(const VoxelBox& needed, const VoxelBox& wanted) {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(kept_, [&](const auto& own) { return own->box.contains(needed); });
  if (found != kept_.end()) {
    std::rotate(kept_.begin(), found, found + 1);
    return kept_.front();
  }
  const VoxelBox box = widened(wanted);
  std::erase_if(kept_, [&](const auto& own) { return box.contains(own->box); });
  std::size_t voxels = box.count();
  for (const auto& own : kept_) voxels += own->box.count();
  for (; !kept_.empty() && voxels * images::bytes_of(type_) > most_kept_bytes; kept_.pop_back())
    voxels -= kept_.back()->box.count();
  take_digests(*kept_.emplace_front(std::make_shared<const Portion>(box, read_(box))));
  return kept_.front();
}

/// To the whole crop, or to its slices, or else to its rows. Formats decode those whole anyway.
VoxelBox Portions::widened(const VoxelBox& box) const {
  // One layer beyond the crop tells whether the crop cuts the specimen.
  long margin = 1;
  for (std::size_t axis = 0; axis < 3; ++axis)
    margin = std::max({margin, -box.first[axis], box.end(axis) - crop_.end(axis)});
  const auto each = static_cast<std::size_t>(margin);
  const VoxelBox whole = crop_.grown({each, each, each}, image_);
  const std::size_t most = most_portion_bytes / images::bytes_of(type_);
  if (whole.count() <= most) return whole;
  VoxelBox wide = whole.at_slice(box.first[2], box.size[2]);
  if (wide.count() <= most || box.size[1] >= crop_.size[1]) return wide;
  wide.first[1] = box.first[1];
  wide.size[1] = std::max(box.size[1], most / wide.size[0] / wide.size[2]);
  return wide.clipped(whole);
}

void Portions::take_digests(const Portion& portion) {
  const auto bytes = std::as_bytes(images::bytes_of(portion.voxels));
  const std::size_t width = images::bytes_of(type_);
  const VoxelBox box = portion.box.clipped(crop_);
  for (long z = box.first[2]; z < box.end(2); ++z) {
    if (digests_[z] || !box.contains(crop_.at_slice(z))) continue;
    Checksum sum = 0;
    for (long y = 0; y < box.end(1); ++y)
      sum = extend_checksum(
          sum, bytes.subspan(width * portion.box.place_of(0, y, z), width * box.size[0]));
    digests_[z] = {sum, width * box.size[0] * box.size[1]};
  }
}

std::optional<Digest> Portions::digest(long z) {
  const std::scoped_lock lock(mutex_);
  return digests_[z];
}

}  // namespace voxfit
