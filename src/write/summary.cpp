#include "src/write/summary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "src/write/dvc_results.hpp"
#include "src/write/map_results.hpp"
#include "src/write/point_results.hpp"
#include "src/write/tensor_results.hpp"

namespace voxfit {
namespace {

constexpr Index least_name_width = 18;
/// A smaller part of a total error changes none of its digits.
constexpr double least_listed_share = 0.02;

/// Two digits of the error, and the value to match.
int decimals_for(double error) {
  if (!std::isfinite(error) || error <= 0) return 3;
  return std::clamp(1 - static_cast<int>(std::floor(std::log10(error))), 0, 12);
}

/// Without a `total`, the error to quote is `std`.
std::string summarise(const Estimate& estimate, std::optional<double> total, Index width,
                      const std::map<std::string, double>& known) {
  const int decimals = decimals_for(estimate.std);
  const auto column = [&](std::optional<double> error) {
    return error ? fmt::format(" {:>10.{}f}", *error, decimals) : std::string(11, ' ');
  };
  std::string line =
      fmt::format("{:<{}} {:>12.{}f}", estimate.name, width, estimate.value, decimals) +
      column(total) + column(estimate.std) + column(estimate.spread);
  if (const auto value = known.find(estimate.name); value != known.end()) {
    line += fmt::format(" {:>10g} {:>+11.1f}", value->second,
                        (estimate.value - value->second) / estimate.std);
  }
  return line + (estimate.identifiable ? "" : "  not fixed by the data") +
         (estimate.at_bound ? "  at a bound" : "") + "\n";
}

/// A line of parts for each value that the data fix, and what would shrink the largest parts.
std::string summarise(const Budget& budget, const std::vector<Estimate>& estimates) {
  std::string text;
  std::map<Budget::Part, std::vector<std::string>> largest;
  for (Index row = 0; row < estimates.size(); ++row) {
    if (!estimates[row].identifiable) continue;
    std::vector<std::string> parts;
    for (Index part = 0; part < Budget::part_count; ++part) {
      const double error = budget.parts(row, part);
      if (error > least_listed_share * budget.total(row))
        parts.push_back(
            fmt::format("{} {:g}", Budget::names[part], std::stod(fmt::format("{:.2g}", error))));
    }
    text += fmt::format("total_std of {}: {}\n", estimates[row].name, fmt::join(parts, ", "));
    largest[budget.largest(row)].push_back(estimates[row].name);
  }
  for (const auto& [part, names] : largest) {
    text += fmt::format("the largest part for {} is {}: {}\n", fmt::join(names, ", "),
                        Budget::names[part], remedy_for(part));
  }
  return text;
}

std::string strong_correlations(const Estimates& result) {
  std::string text;
  for (Index a = 0; a < result.parameters.size(); ++a) {
    for (Index b = a + 1; b < result.parameters.size(); ++b) {
      const double correlation = result.correlations(a, b);
      if (std::abs(correlation) < 0.9) continue;
      text += fmt::format("if {} is too high, {} is too {} (correlation {:.2f})\n",
                          result.parameters[a].name, result.parameters[b].name,
                          correlation > 0 ? "high" : "low", correlation);
    }
  }
  return text;
}

std::string summarise(const Specimen& specimen, const std::string& load,
                      const SpecimenMeasures& measures) {
  std::vector<std::string> parts;
  if (measures.stiffness)
    parts.push_back(fmt::format("stiffness {:.5g} N/mm", *measures.stiffness));
  if (measures.apparent_modulus)
    parts.push_back(fmt::format("apparent modulus {:.5g} MPa", *measures.apparent_modulus));
  if (measures.failure_load)
    parts.push_back(fmt::format("Pistoia failure load {:.4g} N", *measures.failure_load));
  parts.push_back(fmt::format("BV/TV {:.3g}", specimen.tissue.volume_fraction()));
  std::string text = fmt::format("{}: {}\n", load, fmt::join(parts, ", "));
  if (const auto& outline = measures.outline) {
    text += fmt::format(
        "{}: those are of the bounding box. The specimen's outline fills {:.0f}% of it, and has "
        "an apparent modulus of {:.5g} MPa and BV/TV {:.3g}\n",
        load, 100 * outline->share, outline->apparent_modulus, outline->volume_fraction);
  }
  if (measures.shares.size() < 2 || measures.shares.size() > 10) return text;
  parts.clear();
  for (Index m = 0; m < measures.shares.size(); ++m) {
    parts.push_back(
        fmt::format("{} {:.1f}%", specimen.materials[m].name, 100 * measures.shares[m].mean));
  }
  return text + fmt::format("{}: the load is carried by {}\n", load, fmt::join(parts, ", "));
}

std::string summarise(const Parameters& parameters, const Posterior& posterior, Index width) {
  std::string text = fmt::format("{:<{}} {:>12} {:>10} {:>10} {:>7} {:>10}\n", "posterior", width,
                                 "median", "2.5%", "97.5%", "R-hat", "effective");
  for (Index j = 0; j < parameters.size(); ++j) {
    const Marginal& own = posterior.marginals[j];
    text +=
        fmt::format("{:<{}} {:>12.6g} {:>10.6g} {:>10.6g} {:>7.3f} {:>10.0f}\n", parameters[j].name,
                    width, own.median, own.low, own.high, own.r_hat, own.effective_draws);
  }
  return text;
}

std::string summarise(const Problem& problem, const SweepResult& sweep) {
  std::string text = fmt::format("{} rows", sweep.rows);
  if (sweep.error.checks > 0) {
    text += fmt::format(
        " from {} basis vectors; full solves of {} of them differ by at most {:.1e} in force",
        sweep.basis, sweep.error.checks, sweep.error.force);
    if (problem.has_measurements())
      text += fmt::format(" and {:.1e} in chi2", sweep.error.relative_misfit);
  }
  text += "\n";
  Index width = least_name_width;
  for (const Parameter& parameter : problem.parameters)
    width = std::max(width, parameter.name.size());
  for (const auto& [output, first, total, error] : sweep.influences) {
    text += fmt::format("Sobol indices of {}, +- {:.3f}\n{:<{}} {:>8} {:>8}\n", output,
                        std::max(error, 1e-3), "", width + 2, "first", "total");
    for (Index j = 0; j < problem.parameters.size(); ++j)
      text += fmt::format("  {:<{}} {:>8.3f} {:>8.3f}\n", problem.parameters[j].name, width,
                          first(j), total(j));
  }
  return text;
}

std::string summarise(const Experiment& load, const LoadSolution& solution) {
  std::string text;

  if (const auto& time = load.spec.time) {
    text += fmt::format("{}: after {} steps, at {:g} s\n", load.name(), solution.steps,
                        time->time_of(solution.steps));
  }
  for (Index b = 0; b < load.boundaries.size(); ++b) {
    const auto& held = load.boundaries[b].displacement;
    if (!held[0] && !held[1] && !held[2]) continue;
    text += fmt::format("{}: reaction of {} = [{:.7g}] N\n", load.name(), load.boundaries[b].name,
                        fmt::join(solution.reactions[b], ", "));
  }
  for (Index row = 3 * load.boundaries.size(); row < load.loading.reaction_rows(); row += 3) {
    text += fmt::format("{}: moment of {} = [{:.5g}] N mm\n", load.name(),
                        load.boundary_of(row).name, fmt::join(solution.reactions[row / 3], ", "));
  }
  for (const auto& [boundary, shift, rotation] : load.platens.motions(solution.held)) {
    if (shift == Point{} && rotation == Point{}) continue;
    text += fmt::format("{}: platen {} moved by [{:.4g}] mm, and turned by [{:.3g}] rad\n",
                        load.name(), load.boundaries[boundary].name, fmt::join(shift, ", "),
                        fmt::join(rotation, ", "));
  }
  if (const auto& measures = solution.measures)
    text += summarise(*load.specimen, load.name(), *measures);
  return text;
}

std::string summarise(const Parameters& parameters, const FitResult& fit,
                      const std::map<std::string, double>& known) {
  std::vector<Estimate> estimates = fit.parameters;
  estimates.insert(estimates.end(), fit.combinations.begin(), fit.combinations.end());
  Index width = least_name_width;
  for (const Estimate& estimate : estimates) width = std::max(width, estimate.name.size());
  std::string text =
      fmt::format("{:<{}} {:>12} {:>10} {:>10} {:>10}{}\n", "parameter (E: MPa)", width, "value",
                  "total_std", "std", "spread", known.empty() ? "" : "      truth  off in std");
  const Budget& budget = fit.budget;
  for (Index row = 0; row < estimates.size(); ++row) {
    text += summarise(estimates[row],
                      budget.is_whole() ? std::optional(budget.total(row)) : std::nullopt, width,
                      known);
  }
  if (budget.is_whole()) text += summarise(budget, estimates);
  text += strong_correlations(fit);
  if (fit.posterior) text += summarise(parameters, *fit.posterior, width);
  if (fit.front.size() > 1)
    text += fmt::format("the Pareto front has {} points\n", fit.front.size());
  return text;
}

std::string summarise(const Problem& problem, const LoadFit& fit) {
  std::vector<std::string> parts;
  for (const Estimate& estimate : fit.parameters) {
    if (!estimate.identifiable) continue;
    const int decimals = decimals_for(estimate.std);
    parts.push_back(fmt::format("{} = {:.{}f} +- {:.{}f}", estimate.name, estimate.value, decimals,
                                estimate.std, decimals));
  }
  if (parts.empty()) parts.emplace_back("fixes no parameter");
  return fmt::format("{} alone: {}\n", problem.experiments[fit.load].name(),
                     fmt::join(parts, ", "));
}

}  // namespace

std::string summarise(const Findings& findings, const std::map<std::string, double>& known) {
  const Problem& problem = findings.problem();
  const Solution& solution = findings.solution();
  const Record& result = findings.record();
  std::string text;
  if (const FitResult* fit = findings.fit()) {
    text += summarise(problem.parameters, *fit, known);
    for (const LoadFit& own : fit->load_fits) text += summarise(problem, own);
    text += summarise_offsets(problem, fit->cameras);
    if (fit->mapped) text += summarise_maps(*fit->mapped);
  }
  if (const HomogeniseResult* own = findings.homogenised()) text += summarise_tensor(*own);
  if (const SweepResult* sweep = findings.sweep()) text += summarise(problem, *sweep);
  for (Index l = 0; l < solution.loads.size(); ++l)
    text += summarise(problem.experiments[l], solution.loads[l]);
  for (Index l = 0; l < problem.experiments.size(); ++l) {
    if (problem.experiments[l].dvc)
      text += summarise_dvc(problem.experiments[l], solution.of_load(l));
  }
  if (findings.command() == Command::correlate)
    return text + fmt::format("{:.2f} s on {}\n", result.seconds.total, result.device);
  if (const MisfitTotals misfit = total_misfit(problem.experiments, solution); misfit.values > 0) {
    text += fmt::format("chi2 {:.1f} for {} values; rms {:.3g} mm; {} points used, {} dropped\n",
                        misfit.chi2, misfit.values, misfit.rms, misfit.points_used,
                        misfit.points_dropped);
    if (findings.analysis.spec.estimates_sigma())
      text += "sigma is estimated from the residuals, so chi2 does not test the model\n";
  }
  return text + fmt::format(
                    "{} elements, {} full solve{}, {} iterations, {:.2f} s on {}{}{}\n",
                    problem.specimen->elements, result.full_solves,
                    result.full_solves == 1 ? "" : "s", result.iterations, result.seconds.total,
                    result.device,
                    result.shares.size() > 1 ? fmt::format(", {} ranks", result.shares.size()) : "",
                    result.converged ? "" : "; NOT CONVERGED");
}

}  // namespace voxfit
