// Which half of parents and children are the next parents.
#pragma once

#include "kernels/runtime/device.hpp"

namespace voxfit::kernels {
struct Individuals;
struct Draws;
}  // namespace voxfit::kernels

namespace voxfit::ea {

class Survival {
 public:
  Survival() = default;
  Survival(const Survival&) = delete;
  Survival& operator=(const Survival&) = delete;
  virtual ~Survival() = default;

  /// Fills the parents of `next`, and writes the lowest sum of objectives to device memory.
  virtual void select(const kernels::Individuals& all, const kernels::Draws& draws,
                      const kernels::Individuals& next, double* best) = 0;
};

/// Keeps the individuals with the most wins against random opponents.
std::unique_ptr<Survival> by_tournament(kernels::Device& device, kernels::Index parents);

/// Keeps the first Pareto fronts, and the least crowded of the last. They are stored best first.
std::unique_ptr<Survival> by_dominance(kernels::Device& device, kernels::Index parents);

}  // namespace voxfit::ea
