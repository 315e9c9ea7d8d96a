#include "src/specimen/upright_grid.hpp"

#include <algorithm>

#include "src/base/errors.hpp"

namespace voxfit {
namespace {

/// In voxels. Headers round their origins.
constexpr double most_lattice_shift = 0.1;
constexpr double most_lattice_strain = 1e-3;

Eigen::Matrix3d directions_of(const ImageHeader& image, const Path& file) {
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

bool differ(const Point& a, const Point& b, double tolerance) {
  return (to_vector(a) - to_vector(b)).norm() > tolerance;
}

bool counts_down(const ImageHeader& scan, const ImageSpec& spec) {
  return spec.slice_order != SliceOrder::positions && scan.files_reversed.value_or(false);
}

/// For an image that does not say where it lies, or beside a scan that does not. It is of the whole
/// scan or of the crop.
Eigen::Affine3d by_index(const ImageHeader& other, const Path& file, const ImageHeader& scan,
                         const ImageSpec& spec) {
  const Crop covered = other.size != scan.size && spec.crop ? *spec.crop : Crop{{}, scan.size};
  if (other.size != covered.size) {
    throw InputError(
        "{}: has [{}] voxels and the scan [{}], and their headers do not say how they lie to each "
        "other; it must be on the scan's grid, or on the crop's",
        file.string(), fmt::join(other.size, ", "), fmt::join(scan.size, ", "));
  }
  if (!spec.spacing && other.spacing && other.spacing_doubt.empty() &&
      differ(scan.spacing.value(), *other.spacing,
             most_lattice_strain * std::ranges::min(*other.spacing)))
    throw InputError("{}: its spacing is not the scan's; it must be on the scan's grid",
                     file.string());
  Eigen::Affine3d map = Eigen::Affine3d::Identity();
  for (Index axis = 0; axis < 3; ++axis)
    map.translation()(axis) = -static_cast<double>(covered.start[axis]);
  if (counts_down(scan, spec) != counts_down(other, spec)) {
    map.matrix().row(2) *= -1;
    map.translation().z() += static_cast<double>(other.size[2] - 1);
  }
  return map;
}

/// Whether the two are of one size and orientation, and differ only in what the case corrects.
bool are_twins(const ImageHeader& other, const ImageHeader& scan, const ImageSpec& spec) {
  for (Index axis = 0; axis < 3; ++axis) {
    if (differ(scan.axes[axis], other.axes[axis], most_lattice_strain)) return false;
  }
  if (other.size != scan.size) return false;
  if (!scan.spacing || !other.spacing) return true;
  const double voxel = std::ranges::min(*scan.spacing);
  // The case's origin makes up for one that a program has lost, and not for another one.
  const bool lost = spec.origin && (scan.origin == Point{} || other.origin == Point{});
  return (spec.spacing || !differ(*scan.spacing, *other.spacing, most_lattice_strain * voxel)) &&
         (lost || !differ(scan.origin, other.origin, most_lattice_shift * voxel));
}

Eigen::Affine3d to_space(const ImageHeader& image, const Path& file, const ImageSpec& spec) {
  const Point spacing = image.spacing ? *image.spacing : spec.spacing.value_or(Point{1, 1, 1});
  return Eigen::Translation3d(to_vector(image.origin)) *
         Eigen::Affine3d(directions_of(image, file) * to_vector(spacing).asDiagonal());
}

Eigen::Affine3d by_position(const ImageHeader& other, const Path& file, const ImageHeader& scan,
                            const ImageSpec& spec) {
  const Eigen::Affine3d map =
      to_space(other, file, spec).inverse() * to_space(scan, spec.file, spec);
  Eigen::Affine3d whole(Eigen::Matrix4d(map.matrix().array().round()));
  const auto refuse = [&](const char* difference, const char* advice) {
    return InputError("{}: its {} is not the scan's; it must be on the scan's grid{}",
                      file.string(), difference, advice);
  };
  const char* resample = ", so resample it to that by its nearest voxels";
  if (!((map.linear().colwise().norm().array() - 1).matrix().norm() <= most_lattice_strain))
    throw refuse("spacing", resample);
  if ((map.linear() - whole.linear()).colwise().norm().maxCoeff() > 2 * most_lattice_strain)
    throw refuse("orientation", resample);
  // A program that drops the origin leaves an image of the same size at zero.
  if (other.size == scan.size && whole.linear().isIdentity() &&
      (scan.origin == Point{} || other.origin == Point{}))
    throw refuse("origin", ". If one of them has lost its origin, give 'origin' in [image]");
  if (!((map.translation() - whole.translation()).norm() <= most_lattice_shift))
    throw refuse("origin", resample);
  const auto box_of = [](const ImageHeader& image) {
    using Indices = Eigen::Vector<Index, 3>;
    return Eigen::AlignedBox3d(Eigen::Vector3d::Zero(),
                               Indices(image.size.data()).cast<double>().array() - 1);
  };
  const Eigen::AlignedBox3d shared = box_of(scan).transformed(whole).intersection(box_of(other));
  const auto voxels = [](const Eigen::AlignedBox3d& box) {
    return (box.sizes().array() + 1).max(0).prod();
  };
  if (2 * voxels(shared) < std::min(voxels(box_of(scan)), voxels(box_of(other))))
    throw refuse(whole.linear().isIdentity() ? "origin" : "orientation",
                 ", and most of it lies beside the scan");
  return whole;
}

}  // namespace

UprightGrid upright_grid(const ImageHeader& image, const ImageSpec& spec) {
  UprightGrid grid;
  Frame& frame = grid.frame;
  if (!spec.spacing && !image.spacing) {
    throw InputError("{}: {} gives no voxel size: add spacing = [x, y, z] in mm", spec.where,
                     spec.file.string());
  }
  const Point spacing = spec.spacing ? *spec.spacing : *image.spacing;
  const Crop crop = spec.crop.value_or(Crop{{}, image.size});
  const Eigen::Matrix3d directions = directions_of(image, spec.file);
  frame.voxel_steps = directions * to_vector(spacing).asDiagonal();
  frame.corner = frame.first_voxel = to_vector(spec.origin.value_or(image.origin));
  if (!(frame.corner.array().abs() < std::max(1e6, 1e9 * to_vector(spacing).minCoeff())).all())
    throw InputError("{}: its origin is not a number, or too far away to tell voxels apart",
                     spec.file.string());

  const Eigen::Matrix3d stated =
      directions * to_vector(image.spacing.value_or(Point{1, 1, 1})).asDiagonal();
  frame.coarsening = static_cast<double>(spec.coarsen) / static_cast<double>(spec.refine);
  frame.correction = Eigen::Translation3d(frame.first_voxel) *
                     Eigen::Affine3d(frame.voxel_steps * stated.inverse()) *
                     Eigen::Translation3d(-to_vector(image.origin));

  frame.file_size = image.size;
  frame.counts_down = counts_down(image, spec);
  frame.first_number = image.first_number;

  grid.to_file.linear().setZero();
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
    grid.size[axis] = crop.size[index];
    grid.spacing[axis] = spacing[index];
    grid.to_file.linear()(index, axis) = sign;
    grid.to_file.translation()(index) = static_cast<double>(start);
    const auto before = static_cast<double>(flipped ? image.size[index] - 1 - start : start);
    grid.image.first[axis] = -std::lround(before);
    grid.image.size[axis] = image.size[index];
    frame.image_box.min()(axis) = -before * spacing[index];
    frame.image_box.max()(axis) =
        (static_cast<double>(image.size[index]) - before) * spacing[index];
    frame.crop_box.min()(axis) = 0;
    frame.crop_box.max()(axis) = static_cast<double>(crop.size[index]) * spacing[index];
    frame.axes.col(axis) = sign * directions.col(index);
    frame.corner += (static_cast<double>(start) - 0.5 * sign) * frame.voxel_steps.col(index);
  }
  return grid;
}

Eigen::Affine3d indices_in(const ImageHeader& other, const Path& file, const ImageHeader& scan,
                           const ImageSpec& spec) {
  // A program that knows no origin puts a cropped image at zero too.
  const bool unplaced = scan.origin == Point{} && other.origin == Point{} &&
                        scan.axes == other.axes && scan.size != other.size;
  if (!scan.placed || !other.placed || unplaced) return by_index(other, file, scan, spec);
  return are_twins(other, scan, spec) ? Eigen::Affine3d::Identity()
                                      : by_position(other, file, scan, spec);
}

}  // namespace voxfit
