// The passes over vectors within a multigrid cycle, for A x = b on one level.
//
// `product` is a level's scratch vector. Products add -A x to it, and the pass that takes it clears
// it for the next.
#pragma once

#include "kernels/runtime/portable.hpp"

namespace voxfit::kernels {

/// Turns the diagonal of A into D^-1. `squares` has the sums of its elements' squared parts.
///
/// A node of few elements has modes twice as high as one inside the solid, which would shorten the
/// steps of all. So D adds a share of each node's typical element once more. Padding stays zero.
struct EvenDiagonal {
  using Real = float;
  static constexpr float share = 0.8F;
  float* diagonal;
  const float* squares;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    using V = typename Lanes::Value;
    const V sum = Lanes::load(diagonal + i);
    const auto solid = sum > 1e-30F;
    const V divisor = solid ? sum : V{} + 1.0F;
    Lanes::store(diagonal + i,
                 solid ? 1.0F / (divisor + share * Lanes::load(squares + i) / divisor) : V{});
  }
};

/// x = gain D^-1 b
struct JacobiStart {
  using Real = float;
  const float* inverse_diagonal;
  const float* forces;
  float gain;
  float* solution;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    Lanes::store(solution + i, gain * Lanes::load(inverse_diagonal + i) * Lanes::load(forces + i));
  }
};

/// x += gain D^-1 (b - A x)
struct JacobiStep {
  using Real = float;
  const float* inverse_diagonal;
  const float* forces;
  float gain;
  float* solution;
  float* product;
  /// Leaves b - A x in `product`, of the x before the step. A coarse correction for that changes
  /// the smooth modes, and the step the rough ones, so one product serves both.
  bool keeps_residual = false;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    const auto residual = Lanes::load(forces + i) + Lanes::load(product + i);
    Lanes::store(solution + i,
                 Lanes::load(solution + i) + gain * Lanes::load(inverse_diagonal + i) * residual);
    Lanes::store(product + i, keeps_residual ? residual : typename Lanes::Value{});
  }
};

/// The work that a trial solution x does with b, with -A x, and with the forces of an earlier step.
struct KrylovSums {
  double driving = 0, own = 0, coupling = 0;
};

/// The vectors of two steps of conjugate gradients on a coarse level.
struct KrylovVectors {
  float* forces;  ///< b, and after the first step its residual
  float* solution;
  float* product;
  float* first;         ///< the first step
  float* first_forces;  ///< -A times that
};

struct KrylovMeasure {
  using Real = float;
  static constexpr Index sums = 3;
  const float* solution;
  Triple<const float*> others;  ///< in the order of KrylovSums

  template <class Lanes>
  VOXFIT_INLINE auto operator()(Lanes /*lanes*/, Index i, Index /*column*/) const {
    const auto x = Lanes::load(solution + i);
    return std::array{x * Lanes::load(others[0] + i), x * Lanes::load(others[1] + i),
                      x * Lanes::load(others[2] + i)};
  }
};

/// The multiple of a trial solution that leaves the least energy.
VOXFIT_INLINE double step_length(double driving, double energy) {
  return energy > 0 ? driving / energy : 0;
}

/// Takes the first step, and starts the smoother on what is left of the forces.
struct KrylovFirstStep {
  using Real = float;
  KrylovVectors vectors;
  const KrylovSums* sums;
  const float* inverse_diagonal;
  float gain;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    const auto length = static_cast<float>(step_length(sums[0].driving, -sums[0].own));
    const auto pushed = length * Lanes::load(vectors.product + i);
    const auto left = Lanes::load(vectors.forces + i) + pushed;
    Lanes::store(vectors.first + i, length * Lanes::load(vectors.solution + i));
    Lanes::store(vectors.first_forces + i, pushed);
    Lanes::store(vectors.forces + i, left);
    Lanes::store(vectors.product + i, typename Lanes::Value{});
    Lanes::store(vectors.solution + i, gain * Lanes::load(inverse_diagonal + i) * left);
  }
};

/// Leaves the best combination of the first step and the second trial solution. Its residual is
/// known, so a smoothing step follows without a product.
struct KrylovSecondStep {
  using Real = float;
  /// Below this share of its energy, what the second trial adds to the first is only rounding.
  static constexpr double least_new_share = 1e-4;
  KrylovVectors vectors;
  const KrylovSums* sums;  ///< of both trials
  const float* inverse_diagonal;
  float gain;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    const double first_energy = step_length(sums[0].driving, -sums[0].own) * sums[0].driving;
    const double overlap = step_length(-sums[1].coupling, first_energy);
    const double energy = -sums[1].own + overlap * sums[1].coupling;
    const double length =
        energy > -least_new_share * sums[1].own ? step_length(sums[1].driving, energy) : 0;
    const auto of_first = static_cast<float>(-length * overlap);
    const auto of_second = static_cast<float>(length);
    const auto left = Lanes::load(vectors.forces + i) +
                      of_first * Lanes::load(vectors.first_forces + i) +
                      of_second * Lanes::load(vectors.product + i);
    Lanes::store(vectors.solution + i, (1 + of_first) * Lanes::load(vectors.first + i) +
                                           of_second * Lanes::load(vectors.solution + i) +
                                           gain * Lanes::load(inverse_diagonal + i) * left);
    Lanes::store(vectors.product + i, typename Lanes::Value{});
  }
};

}  // namespace voxfit::kernels
