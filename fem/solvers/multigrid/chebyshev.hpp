// Chebyshev smoothing (Adams, Brezina, Hu and Tuminaro, 2003). It multiplies the error by the
// polynomial in D^-1 A of its degree that is smallest between highest / range and the highest
// eigenvalue.
#pragma once

#include "kernels/launch/launch.hpp"

namespace voxfit::fem {

struct Smoother {
  kernels::Index degree;
  double range;  ///< the highest eigenvalue over the lowest that it damps

  /// Starts from zero under `first_forces`, or else from the coarse correction in the step. The
  /// last step is added to the solution, but not yet taken from the residual, as `take_step` does.
  template <class TakeStep>
  void smooth(kernels::Device& device, const kernels::Smoothed& vectors, kernels::Index size,
              double highest, const float* first_forces, const TakeStep& take_step) const {
    const auto centre = static_cast<float>(highest * (1 + 1 / range) / 2);
    const auto radius = static_cast<float>(highest * (1 - 1 / range) / 2);
    if (first_forces != nullptr) {
      for_each(device, size, kernels::SmoothFirst{vectors, first_forces, 1 / centre});
    } else {
      for_each(device, size, kernels::SmoothNext{vectors, 0, 1 / centre, 1});
    }
    float rho = radius / centre;
    for (kernels::Index k = 1; k < degree; ++k) {
      take_step();
      const float last_rho = std::exchange(rho, 1 / (2 * centre / radius - rho));
      for_each(device, size, kernels::SmoothNext{vectors, rho * last_rho, 2 * rho / radius, 0});
    }
  }
};

}  // namespace voxfit::fem
