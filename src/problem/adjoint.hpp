// The adjoint of a weighted sum of a load's residuals: one solve, which tells how that sum responds
// to any change of the supports, the forces or the stiffness.
#pragma once

#include "src/problem/reduced_problem.hpp"

namespace voxfit {

/// What the adjoint field is the solution for. `weights` starts with one for each of the load's
/// measured values, and then for its reactions.
RightSide adjoint_load(const Experiment& load, const Whitening& whitening, double noise_scale,
                       const Eigen::VectorXd& weights);

struct Adjoint {
  /// v, such that changes dK of the stiffness and df of the forces add v' (df - dK u) to the sum.
  fem::DoubleVector field;
  fem::BoundaryValues at_boundaries;  ///< of that
  /// The sum's derivative by the displacement of each held entry.
  Eigen::VectorXd by_held;
  bool converged = true;
};

/// An error bar needs no second digit. It is made of strains, whose errors mostly cancel in its
/// sums.
inline constexpr Roughness for_error_bars{
    .tolerance = 3e-2, .unconfirmed = true, .energy_weight = 0.2};

/// For each column of `weights`, of which there are no more than share a pass. They have a row for
/// each of `linear`, which was made at `genes`. The load's `solution` may spare a solve.
std::vector<Adjoint> solve_adjoints(const ReducedProblem& reduced, const LoadLinearisation& linear,
                                    const Eigen::MatrixXd& weights, const Genes& genes,
                                    Roughness roughness = for_error_bars,
                                    const fem::Field* solution = nullptr);

/// Whether the load has no forces and no modes, so that only given displacements drive it.
bool is_driven_by_ends(const ReducedProblem& reduced, Index load);

/// Where the weights are only on the force that drives such ends, the adjoint is a multiple
/// of the load's `solution`, and needs no solve.
std::optional<Adjoint> adjoint_from_solution(const ReducedProblem& reduced,
                                             const LoadLinearisation& linear,
                                             const Eigen::VectorXd& weights, const Genes& genes,
                                             const fem::Field& solution);

}  // namespace voxfit
