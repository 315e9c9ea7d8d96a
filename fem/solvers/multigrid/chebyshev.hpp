// Chebyshev smoothing (Adams, Brezina, Hu and Tuminaro, 2003). It multiplies the error by the
// polynomial in D^-1 A of its degree that is smallest between highest / range and the highest
// eigenvalue.
#pragma once

#include <algorithm>
#include <numbers>

#include "kernels/launch/launch.hpp"

namespace voxfit::fem {

struct Smoother {
  kernels::Index degree = 0;
  double range = 1;  ///< the highest eigenvalue over the lowest that it damps

  /// The polynomial as Jacobi steps x += gain D^-1 (b - A x), whose gains are 1 over its roots.
  /// Each root is the furthest from those before it (Leja's order), which keeps rounding from
  /// growing.
  std::vector<float> gains(double highest) const {
    std::vector<double> roots;
    for (kernels::Index k = 0; k < degree; ++k) {
      const double angle =
          std::numbers::pi * (static_cast<double>(k) + 0.5) / static_cast<double>(degree);
      roots.push_back(highest * (1 + 1 / range + (1 - 1 / range) * std::cos(angle)) / 2);
    }
    std::vector<float> steps;
    for (auto next = roots.begin(); next != roots.end(); ++next) {
      const auto distance = [&](double root) {
        double product = 1;
        for (auto taken = roots.begin(); taken != next; ++taken) product *= std::abs(root - *taken);
        return product;
      };
      std::iter_swap(next, std::ranges::max_element(next, roots.end(), {}, distance));
      steps.push_back(static_cast<float>(1 / *next));
    }
    return steps;
  }

  /// By the three-term recurrence, which keeps the residual. Starts from zero under `first_forces`,
  /// or else from the coarse correction in the step. The last step is added to the solution, but
  /// not yet taken from the residual, as `take_step` does.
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
