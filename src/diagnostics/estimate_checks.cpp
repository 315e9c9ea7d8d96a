#include "src/diagnostics/estimate_checks.hpp"

#include "ea/chains.hpp"

namespace voxfit {
namespace {

/// A parameter is named in an open combination when it has this share of the largest one's part.
constexpr double least_combination_share = 0.1;
/// In standard errors of their difference. A fit compares up to hundreds of pairs of halves, and
/// noise alone should set none of them this far apart.
constexpr double most_half_errors = 4.5;
/// A 95% interval that ends within this share of its width from a bound has been cut off by it.
constexpr double posterior_margin = 0.06;
/// A posterior that was flattened by less is at most 14% wider, which is not worth a warning.
constexpr double least_temperature = 1.3;
/// An index that misses its wanted error by this much can no longer be read to two digits.
constexpr double most_index_error = 2 * wanted_index_error;

std::string remedy(const Problem& problem, const Parameter& parameter) {
  if (parameter.is_modulus() && problem.scale_is_open()) {
    return "prescribed displacements leave the scale of the moduli open; a measured 'reaction', an "
           "applied 'force' or one known modulus would fix it";
  }
  return fmt::format(
      "more or less noisy points in and around '{}', a load that strains it {}, or a known value "
      "for another parameter would fix it",
      problem.specimen->materials[parameter.material].name, parameter.declaration().revealed_by);
}

void check_open_combinations(const Parameters& parameters, const Eigen::MatrixXd& natural,
                             Warnings& warnings) {
  for (const auto& combination : natural.colwise()) {
    Index most = 0;
    const double largest = combination.cwiseAbs().maxCoeff(&most);
    if (largest <= loosest_error) continue;
    std::array<std::vector<std::string>, 2> names;
    for (Index j = 0; j < parameters.size(); ++j) {
      if (std::abs(combination(j)) > least_combination_share * largest)
        names[combination(j) * combination(most) > 0 ? 0 : 1].push_back(parameters[j].name);
    }
    if (names[0].size() + names[1].size() < 2) continue;
    warn(warnings, code::open_combination,
         "the data leave a combination open: the misfit hardly changes when {} {}",
         fmt::join(names[0], " and "),
         names[1].empty() ? std::string("rise together")
                          : fmt::format("go{} up and {} down", names[0].size() == 1 ? "es" : "",
                                        fmt::join(names[1], " and ")));
  }
}

}  // namespace

void check_estimates(const Problem& problem, const Genes& optimum, const Estimates& estimates,
                     const Covariance& covariance, Warnings& warnings) {
  const Parameters& parameters = problem.parameters;
  for (Index j = 0; j < parameters.size(); ++j) {
    const Estimate& estimate = estimates.parameters[j];
    if (!estimate.identifiable) {
      warn(warnings, code::not_identifiable, "the data do not fix {}: {}", estimate.name,
           remedy(problem, parameters[j]));
    } else if (estimate.at_bound) {
      warn(warnings, code::at_bound,
           "{} ended at the {} end of its range, so the data ask for a value beyond it and the "
           "error bars do not hold; widen the range, or check the units and the loads",
           estimate.name, optimum(j) < 0.5 ? "lower" : "upper");
    }
  }
  check_open_combinations(parameters, parameters.spans().asDiagonal() * covariance.independent,
                          warnings);
}

void check_halves(const std::vector<Halves>& all, Warnings& warnings) {
  for (const Halves& halves : all) {
    std::vector<std::string> differences;
    for (const Index j : halves.comparable) {
      const Estimate& a = halves.sides[0][j];
      const Estimate& b = halves.sides[1][j];
      if (std::abs(a.value - b.value) > most_half_errors * std::hypot(a.std, b.std))
        differences.push_back(fmt::format("{} is {:.6g} and {:.6g}", a.name, a.value, b.value));
    }
    if (differences.empty()) continue;
    warn(warnings, code::halves_disagree,
         "the halves of the specimen below and above {} = {:.4g} mm disagree beyond their "
         "noise: {}. Trust 'spread' more than 'std'",
         column_keys[halves.axis], halves.cut, fmt::join(differences, "; "));
  }
}

void check_posterior(const Parameters& parameters, const Posterior& posterior, Verdict& verdict) {
  if (!posterior.confirmed) {
    verdict.fail(code::posterior_not_converged,
                 "the posterior did not converge: full solves at its draws failed, or differ "
                 "from the reduced model by {:.2g} in chi2",
                 posterior.error.misfit);
  }
  for (Index j = 0; j < parameters.size(); ++j) {
    const Marginal& marginal = posterior.marginals[j];
    if (!(marginal.r_hat < ea::most_r_hat)) {
      verdict.fail(
          code::chains_not_converged,
          "the chains did not converge for {}: its R-hat is {:.3g}, and its interval may be wrong",
          parameters[j].name, marginal.r_hat);
    }
    const double low = parameters[j].gene_of(marginal.low);
    const double high = parameters[j].gene_of(marginal.high);
    const double margin = posterior_margin * (high - low);
    if (low > margin && high < 1 - margin) continue;
    const char* end = low > margin ? "the upper end" : "the lower end";
    warn(verdict.warnings, code::posterior_at_bound,
         "the posterior of {} reaches {} of its range, so its interval depends on the range",
         parameters[j].name, low <= margin && high >= 1 - margin ? "both ends" : end);
  }
  if (posterior.temperature < least_temperature) return;
  warn(verdict.warnings, code::posterior_widened,
       "the posterior is widened {:.3g} times, as the most affected 'std' is by "
       "correlated residuals or measured boundaries",
       std::sqrt(posterior.temperature));
}

void check_indices(const std::vector<Influence>& influences, Warnings& warnings) {
  for (const Influence& own : influences) {
    if (own.error <= most_index_error) continue;
    warn(warnings, code::uncertain_indices,
         "the Sobol indices of {} are uncertain by {:.2f} or more, since a few sets "
         "make most of its variance; narrow the ranges",
         own.output, own.error);
  }
}

}  // namespace voxfit
