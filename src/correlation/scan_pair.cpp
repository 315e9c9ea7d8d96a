#include "src/correlation/scan_pair.hpp"

#include "kernels/launch/launch.hpp"
#include "kernels/runtime/threads.hpp"

namespace voxfit {
namespace {

kernels::Float4 four_of(const Eigen::Vector3d& vector) {
  const Eigen::Vector3f single = vector.cast<float>();
  return kernels::Float4{{single.x(), single.y(), single.z(), 0}};
}

Eigen::Vector3d vector_of(const kernels::Float4& four) { return {four[0], four[1], four[2]}; }

Eigen::Affine3d indices_to_mm(const UprightImage& image) {
  return Eigen::Scaling(to_vector(image.spacing())) * Eigen::Translation3d(0.5, 0.5, 0.5);
}

/// `box` lies within the image.
std::vector<float> read_means(const UprightImage& image, const VoxelBox& box, long bin) {
  constexpr Index voxels_at_once = Index{1} << 23;
  const Index n = bin;
  const Index depth = std::max<Index>(voxels_at_once / (box.size[0] * box.size[1] * n * n * n), 1);
  std::vector<float> means(box.count());
  for (Index first = 0; first < box.size[2]; first += depth) {
    const Index slices = std::min(depth, box.size[2] - first);
    const UprightImage part = image.part(
        {{box.first[0] * bin, box.first[1] * bin, (box.first[2] + static_cast<long>(first)) * bin},
         {box.size[0] * n, box.size[1] * n, slices * n}});
    kernels::in_parallel(slices * box.size[1], [&](Index r) {
      std::vector<double> row(box.size[0] * n);
      float* own = &means[(first * box.size[1] + r) * box.size[0]];
      const double share = 1 / static_cast<double>(n * n * n);
      for (Index k = 0; k < n * n; ++k) {
        part.read_row(r % box.size[1] * n + k % n, r / box.size[1] * n + k / n, row);
        for (Index x = 0, i = 0; x < box.size[0]; ++x) {
          for (; i < (x + 1) * n; ++i)
            own[x] += std::abs(row[i]) < 1e15 ? static_cast<float>(share * row[i]) : 0;
        }
      }
    });
  }
  return means;
}

}  // namespace

Eigen::AlignedBox3d indices_of(const VoxelBox& box) {
  return {first_of(box),
          Eigen::Vector<long, 3>(box.end(0) - 1, box.end(1) - 1, box.end(2) - 1).cast<double>()};
}

VoxelBox voxels_around(const Eigen::AlignedBox3d& indices) {
  VoxelBox box;
  for (Index axis = 0; axis < 3 && !indices.isEmpty(); ++axis) {
    box.first[axis] = std::lround(std::floor(indices.min()(axis)));
    box.size[axis] = std::lround(std::ceil(indices.max()(axis))) + 1 - box.first[axis];
  }
  return box;
}

VoxelBox binned(const VoxelBox& box, long bin) {
  VoxelBox bins;
  for (Index axis = 0; axis < 3; ++axis) {
    // An image starts at its crop or before it.
    bins.first[axis] = box.first[axis] / bin;
    bins.size[axis] = box.end(axis) / bin - bins.first[axis];
  }
  return bins;
}

std::vector<float> read_binned(const UprightImage& image, const VoxelBox& box, long bin) {
  const VoxelBox held = box.clipped(binned(image.image_box(), bin));
  std::vector<float> greys(box.count());
  if (held.count() == 0) return greys;
  const std::vector<float> means = read_means(image, held, bin);
  const auto nearest = [&](Index i, Index axis) {
    return std::clamp(box.first[axis] + static_cast<long>(i), held.first[axis], held.end(axis) - 1);
  };
  kernels::in_parallel(box.size[1] * box.size[2], [&](Index r) {
    const float* from = &means[held.place_of(held.first[0], nearest(r % box.size[1], 1),
                                             nearest(r / box.size[1], 2))];
    for (Index x = 0; x < box.size[0]; ++x)
      greys[r * box.size[0] + x] = from[nearest(x, 0) - held.first[0]];
  });
  return greys;
}

Brick::Brick(kernels::Device& device, const UprightImage& image, const VoxelBox& bins, long bin)
    : box(bins),
      inside(binned(image.image_box(), bin)),
      greys(device, read_binned(image, bins, bin)) {}

kernels::SplineBox Brick::spline() const {
  return {greys.data(),
          {static_cast<int>(box.size[0]), static_cast<int>(box.size[1]),
           static_cast<int>(box.size[2])}};
}

kernels::Bounds Brick::bounds() const {
  const Eigen::AlignedBox3d own = indices_of(box.clipped(inside).within(box));
  return {four_of(own.min().array() + 1), four_of(own.max().array() - 1)};
}

kernels::Warp Brick::warp_of(const Eigen::Affine3d& map) const {
  return {
      four_of(map.translation() - first_of(box)),
      {four_of(map.linear().col(0)), four_of(map.linear().col(1)), four_of(map.linear().col(2))}};
}

Eigen::Affine3d Brick::map_of(const kernels::Warp& warp) const {
  Eigen::Affine3d map(Eigen::Translation3d(vector_of(warp.centre) + first_of(box)));
  for (Index axis = 0; axis < 3; ++axis) map.linear().col(axis) = vector_of(warp.steps[axis]);
  return map;
}

kernels::Buffer<kernels::Float4> ScanPair::texture(const VoxelBox& bins, long bin,
                                                   const std::vector<fem::Id>& elements) const {
  const Brick brick(*device, *reference, bins.padded(kernels::Differentiate::margin), bin);
  const kernels::Buffer<fem::Id> mask(*device, elements);
  kernels::Buffer<kernels::Float4> result(*device, bins.count());
  for_each(*device, bins.size[1] * bins.size[2],
           kernels::Differentiate{brick.spline(), mask.data(), result.data()});
  return result;
}

std::optional<Brick> ScanPair::deformed_around(const Eigen::AlignedBox3d& bins, long bin) const {
  // Room for a start that is wrong, and for the spline.
  constexpr long margin = 8;
  const VoxelBox held =
      voxels_around(bins).padded(margin).clipped(binned(deformed->image_box(), bin));
  if (held.count() == 0) return std::nullopt;
  return Brick(*device, *deformed, held.padded(2), bin);
}

VoxelBox ScanPair::solid_bins(long bin) const {
  const VoxelBox image = binned(reference->image_box(), bin);
  if (std::ranges::min(image.size) < 3) return {};
  return voxels_around(solid->box().transformed(unbinning(bin).inverse()))
      .padded(2)
      .clipped(image.padded(-1));
}

Eigen::Affine3d ScanPair::reference_to_mm() const { return indices_to_mm(*reference); }

Eigen::Affine3d ScanPair::deformed_to_mm() const {
  const auto to_physical = [](const Frame& frame) -> Eigen::Affine3d {
    return Eigen::Translation3d(frame.corner) * frame.axes;
  };
  return to_physical(reference->frame()).inverse() * to_physical(deformed->frame()) *
         indices_to_mm(*deformed);
}

}  // namespace voxfit
