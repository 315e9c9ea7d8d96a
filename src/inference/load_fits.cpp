#include "src/inference/load_fits.hpp"

namespace voxfit {
namespace {

/// The factors by which the correlation of the load's own residuals widens its errors. Those of the
/// joint fit would also hold the disagreement between the loads.
Eigen::ArrayXd own_widening(const Refitter& refitter, Index load, const Genes& genes) {
  Linearisations own = refitter.linearise(genes);
  std::erase_if(own, [&](const LoadLinearisation& other) { return other.load != load; });
  const Covariance covariance =
      covariance_at(refitter.problem(), std::move(own),
                    Eigen::MatrixXd::Zero(genes.size(), genes.size()), refitter.solution());
  return covariance.reported.rowwise().norm().array() /
         covariance.independent.rowwise().norm().array();
}

}  // namespace

std::vector<LoadFit> refit_loads(Refitter& refitter, const Covariance& covariance) {
  const Problem& problem = refitter.problem();
  std::vector<LoadFit> fits;
  if (problem.measured().size() < 2) return fits;
  for (const Index load : problem.measured()) {
    const std::optional<Refit> refit = refitter.fit_load(load);
    if (!refit) continue;
    const Eigen::ArrayXd errors = refit->errors.array() * covariance.boundary_widening *
                                  own_widening(refitter, load, refit->genes);
    LoadFit& fit = fits.emplace_back(LoadFit{load});
    for (Index j = 0; j < problem.parameters.size(); ++j)
      fit.parameters.push_back(estimate_at(problem.parameters[j], refit->genes, errors(j)));
  }
  return fits;
}

}  // namespace voxfit
