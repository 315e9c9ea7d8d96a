// Random fields on a grid, and the seeds that keep a simulation's draws apart.
#pragma once

#include <string_view>
#include <vector>

#include "voxfit/data.hpp"

namespace voxfit {

/// A seed for one use of random numbers, so that changing one setting moves no other draw.
std::uint64_t seed_for(std::string_view use, std::uint64_t seed);

/// White noise, smoothed by a Gaussian of `sigma` cells. Its variance is 1 everywhere, and its
/// correlation over d cells is exp(-d^2 / (4 sigma^2)).
std::vector<float> smooth_noise(const Image::Size& size, double sigma, std::uint64_t seed);

}  // namespace voxfit
