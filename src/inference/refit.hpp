// Fits of a part of the measurements, from the optimum of them all.
#pragma once

#include <map>

#include "src/problem/reduced_problem.hpp"

namespace voxfit {

/// By the number of each load that takes part: 1 for each of its observed values that counts, and 0
/// for the others. Its reactions always count.
using Selection = std::map<Index, Eigen::VectorXd>;

struct Refit {
  Genes genes;
  Eigen::VectorXd errors;  ///< of the genes, for independent noise
  /// The same at the optimum of all measurements, and with their sigma.
  Eigen::VectorXd errors_at_optimum;
};

/// Each selection gets rigid motions of its own, and its own estimate of an unknown sigma.
class Refitter {
 public:
  /// Keeps references to all. `solution` is that at the `optimum`.
  Refitter(ReducedProblem& reduced, const Genes& optimum, const Solution& solution)
      : reduced_(&reduced), optimum_(&optimum), solution_(&solution) {}

  const Problem& problem() const { return reduced_->problem(); }
  const Solution& solution() const { return *solution_; }
  Linearisations linearise(const Genes& genes) const { return reduced_->linearise_loads(genes); }

  /// The nearest optimum, with a robust loss's weights as they are. Where that lies beyond the
  /// reach of the reduced model, it solves in full there. Nothing where it does not settle.
  std::optional<Refit> fit(const Selection& selection);
  /// The same for all of one load, with a robust loss's weights renewed.
  std::optional<Refit> fit_load(Index load);

 private:
  enum class Sigma { shared, own };

  struct KeptLoad {
    Index load;
    double count, share;  ///< of its values
    ReducedProblem::KeptValues values;
  };

  Linearisation misfit(const std::vector<KeptLoad>& selection, const Genes& genes,
                       Sigma sigma) const;
  std::optional<Refit> descend(const Selection& chosen, Genes genes) const;
  bool is_near_optimum(const Genes& genes) const;
  std::optional<Refit> fit_from(const Selection& selection, Genes genes);

  ReducedProblem* reduced_;
  const Genes* optimum_;
  const Solution* solution_;
};

}  // namespace voxfit
