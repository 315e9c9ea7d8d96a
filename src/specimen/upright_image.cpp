#include "src/specimen/upright_image.hpp"

#include <algorithm>

#include "src/base/errors.hpp"

namespace voxfit {
namespace {

Eigen::Matrix3d directions_of(const Image& image, const Path& file) {
  Eigen::Matrix3d directions;
  for (Index axis = 0; axis < 3; ++axis)
    directions.col(axis) = to_vector(image.axes[axis]).normalized();
  if (!((directions.transpose() * directions - Eigen::Matrix3d::Identity()).norm() < 1e-3)) {
    throw InputError("{}: its axes are not at right angles, so its voxels are not boxes",
                     file.string());
  }
  // Headers round their directions. Newton's iteration leads to the nearest rotation.
  for (int step = 0; step < 3; ++step) {
    directions = (1.5 * directions - 0.5 * directions * directions.transpose() * directions).eval();
  }
  return directions;
}

/// For each of x, y and z, the index of the file that runs most nearly along it.
Triple<Index> nearest_indices(const Eigen::Matrix3d& directions) {
  Triple<Index> order{0, 1, 2};
  Triple<Index> best = order;
  const auto alignment = [&](const Triple<Index>& o) {
    return std::abs(directions(0, o[0])) + std::abs(directions(1, o[1])) +
           std::abs(directions(2, o[2]));
  };
  while (std::next_permutation(order.begin(), order.end())) {
    if (alignment(order) > alignment(best)) best = order;
  }
  return best;
}

/// `what` names the labels or the mask in a message.
void require_same_grid(const Image& labels, const std::string& file, const char* what,
                       const Image& scan, const ImageSpec& spec) {
  if (labels.size != scan.size) {
    throw InputError("{}: has [{}] voxels and the scan [{}]; {} must be on the scan's grid", file,
                     fmt::join(labels.size, ", "), fmt::join(scan.size, ", "), what);
  }
  const auto differ = [](const Point& a, const Point& b, double tolerance) {
    return (to_vector(a) - to_vector(b)).norm() > tolerance;
  };
  const char* difference = nullptr;
  if (scan.spacing && labels.spacing) {
    const double voxel = to_vector(*scan.spacing).minCoeff();
    if (!spec.spacing && differ(*scan.spacing, *labels.spacing, 1e-3 * voxel))
      difference = "spacing";
    // The case's origin makes up for one that a program has lost, and not for another one.
    const bool lost = spec.origin && (scan.origin == Point{} || labels.origin == Point{});
    if (!lost && differ(scan.origin, labels.origin, 0.1 * voxel)) difference = "origin";
  }
  for (Index axis = 0; axis < 3; ++axis) {
    if (differ(scan.axes[axis], labels.axes[axis], 1e-3)) difference = "orientation";
  }
  if (difference != nullptr) {
    throw InputError("{}: its {} is not the scan's; {} must be on the scan's grid", file,
                     difference, what);
  }
}

}  // namespace

UprightImage::UprightImage(const Image& image, const ImageSpec& spec) : image_(&image) {
  if (!spec.spacing && !image.spacing) {
    throw InputError("{}: {} gives no voxel size: add spacing = [x, y, z] in mm", spec.where,
                     spec.file.string());
  }
  const Point spacing = spec.spacing ? *spec.spacing : *image.spacing;
  const Crop crop = spec.crop.value_or(Crop{{}, image.size});
  const Eigen::Matrix3d directions = directions_of(image, spec.file);
  frame_.voxel_steps = directions * to_vector(spacing).asDiagonal();
  frame_.corner = frame_.first_voxel = to_vector(spec.origin.value_or(image.origin));
  if (!(frame_.corner.array().abs() < std::max(1e6, 1e9 * to_vector(spacing).minCoeff())).all())
    throw InputError("{}: its origin is not a number, or too far away to tell voxels apart",
                     spec.file.string());

  const Eigen::Matrix3d stated =
      directions * to_vector(image.spacing.value_or(Point{1, 1, 1})).asDiagonal();
  frame_.coarsening = static_cast<double>(spec.coarsen) / static_cast<double>(spec.refine);
  frame_.correction = Eigen::Translation3d(frame_.first_voxel) *
                      Eigen::Affine3d(frame_.voxel_steps * stated.inverse()) *
                      Eigen::Translation3d(-to_vector(image.origin));

  const Triple<Index> file_strides{1, image.size[0], image.size[0] * image.size[1]};
  const Triple<Index> indices = nearest_indices(directions);
  for (Index axis = 0; axis < 3; ++axis) {
    const Index index = indices[axis];
    if (crop.start[index] + crop.size[index] > image.size[index]) {
      throw InputError("{}: the crop ends at [{}, {}, {}], outside the image's [{}] voxels",
                       spec.where, crop.start[0] + crop.size[0], crop.start[1] + crop.size[1],
                       crop.start[2] + crop.size[2], fmt::join(image.size, ", "));
    }
    if (spacing[index] < 1e-9 || spacing[index] > 1e6) {
      throw InputError("{}: a spacing of {} mm is outside 1e-9 to 1e6", spec.where, spacing[index]);
    }
    const bool flipped = directions(axis, index) < 0;
    const int sign = flipped ? -1 : 1;
    const Index start = crop.start[index] + (flipped ? crop.size[index] - 1 : 0);
    size_[axis] = crop.size[index];
    spacing_[axis] = spacing[index];
    strides_[axis] = sign * static_cast<std::ptrdiff_t>(file_strides[index]);
    first_ += static_cast<std::ptrdiff_t>(start * file_strides[index]);
    const auto before = static_cast<double>(flipped ? image.size[index] - 1 - start : start);
    frame_.image_box.min()(axis) = -before * spacing[index];
    frame_.image_box.max()(axis) =
        (static_cast<double>(image.size[index]) - before) * spacing[index];
    frame_.crop_box.min()(axis) = 0;
    frame_.crop_box.max()(axis) = static_cast<double>(crop.size[index]) * spacing[index];
    frame_.axes.col(axis) = sign * directions.col(index);
    frame_.corner += (static_cast<double>(start) - 0.5 * sign) * frame_.voxel_steps.col(index);
  }
}

bool UprightImage::has_integers() const {
  return std::visit(
      []<class Pixel>(const std::vector<Pixel>&) { return std::is_integral_v<Pixel>; },
      image_->voxels);
}

void UprightImage::read_row(Index y, Index z, std::span<double> row) const {
  const std::ptrdiff_t start = first_ + static_cast<std::ptrdiff_t>(y / split_) * strides_[1] +
                               static_cast<std::ptrdiff_t>(z / split_) * strides_[2];
  const auto count = static_cast<std::ptrdiff_t>(row.size() / split_);
  std::visit(
      [&](const auto& voxels) {
        for (std::ptrdiff_t x = 0; x < count; ++x) {
          row[x] = static_cast<double>(voxels[start + x * strides_[0]]);
        }
      },
      image_->voxels);
  for (Index x = row.size(); split_ > 1 && x-- > 0;) row[x] = row[x / split_];
}

UprightImage UprightImage::part(const Triple<long>& first, const Triple<Index>& size) const {
  UprightImage box = *this;
  for (Index axis = 0; axis < 3; ++axis) box.first_ += first[axis] * strides_[axis];
  box.size_ = size;
  return box;
}

UprightImage UprightImage::split(Index n) const {
  UprightImage finer = *this;
  finer.split_ *= n;
  for (Index& count : finer.size_) count *= n;
  for (double& edge : finer.spacing_) edge /= static_cast<double>(n);
  return finer;
}

Image::Voxels UprightImage::blank_voxels() const {
  return std::visit(
      [&]<class Pixel>(const std::vector<Pixel>&) -> Image::Voxels {
        return std::vector<Pixel>(size_[0] * size_[1] * size_[2]);
      },
      image_->voxels);
}

UprightImage UprightImage::with_voxels(Image::Voxels voxels) const {
  UprightImage other = *this;
  other.own_image_ =
      std::make_shared<const Image>(Image{.size = size_, .voxels = std::move(voxels)});
  other.image_ = other.own_image_.get();
  other.split_ = 1;
  other.first_ = 0;
  other.strides_ = {1, static_cast<std::ptrdiff_t>(size_[0]),
                    static_cast<std::ptrdiff_t>(size_[0] * size_[1])};
  return other;
}

std::optional<UprightImage> UprightImage::beyond(fem::Side side) const {
  const auto [axis, upper] = side;
  const auto end_of = [&](const Eigen::AlignedBox3d& box) {
    return (upper ? box.max() : box.min())(side.axis);
  };
  if (std::abs(end_of(frame_.image_box) - end_of(frame_.crop_box)) < spacing_[axis] / 2)
    return std::nullopt;
  UprightImage layer = *this;
  layer.first_ += (upper ? static_cast<std::ptrdiff_t>(size_[axis]) : -1) * strides_[axis];
  layer.size_[axis] = 1;
  return layer;
}

Scan upright_scan(const Image& scan, const std::optional<Image>& labels, const ImageSpec& spec,
                  const std::optional<Image>& mask) {
  const UprightImage greys(scan, spec);
  ImageSpec like_scan = spec;
  like_scan.spacing = spec.spacing ? spec.spacing : scan.spacing;
  const auto alike = [&](const Image& image, const Path& file, const char* what) {
    require_same_grid(image, file.string(), what, scan, spec);
    return UprightImage(image, like_scan);
  };
  Scan upright{greys, labels ? alike(*labels, spec.labels.value(), "labels") : greys};
  if (mask) upright.mask = alike(*mask, spec.mask.value(), "a mask");
  return upright;
}

}  // namespace voxfit
