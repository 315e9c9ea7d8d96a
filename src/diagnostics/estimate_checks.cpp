#include "src/diagnostics/estimate_checks.hpp"

#include "ea/chains.hpp"

namespace voxfit {
namespace {

/// A parameter is named in an open combination when it has this share of the largest one's part.
constexpr double least_combination_share = 0.1;
/// For the spread. A mesh of voxels alone sets the halves of a trabecular specimen a few percent
/// apart.
constexpr Limits spread_limits{.negligible = 0.02, .large = 0.15, .by_voxels = 5};
/// A law that fewer of its voxels follow has no say in the stiffness. Marrow may well put half of
/// them on the floor.
constexpr double least_law_share = 0.05;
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
      "more or better points in and around '{}', a load that strains it {}, or a known value "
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
    const double error = estimate.std / large_change_at(parameters[j], estimate.value);
    if (!estimate.identifiable && estimate.spread && error <= loosest_error) {
      warn(warnings, code::not_identifiable,
           "the data do not fix {}: it is {:.4g}, and halves of the specimen spread by {:.4g} "
           "around that. No one value suits them all, so look for a missing material or a wrong "
           "boundary",
           estimate.name, estimate.value, *estimate.spread);
    } else if (!estimate.identifiable) {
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

void check_totals(const Parameters& parameters, const Estimates& estimates, const Budget& budget,
                  Warnings& warnings) {
  for (Index j = 0; j < parameters.size(); ++j) {
    const Estimate& estimate = estimates.parameters[j];
    const double share = budget.total(j) / estimate.value;
    if (!parameters[j].is_modulus() || !estimate.identifiable || share <= loosest_error) continue;
    warn(warnings, code::large_error,
         "the total error of {} is {:.0f}% of its value, so only its order of magnitude is known. "
         "The largest part is {}: {}",
         estimate.name, 100 * share, Budget::names[budget.largest(j)],
         remedy_for(budget.largest(j)));
  }
}

void check_halves(const Parameters& parameters, const std::vector<Halves>& all,
                  const Yardstick& yardstick, Warnings& warnings) {
  for (const Halves& halves : all) {
    std::vector<std::string> differences;
    for (const Index j : halves.differing) {
      const Estimate& a = halves.sides[0][j];
      const Estimate& b = halves.sides[1][j];
      if (yardstick.matters(j, difference_of(parameters[j], a, b).size / 2, spread_limits))
        differences.push_back(fmt::format("{} is {:.6g} and {:.6g}", a.name, a.value, b.value));
    }
    if (differences.empty()) continue;
    warn(warnings, code::halves_disagree,
         "the halves of the specimen below and above {} = {:.4g} mm disagree beyond their "
         "noise: {}. Trust 'spread' more than 'std'",
         column_keys[halves.axis], halves.cut, fmt::join(differences, "; "));
  }
}

void check_laws(const Specimen& specimen, const std::vector<Material>& materials,
                Warnings& warnings) {
  if (std::ranges::none_of(specimen.materials, [](const auto& own) { return own.law.has_value(); }))
    return;
  std::vector<double> counts(specimen.phases.size());
  for (const fem::MaterialId phase : specimen.mesh.materials) ++counts[phase];
  specimen.mesh.comm().sum(counts);
  for (Index m = 0; m < materials.size(); ++m) {
    if (!specimen.materials[m].law) continue;
    double following = 0;
    double highest_density = 0;
    for (Index p = 0; p < counts.size(); ++p) {
      const double density = specimen.phases[p].density;
      if (specimen.phases[p].material != m) continue;
      highest_density = std::max(highest_density, density);
      if (density > 0 && materials[m].modulus_at(density) > materials[m].values[Material::floor])
        following += counts[p];
    }
    const double share = following / static_cast<double>(specimen.element_counts[m]);
    if (share >= least_law_share) continue;
    warn(
        warnings, code::law_at_floor,
        "{}: its law sits at its floor, or at a density of 0, in {:.0f}% of its voxels, so a and b "
        "mean nothing. The highest density is {:.3g}; check the slope and the intercept of "
        "'density', and the floor",
        specimen.materials[m].where, 100 * (1 - share), highest_density);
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
