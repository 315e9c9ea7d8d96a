#include "src/write/report/levels.hpp"

#include <cmath>

namespace voxfit::report {
namespace {

using fem::Index;

/// A prime, so that the sample falls in step with few grids.
constexpr Index most_sampled = 8191;

std::vector<float> finite_sample(std::span<const float> values, const fem::Communicator& comm) {
  const Index step = 1 + comm.count(values.size()) / most_sampled;
  std::vector<float> sample;
  for (Index i = (step - comm.count_before(values.size()) % step) % step; i < values.size();
       i += step) {
    if (std::isfinite(values[i])) sample.push_back(values[i]);
  }
  return sample;
}

/// Empty where none is finite.
std::vector<float> finite_extremes(std::span<const float> values) {
  float low = HUGE_VALF;
  float high = -HUGE_VALF;
  for (const float value : values) {
    if (!std::isfinite(value)) continue;
    low = std::min(low, value);
    high = std::max(high, value);
  }
  return low <= high ? std::vector{low, high} : std::vector<float>{};
}

}  // namespace

Levels levels_of(std::span<const float> values, double clipped, const fem::Communicator& comm) {
  std::vector<float> sample =
      comm.gather(clipped > 0 ? finite_sample(values, comm) : finite_extremes(values));
  const auto quantile = [&](double share) {
    if (sample.empty()) return 0.0F;
    const auto nth = sample.begin() + std::lround(share * static_cast<double>(sample.size() - 1));
    std::ranges::nth_element(sample, nth);
    return *nth;
  };
  const float low = quantile(clipped);
  const float high = quantile(1 - clipped);
  std::vector<std::uint8_t> bytes(values.size());
  std::ranges::transform(values, bytes.begin(), [low, high](float value) {
    const float level = 255 * (value - low) / (high - low) + 0.5F;
    return static_cast<std::uint8_t>(std::min(std::max(0.0F, level), 255.0F));
  });
  return {low, high, comm.gather(std::move(bytes))};
}

}  // namespace voxfit::report
