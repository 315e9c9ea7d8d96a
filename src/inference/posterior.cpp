#include "src/inference/posterior.hpp"

#include "ea/chains.hpp"
#include "src/optimise/basins.hpp"

namespace voxfit {
namespace {

/// In chi2, at the least certain draws: their density is then right to 15%.
constexpr double density_tolerance = 0.3;
constexpr int most_samplings = 6;

/// The likelihood takes the noise as independent and the boundaries as known. Where `std` was
/// widened for that, the likelihood is flattened by the largest factor.
double temperature_of(const ReducedProblem& reduced, const Genes& optimum,
                      const Estimates& estimates) {
  const Parameters& parameters = reduced.problem().parameters;
  const Eigen::MatrixXd root =
      covariance_root(parameters.spans(), reduced.least_squares()(optimum, true));
  double widening = 1;
  for (Index j = 0; j < parameters.size(); ++j) {
    if (!estimates.parameters[j].identifiable) continue;
    widening = std::max(
        widening, estimates.parameters[j].std / parameters[j].slope(optimum) / root.row(j).norm());
  }
  const Eigen::MatrixXd natural = parameters.spans().asDiagonal() * root;
  for (const Ratio& ratio : estimates.combinations) {
    widening = std::max(widening, ratio.std / ratio.value /
                                      (natural.row(ratio.over) - natural.row(ratio.under)).norm());
  }
  return widening < 1.001 ? 1 : widening * widening;
}

/// Solves at every basin that might hold draws. One whose chi2 the reduced problem puts a few units
/// too high would get no draws, and so would never be checked.
void visit_basins(const Genes& optimum, const ReducedProblem& reduced, Training& training,
                  double temperature, const Solution& solution) {
  const double best = reduced.chi(optimum, optimum);
  const double within_reach = std::sqrt(best * best + 25 * temperature);
  bool doubtful = true;
  for (int pass = 0; pass < 4 && std::exchange(doubtful, false); ++pass) {
    for (const Genes& minimum : local_minima(reduced)) {
      if (!training.converged()) return;
      const double error = training.enrichment().error_of_chi(minimum, solution.loads);
      if (error < 1 || reduced.chi(minimum, optimum) - error > within_reach) continue;
      doubtful |= training.check(minimum, Effort::scouting).misfit > temperature;
    }
  }
}

ea::Sample draw_once(const ReducedProblem& reduced, const ea::ChainOptions& options) {
  const Job& job = reduced.full().job();
  ea::Sample sample;
  const auto work = [&] {
    sample = ea::draw_sample(reduced.full().device(), reduced.objective(),
                             reduced.problem().parameters.size(), options, [&] {
                               job.progress("drawing from the posterior");
                               return !job.out_of_time();
                             });
  };
  job.once(checksum(reduced.state(), options.temperature), work, sample.genes, sample.r_hat,
           sample.effective, sample.chains, sample.evaluations);
  return sample;
}

Marginal marginal_of(const Parameter& parameter, const Eigen::MatrixXd& genes) {
  Eigen::ArrayXd values(genes.cols());
  for (Eigen::Index i = 0; i < genes.cols(); ++i) values(i) = parameter.value(genes.col(i));
  std::sort(values.begin(), values.end());
  const auto quantile = [&](double share) {
    return values(std::lround(share * static_cast<double>(values.size() - 1)));
  };
  return {quantile(0.5),
          quantile(0.025),
          quantile(0.975),
          std::sqrt((values - values.mean()).square().mean()),
          0,
          0};
}

}  // namespace

Posterior sample_posterior(Training& training, const SearchSpec& spec, const Genes& optimum,
                           const Solution& solution, const Estimates& estimates) {
  const ReducedProblem& reduced = training.reduced();
  const Problem& problem = reduced.problem();
  const ea::ChainOptions options{spec.samples, spec.seed,
                                 temperature_of(reduced, optimum, estimates)};
  const double tolerance = density_tolerance * options.temperature;
  visit_basins(optimum, reduced, training, options.temperature, solution);

  Posterior posterior;
  ea::Sample sample;
  for (int round = 0; round < most_samplings; ++round) {
    sample = draw_once(reduced, options);
    posterior.evaluations += sample.evaluations;
    posterior.genes =
        Eigen::MatrixXd::Map(sample.genes.data(), problem.parameters.size(), options.draws);
    posterior.error = training.cover_points(posterior.genes, tolerance);
    if (posterior.error.misfit <= tolerance || !training.converged()) break;
  }
  posterior.confirmed = posterior.error.misfit <= tolerance && training.converged();
  posterior.chains = sample.chains;
  posterior.temperature = options.temperature;
  for (Index j = 0; j < problem.parameters.size(); ++j) {
    Marginal& marginal =
        posterior.marginals.emplace_back(marginal_of(problem.parameters[j], posterior.genes));
    marginal.r_hat = sample.r_hat[j];
    marginal.effective_draws = sample.effective[j];
  }
  return posterior;
}

}  // namespace voxfit
