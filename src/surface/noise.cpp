#include "src/surface/noise.hpp"

#include <boost/random/mersenne_twister.hpp>
#include <boost/random/normal_distribution.hpp>
#include <cmath>

#include "src/surface/filter.hpp"

namespace voxfit::surface {
namespace {

/// Voxels this far apart are taken to have independent noise.
constexpr Index far_lag = 3;
/// The coarsest grain, in voxels, for which that nearly holds.
constexpr double coarsest_grain = 1.2;

/// The covariance, at this lag, of white noise that a Gaussian has smoothed along one axis.
double covariance_of_grain(double grain, Index lag) {
  const std::vector<double> weights = gaussian_weights(grain);
  double sum = 0;
  for (Index k = lag; k < weights.size(); ++k) sum += weights[k] * weights[k - lag];
  return sum;
}

double grain_for(double correlation) {
  double fine = 0;
  double coarse = coarsest_grain;
  for (int step = 0; step < 16; ++step) {
    const double grain = (fine + coarse) / 2;
    (covariance_of_grain(grain, 1) > correlation * covariance_of_grain(grain, 0) ? coarse : fine) =
        grain;
  }
  return fine;
}

}  // namespace

Noise measure_noise(const Volume& residuals, const Volume& model, const Volume& counted) {
  // The surface was fitted to the noise of the voxels that it crosses, so these count for little.
  const Eigen::ArrayXf weights =
      counted.values * (2 * model.values - 1).square().square().square().square().square();
  const Index count = weights.size();
  const auto variogram = [&](Index offset) {
    const Eigen::ArrayXf both = weights.head(count - offset) * weights.tail(count - offset);
    const float squares =
        (both *
         (residuals.values.head(count - offset) - residuals.values.tail(count - offset)).square())
            .sum();
    return squares / (2 * both.sum() + 1e-30);
  };
  const Size& size = residuals.size;
  const Size strides{1, size[0], size[0] * size[1]};
  double variance = 0;
  double axes = 0;
  for (Index axis = 0; axis < 3; ++axis) {
    if (size[axis] <= 2 * far_lag) continue;
    variance += variogram(far_lag * strides[axis]);
    ++axes;
  }
  if (!(variance > 0)) return {};
  variance /= axes;
  Noise noise{std::sqrt(variance)};
  for (Index axis = 0; axis < 3; ++axis) {
    if (size[axis] > 2 * far_lag)
      noise.grain[axis] = grain_for(1 - variogram(strides[axis]) / variance);
  }
  return noise;
}

Volume white_noise(const Size& size, unsigned seed) {
  boost::random::mt19937 engine(seed);
  boost::random::normal_distribution<float> normal;
  Volume white{size, Eigen::ArrayXf(count_of(size))};
  for (float& value : white.values) value = normal(engine);
  return white;
}

Volume coloured(const Volume& white, const Noise& noise) {
  double variance = 1;
  for (const double grain : noise.grain) variance *= covariance_of_grain(grain, 0);
  Volume volume = filtered(white, smoothing(white.size, noise.grain));
  volume.values *= static_cast<float>(noise.sigma / std::sqrt(variance));
  return volume;
}

}  // namespace voxfit::surface
