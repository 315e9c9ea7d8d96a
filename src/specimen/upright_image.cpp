#include "src/specimen/upright_image.hpp"

#include <algorithm>

#include "src/read/images/pixels.hpp"

namespace voxfit {
namespace {

constexpr Index portion_voxels = Index{1} << 23;

Image::Voxels read_upright(const ImageSource& source, const Eigen::Affine3d& to_file,
                           const VoxelBox& box) {
  const auto in_file = [&](const Triple<long>& voxel) -> Eigen::Array<long, 3, 1> {
    return (to_file * Eigen::Vector<long, 3>(voxel.data()).cast<double>().eval()).cast<long>();
  };
  const auto first = in_file(box.first);
  const auto last = in_file({box.end(0) - 1, box.end(1) - 1, box.end(2) - 1});
  VoxelBox stored;
  for (Index axis = 0; axis < 3; ++axis) {
    stored.first[axis] = std::min(first(axis), last(axis));
    stored.size[axis] = std::abs(last(axis) - first(axis)) + 1;
  }
  Image::Voxels voxels = source.read(stored);
  if (to_file.linear().isIdentity()) return voxels;

  const Eigen::RowVector<Index, 3> lengths(1, stored.size[0], stored.size[0] * stored.size[1]);
  const Eigen::RowVector<long, 3> strides = lengths.cast<long>() * to_file.linear().cast<long>();
  const auto start = static_cast<long>(stored.place_of(first(0), first(1), first(2)));
  return std::visit(
      [&]<class Pixel>(const std::vector<Pixel>& from) -> Image::Voxels {
        std::vector<Pixel> upright(from.size());
        for (Index r = 0; r < box.size[1] * box.size[2]; ++r) {
          long next = start + strides(1) * static_cast<long>(r % box.size[1]) +
                      strides(2) * static_cast<long>(r / box.size[1]);
          for (Index x = 0; x < box.size[0]; ++x, next += strides(0))
            upright[r * box.size[0] + x] = from[next];
        }
        return upright;
      },
      voxels);
}

}  // namespace

UprightImage::UprightImage(const UprightGrid& grid, const ImageSource& source,
                           const Eigen::Affine3d& to_file)
    : portions_(std::make_shared<Portions>(
          [source, to_file](const VoxelBox& box) { return read_upright(source, to_file, box); },
          source.header().type, VoxelBox{{}, grid.size}, grid.image)),
      size_(grid.size),
      image_(grid.image),
      spacing_(grid.spacing),
      frame_(grid.frame) {}

void UprightImage::look_for_integers() {
  integers_ = true;
  if (portions_->type() < PixelType::float32) return;
  const auto has_fraction = [](double value) { return value - std::floor(value) > 0; };
  for (const VoxelBox& portion : sampled_portions(1, 2)) {
    for_rows(portion, [&](const std::vector<double>& row) {
      integers_ = integers_ && std::ranges::none_of(row, has_fraction);
    });
  }
}

void UprightImage::read_row(Index y, Index z, std::span<double> row) const {
  const VoxelBox needed{{first_[0], first_[1] + static_cast<long>(y / split_),
                         first_[2] + static_cast<long>(z / split_)},
                        {row.size() / split_, 1, 1}};
  std::shared_ptr<const Portion> fetched;
  if (!at_hand_ || !at_hand_->box.contains(needed)) {
    const VoxelBox crop{{}, {size_[0] / split_, size_[1] / split_, size_[2] / split_}};
    fetched =
        portions_->holding(needed, crop.at_slice(needed.first[2], portion_depth(1)).clipped(crop));
  }
  const Portion& portion = fetched ? *fetched : *at_hand_;
  const Index start = portion.box.place_of(needed.first[0], needed.first[1], needed.first[2]);
  std::visit(
      [&](const auto& voxels) {
        for (Index x = 0; x < needed.size[0]; ++x) row[x] = static_cast<double>(voxels[start + x]);
      },
      portion.voxels);
  for (Index x = row.size(); split_ > 1 && x-- > 0;) row[x] = row[x / split_];
}

Index UprightImage::portion_depth(Index step) const {
  return std::max<Index>(portion_voxels / (size_[0] * size_[1] * step), 1) * step;
}

std::vector<VoxelBox> UprightImage::portions(const VoxelBox& slices, Index step) const {
  std::vector<VoxelBox> boxes;
  const Index depth = portion_depth(step);
  for (long z = slices.first[2]; z < slices.end(2); z += static_cast<long>(depth))
    boxes.push_back(slices.at_slice(z, depth).clipped(slices));
  return boxes;
}

std::vector<VoxelBox> UprightImage::sampled_portions(Index step, Index most) const {
  const std::vector<VoxelBox> all = portions(box(), step);
  std::vector<VoxelBox> sample(std::min(most, all.size()));
  for (Index k = 0; k < sample.size(); ++k)
    sample[k] = all[(2 * k + 1) * all.size() / (2 * sample.size())];
  return sample;
}

UprightImage UprightImage::at_hand(const VoxelBox& slices) const {
  const Index first = slices.first[2] / split_;
  const VoxelBox stored{
      {0, 0, static_cast<long>(first)},
      {size_[0] / split_, size_[1] / split_, (slices.end(2) - 1) / split_ + 1 - first}};
  UprightImage same = *this;
  same.at_hand_ = portions_->holding(stored, stored);
  return same;
}

UprightImage UprightImage::part(const VoxelBox& box) const {
  UprightImage other = *this;
  other.at_hand_ = portions_->holding(box, box);
  other.first_ = box.first;
  other.size_ = box.size;
  return other;
}

UprightImage UprightImage::split(Index n) const {
  UprightImage finer = *this;
  finer.split_ *= n;
  for (Index& count : finer.size_) count *= n;
  for (double& edge : finer.spacing_) edge /= static_cast<double>(n);
  return finer;
}

UprightImage UprightImage::with_voxels(
    const std::function<void(const VoxelBox&, Image::Voxels&)>& fill) const {
  UprightImage other = *this;
  const auto read = [fill, type = portions_->type()](const VoxelBox& wanted) {
    Image::Voxels voxels = images::zeros(type, wanted.count());
    fill(wanted, voxels);
    return voxels;
  };
  other.portions_ = std::make_shared<Portions>(read, portions_->type(), box(), box());
  other.at_hand_.reset();
  other.split_ = 1;
  other.image_ = box();
  return other;
}

Digest UprightImage::digest(const VoxelBox& slices) const {
  std::vector<Digest> pieces;
  for (const VoxelBox& portion : portions(slices)) {
    for (long z = portion.first[2]; z < portion.end(2); ++z) {
      if (!portions_->digest(z)) portions_->holding(portion, portion);
      pieces.push_back(portions_->digest(z).value());
    }
  }
  return joined(pieces);
}

}  // namespace voxfit
