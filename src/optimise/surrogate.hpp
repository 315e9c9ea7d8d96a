// All that the optimiser knows of a problem: a cheap model of its misfit, and costly full solves
// that improve that model.
#pragma once

#include "ea/objective.hpp"
#include "src/job/job.hpp"
#include "src/optimise/least_squares.hpp"

namespace voxfit {

/// How closely the full and the cheap misfit must agree, and how exact chi2 is in the end.
inline constexpr double chi2_tolerance = 0.1;

/// Beyond this many genes, a basis that grows by one solve a round would take too many rounds, and
/// the work on the surrogate costs as much as the solves.
inline constexpr Index few_genes = 12;

class Surrogate {
 public:
  Surrogate() = default;
  Surrogate(const Surrogate&) = delete;
  Surrogate& operator=(const Surrogate&) = delete;
  virtual ~Surrogate() = default;

  /// For each gene: the width of its range, in changes that are large for its kind of parameter.
  virtual Eigen::VectorXd spans() const = 0;
  /// The middle of every range, or the nearest genes that can be solved.
  virtual Genes middle() const { return Genes::Constant(spans().size(), 0.5); }
  /// How many parts the deviance has, which a Pareto search keeps apart.
  virtual Index objective_count() const = 0;
  /// The residuals are in units of any unknown sigma as it is estimated at `reference`. Genes that
  /// cannot be solved get none, and a deviance of NaN.
  virtual Linearisation linearise(const Genes& genes, bool with_jacobian,
                                  const Genes& reference) const = 0;
  /// The deviance as it is now, for whole populations on a device.
  virtual ea::Objective objective() const = 0;
  /// Renews the weights that depend on the residuals, for the solution at these genes.
  virtual void reweigh(const Genes& genes) = 0;
  /// Changes whenever the deviance does.
  virtual Checksum state() const = 0;
  virtual Index full_solves() const = 0;
  virtual const Job& job() const = 0;

  Index gene_count() const { return spans().size(); }
  bool has_many_genes() const { return gene_count() > few_genes; }
  double deviance(const Genes& genes) const { return linearise(genes, false, genes).deviance; }
  /// The square root of chi2, with any unknown sigma as it is estimated at `reference`.
  double chi(const Genes& genes, const Genes& reference) const {
    return linearise(genes, false, reference).residuals.norm();
  }
  LeastSquares least_squares() const {
    return [this](const Genes& genes, bool with_jacobian) {
      return linearise(genes, with_jacobian, genes);
    };
  }
};

/// How exact a full solve must be.
enum class Effort {
  scouting,  ///< rough, and at a point that is no candidate for the optimum
  rough,     ///< enough to steer the search
  checking,  ///< to the case's tolerance, and at least to six digits
  exact      ///< enough for `chi2_tolerance`
};

/// The full solves at one point.
struct Trial {
  Genes genes;
  bool converged = true;
  bool exact = true;  ///< enough for `chi2_tolerance`
};

/// Full solves, each of which makes a surrogate exact where it was made. The last one that was not
/// for scouting is the incumbent.
class Enrichment {
 public:
  Enrichment() = default;
  Enrichment(const Enrichment&) = delete;
  Enrichment& operator=(const Enrichment&) = delete;
  virtual ~Enrichment() = default;

  virtual Trial solve_at(const Genes& genes, Effort effort) = 0;
  /// Makes the surrogate's derivatives exact too, or with a rough effort enough to steer by.
  /// Returns whether the solves converged.
  virtual bool add_sensitivities(const Genes& genes, Effort effort) = 0;
  /// By the incumbent's full solves, under the surrogate's present weights.
  virtual double incumbent_deviance() const = 0;
  /// As a solve for scouting, which also ends once the surrogate's chi there is within `error`, in
  /// units of the incumbent's sigma. Often it already is.
  virtual void bound_chi(const Genes& genes, double error) = 0;
};

}  // namespace voxfit
