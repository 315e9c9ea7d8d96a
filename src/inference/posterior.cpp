#include "src/inference/posterior.hpp"

#include <fmt/format.h>

#include "ea/chains.hpp"
#include "src/optimise/basins.hpp"
#include "src/problem/reduced_batch.hpp"

namespace voxfit {
namespace {

/// In chi2, at the least certain draws: their density is then right to 15%.
constexpr double density_tolerance = 0.3;
constexpr int most_samplings = 6;

/// The likelihood takes the noise as independent and the boundaries as known. Where `std` was
/// widened for that, the likelihood is flattened by the largest factor.
double temperature_of(const Surrogate& surrogate, const Genes& optimum, const Result& result) {
  const Parameters& parameters = surrogate.model().parameters;
  const Eigen::MatrixXd root =
      covariance_root(parameters, surrogate.least_squares()(optimum, true));
  double widening = 1;
  for (Index j = 0; j < parameters.size(); ++j) {
    if (!result.parameters[j].identifiable) continue;
    widening = std::max(
        widening, result.parameters[j].std / parameters[j].slope(optimum) / root.row(j).norm());
  }
  const Eigen::MatrixXd natural = parameters.spans().asDiagonal() * root;
  for (const Ratio& ratio : result.combinations) {
    widening = std::max(widening, ratio.std / ratio.value /
                                      (natural.row(ratio.over) - natural.row(ratio.under)).norm());
  }
  return widening < 1.001 ? 1 : widening * widening;
}

/// A basin that the reduced model overrates by a few units gets no draws, and so no check.
void visit_basins(const Genes& optimum, const Surrogate& surrogate, Coverage& coverage,
                  double temperature, const Result& result) {
  const double best = surrogate.chi(optimum, optimum);
  const double within_reach = std::sqrt(best * best + 25 * temperature);
  bool doubtful = true;
  for (int pass = 0; pass < 4 && std::exchange(doubtful, false); ++pass) {
    for (const Genes& minimum : local_minima(surrogate)) {
      if (!coverage.converged()) return;
      const double doubt = coverage.enrichment().doubt_at(minimum, result.loads);
      if (doubt < 1 || surrogate.chi(minimum, optimum) - doubt > within_reach) continue;
      doubtful |= coverage.check(minimum, Enrichment::Effort::scouting).misfit > temperature;
    }
  }
}

ea::Sample draw_once(const Surrogate& surrogate, const ea::ChainOptions& options,
                     kernels::Device& device, const Job& job) {
  ea::Sample sample;
  const auto work = [&] {
    sample = ea::draw_sample(device, reduced_objective(surrogate, device, job),
                             surrogate.model().parameters.size(), options, [&] {
                               job.progress("drawing from the posterior");
                               return !job.out_of_time();
                             });
  };
  job.once(checksum(surrogate.state(), options.temperature), work, sample.genes, sample.r_hat,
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

void judge_posterior(const Parameters& parameters, const Posterior& posterior, Result& result) {
  for (Index j = 0; j < parameters.size(); ++j) {
    const Marginal& marginal = posterior.marginals[j];
    if (!(marginal.r_hat < ea::most_r_hat)) {
      result.fail(fmt::format(
          "the chains did not converge for {}: its R-hat is {:.3g}, and its interval may be wrong",
          parameters[j].name, marginal.r_hat));
    }
    const double low = parameters[j].gene_of(marginal.low);
    const double high = parameters[j].gene_of(marginal.high);
    const double margin = 0.06 * (high - low);
    if (low > margin && high < 1 - margin) continue;
    const char* end = low > margin ? "the upper end" : "the lower end";
    result.warnings.push_back(fmt::format(
        "the posterior of {} reaches {} of its range, so its interval depends on the range",
        parameters[j].name, low <= margin && high >= 1 - margin ? "both ends" : end));
  }
  if (posterior.temperature < 1.3) return;
  result.warnings.push_back(
      fmt::format("the posterior is widened {:.3g} times, as the most affected 'std' is by "
                  "correlated residuals or measured boundaries",
                  std::sqrt(posterior.temperature)));
}

}  // namespace

void sample_posterior(const Genes& optimum, const Surrogate& surrogate, Coverage& coverage,
                      kernels::Device& device, const Job& job, Result& result) {
  const Model& model = surrogate.model();
  const ea::ChainOptions options{model.spec.search.samples, model.spec.search.seed,
                                 temperature_of(surrogate, optimum, result)};
  const double tolerance = density_tolerance * options.temperature;
  visit_basins(optimum, surrogate, coverage, options.temperature, result);

  Posterior& posterior = result.posterior.emplace();
  ea::Sample sample;
  for (int round = 0; round < most_samplings; ++round) {
    sample = draw_once(surrogate, options, device, job);
    result.evaluations += sample.evaluations;
    posterior.genes =
        Eigen::MatrixXd::Map(sample.genes.data(), model.parameters.size(), options.draws);
    posterior.gap = coverage.cover_points(posterior.genes, tolerance);
    if (posterior.gap.misfit <= tolerance || !coverage.converged()) break;
  }
  if (!(posterior.gap.misfit <= tolerance && coverage.converged())) {
    result.fail(
        fmt::format("the posterior did not converge: full solves at its draws failed, or differ "
                    "from the reduced model by {:.2g} in chi2",
                    posterior.gap.misfit));
  }
  posterior.chains = sample.chains;
  posterior.temperature = options.temperature;
  for (Index j = 0; j < model.parameters.size(); ++j) {
    Marginal& marginal =
        posterior.marginals.emplace_back(marginal_of(model.parameters[j], posterior.genes));
    marginal.r_hat = sample.r_hat[j];
    marginal.effective_draws = sample.effective[j];
  }
  judge_posterior(model.parameters, posterior, result);
}

}  // namespace voxfit
