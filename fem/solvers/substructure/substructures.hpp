// Solves by elimination: each subdomain's interior by its factor, and the interface by conjugate
// gradients, after Ding, Miao and Li. The direct method is the case of one subdomain.
#pragma once

#include "fem/mechanics/loading.hpp"
#include "fem/solvers/iteration/convergence.hpp"
#include "fem/solvers/iteration/spectrum.hpp"
#include "fem/solvers/substructure/balancing.hpp"

namespace voxfit::fem {

class Substructures {
 public:
  /// Keeps a reference to the mesh. Throws FactorsTooLarge.
  Substructures(kernels::Device& device, const Mesh& mesh, const SolverOptions& options,
                const Resources& resources);
  Substructures(const Substructures&) = delete;
  Substructures& operator=(const Substructures&) = delete;

  /// Condenses the subdomains whose materials or supports have changed.
  void prepare(const Loading& loading, const Coefficients& coefficients);

  /// Sizes are 2-norms over the whole mesh, as far as the interface tells them.
  struct Goal {
    double error;
    double relative_error;  ///< the solve ends when it meets either
    /// Hears of each iteration, and of the estimated error over the size. Returns whether to stop.
    std::function<bool(Index iterations, double relative_error)> stop;
  };

  struct Solution {
    Field displacements;  ///< zero where held
    Index iterations = 0;
    double error = 0;
  };

  /// Solves K u = forces. It estimates its error with `known`, which it updates.
  Solution solve(Field forces, const Goal& goal, EigenvalueEstimate& known);

  Index subdomain_count() const { return interface_.subdomain_count(); }
  /// How often a subdomain has been condensed so far.
  Index condensations() const { return condensations_; }
  std::size_t bytes() const { return interface_.bytes(); }

 private:
  Eigen::VectorXd solve_interface(Eigen::VectorXd residual, const Goal& goal,
                                  EigenvalueEstimate& known, Solution& solution);

  const Mesh* mesh_;
  Interface interface_;
  Balancing balancing_;
  double interface_share_;  ///< the share of all ranks' nodes that lie on the interface
  std::vector<Id> anchors_;
  Index condensations_ = 0;
};

}  // namespace voxfit::fem
