#include "src/simulation/smooth_noise.hpp"

#include "kernels/runtime/threads.hpp"
#include "src/base/checksum.hpp"
#include "src/experiment/probes.hpp"

namespace voxfit {
namespace {

/// A Gaussian whose squares sum to 1, so that it keeps the variance of white noise.
std::vector<float> noise_filter(double sigma) {
  if (sigma == 0) return {1};
  const double reach = std::ceil(3 * sigma);
  const Eigen::VectorXd weights =
      (-(Eigen::ArrayXd::LinSpaced(2 * std::lround(reach) + 1, -reach, reach) / sigma).square() / 2)
          .exp()
          .matrix()
          .normalized();
  return {weights.begin(), weights.end()};
}

/// Keeps only the cells that have the whole filter inside, so `size` shrinks along the axis.
std::vector<float> filter_inside(const std::vector<float>& values, Image::Size& size, Index axis,
                                 const std::vector<float>& filter) {
  const Image::Size before = size;
  const Index stride = Triple<Index>{1, size[0], size[0] * size[1]}[axis];
  size[axis] -= filter.size() - 1;
  std::vector<float> filtered(size[0] * size[1] * size[2]);
  kernels::in_parallel(size[1] * size[2], [&](Index row) {
    const float* from = &values[(row / size[1] * before[1] + row % size[1]) * before[0]];
    float* to = &filtered[row * size[0]];
    for (Index k = 0; k < filter.size(); ++k) {
      for (Index x = 0; x < size[0]; ++x) to[x] += filter[k] * from[x + k * stride];
    }
  });
  return filtered;
}

}  // namespace

std::uint64_t seed_for(std::string_view use, std::uint64_t seed) {
  return (std::uint64_t{checksum(use, seed)} << 32) ^ seed;
}

std::vector<float> smooth_noise(const Image::Size& size, double sigma, std::uint64_t seed) {
  const std::vector<float> filter = noise_filter(sigma);
  Image::Size padded = size;
  for (Index& length : padded) length += filter.size() - 1;
  std::vector<float> values(padded[0] * padded[1] * padded[2]);
  Noise white(1, seed);
  for (float& value : values) value = static_cast<float>(white.draw());
  for (Index axis = 0; axis < 3 && sigma > 0; ++axis)
    values = filter_inside(values, padded, axis, filter);
  return values;
}

}  // namespace voxfit
