#include "src/problem/enrichment.hpp"

#include <algorithm>

namespace voxfit {
namespace {

/// A rough solve only shrinks the reduced model's error by this factor.
constexpr double rough_reduction = 1e-2;
/// The optimum shifts by the derivatives' error times the conditioning, in standard errors.
constexpr double sensitivity_tolerance = 1e-4;
/// Near what double precision allows a slender or contrasting model.
constexpr double tightest_tolerance = 1e-9;

}  // namespace

Enrichment::Enrichment(const Model& model, FullModel& full, Surrogate& surrogate)
    : model_(&model),
      full_(&full),
      surrogate_(&surrogate),
      u_(full.zero_vector()),
      tolerances_(model.loads.size(), model.spec.solver.tolerance) {}

Eigen::VectorXd Enrichment::guess(Index load, const Genes& genes) {
  full_->prepare(load, model_->parameters.materials(genes));
  const fem::ReducedModel& reduced = surrogate_->reduced(load);
  Eigen::VectorXd coordinates = reduced.solve(surrogate_->constants(genes));
  reduced.expand(coordinates, u_);
  return coordinates;
}

/// An error e of the solution moves chi by e * signal at most, and chi2 by 2 chi times that.
double Enrichment::tolerance_for(const Misfit& misfit) const {
  const double needed = chi2_tolerance / (2 * std::sqrt(misfit.chi2 + 1) * misfit.signal);
  return std::min(model_->spec.solver.tolerance, std::max(needed, tightest_tolerance));
}

Trial Enrichment::solve_at(const Genes& genes, Effort effort, const std::vector<Index>& loads) {
  Trial trial{genes, std::vector<LoadSolution>(model_->loads.size())};
  for (const Index l : loads) {
    const Eigen::VectorXd coordinates = guess(l, genes);
    fem::Accuracy accuracy = full_->accuracy();
    accuracy.tolerance =
        effort == Effort::checking ? std::min(accuracy.tolerance, 1e-6) : tolerances_[l];
    accuracy.reduction =
        effort == Effort::scouting || effort == Effort::rough ? rough_reduction : 0;
    const LoadSolution& solution = trial.loads[l] = full_->solve(u_, accuracy);
    if (solution.convergence.iterations > 0) surrogate_->enrich(l, u_, coordinates, genes);

    const double needed = tolerance_for(solution.misfit);
    if (effort == Effort::rough || effort == Effort::exact)
      tolerances_[l] = std::min(model_->spec.solver.tolerance, 0.9 * needed);

    trial.converged &= solution.convergence.converged;
    trial.exact &= solution.convergence.error <= needed;
  }
  solved_.push_back(genes);
  return trial;
}

bool Enrichment::add_sensitivities(const Genes& genes) {
  fem::Accuracy accuracy = full_->accuracy();
  accuracy.tolerance = sensitivity_tolerance;
  const Eigen::VectorXd constants = surrogate_->constants(genes);
  const Eigen::MatrixXd rates = surrogate_->rates(genes);
  const Index count = model_->parameters.size();
  std::vector<fem::DoubleVector> derivatives;
  while (derivatives.size() < std::min(count, full_->at_a_time()))
    derivatives.push_back(full_->zero_vector());
  bool converged = true;
  for (const Index l : surrogate_->loads()) {
    const fem::ReducedModel& reduced = surrogate_->reduced(l);
    guess(l, genes);
    for (Index first = 0; first < count && converged; first += derivatives.size()) {
      const Index size = std::min(derivatives.size(), count - first);
      const Eigen::MatrixXd starts =
          reduced.derivatives(constants, reduced.solve(constants), rates.middleCols(first, size));
      std::vector<fem::Elasticity> changes;
      for (Index i = 0; i < size; ++i) {
        reduced.expand(starts.col(i), derivatives[i]);
        changes.push_back(model_->parameters.rates(genes, first + i, model_->phases));
      }
      const auto states =
          full_->solve_derivatives(u_, changes, {derivatives.data(), size}, accuracy);
      for (Index i = 0; i < size; ++i) {
        if (states[i].iterations > 0) surrogate_->enrich(l, derivatives[i], starts.col(i), genes);
        converged &= states[i].converged;
      }
    }
  }
  differentiated_ = genes;
  return converged;
}

bool Enrichment::has_sensitivities(const Genes& genes) const {
  const auto near = [&](const Parameter& parameter) {
    const double moved = std::abs(genes(parameter.map.gene) - differentiated_(parameter.map.gene));
    return moved * parameter.span() < 0.1;
  };
  return differentiated_.size() > 0 &&
         std::all_of(model_->parameters.begin(), model_->parameters.end(), near);
}

double Enrichment::doubt_at(const Genes& genes, const std::vector<LoadSolution>& best) {
  double doubt = 0;
  for (const Index l : surrogate_->loads()) {
    guess(l, genes);
    doubt = std::hypot(doubt, full_->estimate_error(u_) * best[l].misfit.signal);
  }
  return doubt;
}

}  // namespace voxfit
