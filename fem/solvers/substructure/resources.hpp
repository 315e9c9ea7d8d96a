// What factors may use besides a solver's own device.
#pragma once

#include "kernels/runtime/device.hpp"

namespace voxfit::fem {

struct Resources {
  std::vector<kernels::Device*> helpers = {};
  /// The most bytes that the factors may take on any one device.
  std::size_t memory = ~std::size_t{0};
  /// The relative speeds of the solver's device and of each helper. Left empty, they are measured.
  std::vector<double> speeds = {};
};

/// Thrown before any of the factors' memory is taken.
struct FactorsTooLarge : std::runtime_error {
  FactorsTooLarge(const kernels::Device& device, std::size_t needed, std::size_t available,
                  const std::string& how_sure = "")
      : std::runtime_error("the factors need " + how_sure + std::to_string((needed >> 20) + 1) +
                           " MiB on " + device.name() + ", which has " +
                           std::to_string(available >> 20) + " MiB for them") {}
};

}  // namespace voxfit::fem
