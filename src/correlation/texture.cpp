#include "src/correlation/texture.hpp"

#include "kernels/runtime/threads.hpp"
#include "src/correlation/scan_pair.hpp"

namespace voxfit {
namespace {

constexpr long sample_edge = 64;
/// Far voxels differ by at least this many times the mean square of neighbours. Noise that is
/// independent gives 1.
constexpr double least_texture_ratio = 1.1;
/// A texture ends where it has this share of its rise behind it.
constexpr double risen_share = 0.7;

}  // namespace

/// By the variogram, on which noise and cupping have the least effect.
std::optional<double> texture_length(const UprightImage& image,
                                     const Eigen::AlignedBox3d& indices) {
  const VoxelBox box = voxels_around(Eigen::AlignedBox3d(indices.center()))
                           .padded(sample_edge / 2)
                           .clipped(voxels_around(indices))
                           .clipped(image.image_box());
  const std::vector<float> greys = read_binned(image, box, 1);
  const Index lags = std::ranges::min(box.size) / 3;
  if (lags < 2) return std::nullopt;
  std::vector<double> variogram(lags);
  const Triple<Index> strides{1, box.size[0], box.size[0] * box.size[1]};
  kernels::in_parallel(lags, [&](Index k) {
    double sum = 0;
    for (Index z = 0; z + lags < box.size[2]; z += 2) {
      for (Index y = 0; y + lags < box.size[1]; y += 2) {
        const float* own = &greys[z * strides[2] + y * strides[1]];
        for (Index x = 0; x + lags < box.size[0]; ++x) {
          for (const Index stride : strides) {
            const double difference = own[x + (k + 1) * stride] - own[x];
            sum += difference * difference;
          }
        }
      }
    }
    variogram[k] = sum;
  });
  const double sill = std::ranges::max(variogram);
  if (!(sill > least_texture_ratio * variogram[0])) return std::nullopt;
  const double level = variogram[0] + risen_share * (sill - variogram[0]);
  const Index above =
      std::ranges::find_if(variogram, [&](double own) { return own >= level; }) - variogram.begin();
  return static_cast<double>(above) +
         (level - variogram[above - 1]) / (variogram[above] - variogram[above - 1]);
}

}  // namespace voxfit
