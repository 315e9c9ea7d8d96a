#include "src/optimise/optimum.hpp"

#include "src/optimise/basins.hpp"

namespace voxfit {
namespace {

// What a move must gain in chi2 to be worth a rough solve, and an exact one.
constexpr double rough_gain = 10;
constexpr double exact_gain = 0.01;
/// A short move that gains less is likely the last, so the exact solve may as well follow at once.
constexpr double short_rough_gain = 1000;
/// What the first move that exact derivatives propose must gain. It is a fiftieth of a standard
/// error.
constexpr double refining_gain = 4e-4;
/// Derivatives serve for error bars up to this far from where they were solved, in large changes.
constexpr double sensitivity_reach = 0.1;

/// The best point that was solved in full, and where the earlier solves were.
class Incumbent {
 public:
  Incumbent(Enrichment& enrichment, Eigen::VectorXd spans)
      : enrichment_(&enrichment), spans_(std::move(spans)) {}

  const Trial& trial() const { return trial_; }
  const std::vector<Genes>& visited() const { return visited_; }
  bool predates_sensitivities() const { return predates_sensitivities_; }

  void move_to(const Genes& genes, Effort effort) {
    trial_ = enrichment_->solve_at(genes, effort);
    visited_.push_back(genes);
    predates_sensitivities_ = false;
  }

  void add_sensitivities(const Genes& genes) {
    trial_.converged &= enrichment_->add_sensitivities(genes, Effort::exact);
    differentiated_ = genes;
    predates_sensitivities_ = true;
  }

  /// Gives the surrogate a first idea of what each gene does.
  void add_rough_sensitivities() {
    if (trial_.converged)
      trial_.converged = enrichment_->add_sensitivities(trial_.genes, Effort::rough);
  }

  bool has_sensitivities(const Genes& genes) const {
    return differentiated_.size() > 0 && is_near(genes, differentiated_);
  }

  bool is_near(const Genes& a, const Genes& b) const {
    return ((a - b).array().abs() * spans_.array() < sensitivity_reach).all();
  }

 private:
  Enrichment* enrichment_;
  Eigen::VectorXd spans_;
  Trial trial_;
  std::vector<Genes> visited_;
  Genes differentiated_;
  bool predates_sensitivities_ = false;
};

}  // namespace

Optimum find_optimum(Search& search, Enrichment& enrichment, const std::optional<Genes>& near,
                     Effort effort) {
  const Surrogate& surrogate = search.surrogate();
  Incumbent incumbent(enrichment, surrogate.spans());
  const Trial& trial = incumbent.trial();
  incumbent.move_to(near.value_or(surrogate.middle()), near ? effort : Effort::rough);
  if (surrogate.has_many_genes()) incumbent.add_rough_sensitivities();
  if (near) incumbent.add_sensitivities(*near);
  bool scouted = near.has_value();
  for (Index round = 0; round < 50 + 10 * surrogate.gene_count() && trial.converged; ++round) {
    const Genes best = search.improve(trial.genes);
    // A search that was cut short would seem to have settled.
    if (surrogate.job().interrupted()) break;
    const double deviance = surrogate.deviance(trial.genes);
    const double gain = deviance - surrogate.deviance(best);
    const bool confirmed =
        trial.exact && std::abs(deviance - enrichment.incumbent_deviance()) < chi2_tolerance;
    const double worthwhile = incumbent.predates_sensitivities() ? refining_gain : exact_gain;
    const bool steers = incumbent.is_near(best, trial.genes)
                            ? effort == Effort::exact && gain > short_rough_gain
                            : gain > rough_gain;

    if (steers) {
      incumbent.move_to(best, Effort::rough);
    } else if (!scouted) {
      scout(surrogate, enrichment, trial.genes, incumbent.visited());
      scouted = true;
    } else if (!incumbent.has_sensitivities(best)) {
      // A long solve shows the solver its slowest modes, after which the derivatives end sooner.
      if (gain > exact_gain && effort == Effort::exact) incumbent.move_to(best, Effort::exact);
      incumbent.add_sensitivities(best);
    } else if (effort == Effort::exact &&
               (gain > worthwhile || !confirmed || !incumbent.has_sensitivities(trial.genes))) {
      incumbent.move_to(best, Effort::exact);
    } else {
      return {trial.genes, true, true};
    }
  }
  return {trial.genes, trial.converged, false};
}

}  // namespace voxfit
