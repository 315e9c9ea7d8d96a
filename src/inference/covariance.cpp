#include "src/inference/covariance.hpp"

#include <fmt/format.h>

#include <Eigen/Eigenvalues>
#include <algorithm>

#include "src/diagnostics/misfit_checks.hpp"
#include "src/inference/correlation.hpp"
#include "src/inference/halves.hpp"

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using Warnings = std::vector<std::string>;

/// A standard error, in the units of Parameter::span, beyond which a value is no more than a guess.
constexpr double loosest_error = 0.5;
/// A correlation between neighbours below this widens the error bars, and is not worth a warning.
constexpr double least_structure = 0.05;
/// Residuals this far below the noise are those of exact data, and their structure is the solver's.
constexpr double least_level = 0.1;

/// Roots of the genes' covariance.
struct Roots {
  MatrixXd independent;
  MatrixXd expected;  ///< with what windows and measured boundaries explain
  MatrixXd reported;  ///< with any correlation
};

/// Nothing that is estimated from the residuals may narrow an error bar.
MatrixXd widened(const MatrixXd& root, const MatrixXd& added) {
  const Eigen::SelfAdjointEigenSolver<MatrixXd> eigen(added);
  const VectorXd factors = (1 + eigen.eigenvalues().array().max(0)).sqrt();
  return root * eigen.eigenvectors() * factors.asDiagonal() * eigen.eigenvectors().transpose();
}

Roots find_roots(const Model& model, std::vector<Evidence> evidence, const MatrixXd& leak,
                 Result& result, Warnings& warnings) {
  for (Evidence& load : evidence) load.eliminate_nuisance();
  const MatrixXd root = covariance_root(model.parameters, condense(evidence));
  MatrixXd expected = leak;
  MatrixXd reported = leak;
  for (const Evidence& load : evidence) {
    const Cloud& used = model.loads[load.load].comparison.measurement().used;
    if (used.size() == 0) continue;
    LoadSolution& solution = result.loads[load.load];
    const Eigen::Index values = used.values.size();
    // A robust loss has already discounted a cluster of wild points.
    const VectorXd pulls =
        load.residuals.head(values).cwiseProduct(solution.misfit.trust.cwiseSqrt());
    const Correlation correlation =
        find_correlation(used.positions, pulls.reshaped(used.values.rows(), Eigen::AutoSize),
                         load.jacobian.topRows(values) * root, load.nuisance.cols() + root.cols());
    solution.neighbour_correlation = correlation.neighbours;
    reported += correlation.covariance;
    if (correlation.reach <= 1.8 * model.spec.loads[load.load].measured->window ||
        correlation.neighbours < least_structure || solution.misfit.level < least_level) {
      expected += correlation.covariance;
      continue;
    }
    warnings.push_back(fmt::format(
        "the residuals of load '{}' have structure{}: neighbours correlate by {:.2f}, and less so "
        "up to {:.3g} mm. The model is wrong, as where a rough end has too little 'depth', or the "
        "subvolumes overlap more than 'window' says. The error bars are widened for it, but cannot "
        "hold a bias",
        model.loads[load.load].name,
        correlation.neighbours > 0.5 ? ", and chi2 is far above the noise from point to point" : "",
        correlation.neighbours, correlation.reach));
  }
  return {root, widened(root, expected), widened(root, reported)};
}

std::string remedy(const Model& model, const Parameter& parameter) {
  if (parameter.is_modulus() && model.scale_is_open()) {
    return "prescribed displacements leave the scale of the moduli open; a measured 'reaction', an "
           "applied 'force' or one known modulus would fix it";
  }
  return fmt::format(
      "more or less noisy points in and around '{}', a load that strains it {}, or a known value "
      "for another parameter would fix it",
      model.spec.materials[parameter.material].name,
      parameter.constant == Constant::poisson ? "across the load too" : "more");
}

Estimate estimate_at(const Parameter& parameter, const Genes& genes, double gene_error) {
  const double error = gene_error * parameter.span();
  return {.name = parameter.name,
          .value = parameter.value(genes),
          .std = error > open_error ? HUGE_VAL : gene_error * parameter.slope(genes),
          .identifiable = error <= loosest_error};
}

void report_values(const Model& model, const Genes& genes, const MatrixXd& root, Result& result,
                   Warnings& warnings) {
  // Evolution alone approaches a bound without landing on it.
  const double margin = model.spec.search.polish ? 1e-9 : 1e-3;
  for (Index j = 0; j < model.parameters.size(); ++j) {
    const Parameter& parameter = model.parameters[j];
    Estimate& estimate =
        result.parameters.emplace_back(estimate_at(parameter, genes, root.row(j).norm()));
    estimate.at_bound = genes(j) < margin || genes(j) > 1 - margin;
    if (!estimate.identifiable) {
      warnings.push_back(
          fmt::format("the data do not fix {}: {}", parameter.name, remedy(model, parameter)));
    } else if (estimate.at_bound) {
      warnings.push_back(fmt::format(
          "{} ended at the {} end of its range, so the data ask for a value beyond it and the "
          "error bars do not hold; widen the range, or check the units and the loads",
          parameter.name, genes(j) < 0.5 ? "lower" : "upper"));
    }
  }
  result.correlations = root.rowwise().normalized() * root.rowwise().normalized().transpose();
}

/// `natural` is a root in the units of Parameter::span, where a modulus is its logarithm.
void report_ratios(const Parameters& parameters, const MatrixXd& natural, Result& result) {
  for (Index a = 0; a < parameters.size(); ++a) {
    for (Index b = a + 1; b < parameters.size(); ++b) {
      const Estimate& first = result.parameters[a];
      const Estimate& second = result.parameters[b];
      const double error = (natural.row(a) - natural.row(b)).norm();
      if (!parameters[a].is_modulus() || !parameters[b].is_modulus() || first.identifiable ||
          second.identifiable || error > loosest_error)
        continue;
      const double ratio = first.value / second.value;
      result.combinations.push_back({{first.name + "/" + second.name, ratio, ratio * error}, a, b});
    }
  }
}

void report_open_combinations(const Parameters& parameters, const MatrixXd& natural,
                              Warnings& warnings) {
  for (const auto& combination : natural.colwise()) {
    Index most = 0;
    const double largest = combination.cwiseAbs().maxCoeff(&most);
    if (largest <= loosest_error) continue;
    std::array<std::vector<std::string>, 2> names;
    for (Index j = 0; j < parameters.size(); ++j) {
      if (std::abs(combination(j)) > 0.1 * largest)
        names[combination(j) * combination(most) > 0 ? 0 : 1].push_back(parameters[j].name);
    }
    if (names[0].size() + names[1].size() < 2) continue;
    warnings.push_back(fmt::format(
        "the data leave a combination open: the misfit hardly changes when {} {}",
        fmt::join(names[0], " and "),
        names[1].empty() ? std::string("rise together")
                         : fmt::format("go{} up and {} down", names[0].size() == 1 ? "es" : "",
                                       fmt::join(names[1], " and "))));
  }
}

void report_halves(const Model& model, const Halves& halves, const Roots& roots, Result& result,
                   Warnings& warnings) {
  const std::string axis = column_keys[halves.axis];
  Eigen::Vector3d middle = model.box.center();
  middle(halves.axis) = halves.cut;
  const double cut = model.frame.to_physical(to_point(middle))(halves.axis);
  std::array<Refit, 2> refits{{{axis + "-", cut, {}}, {axis + "+", cut, {}}}};
  std::vector<std::string> quarrels;
  for (Index j = 0; j < model.parameters.size(); ++j) {
    const auto& [lower, upper] = halves.sides;
    const double own = roots.independent.row(j).norm();
    const double widening = roots.expected.row(j).norm() / own;
    const Estimate& a = refits[0].parameters.emplace_back(
        estimate_at(model.parameters[j], lower.genes, widening * lower.errors(j)));
    const Estimate& b = refits[1].parameters.emplace_back(
        estimate_at(model.parameters[j], upper.genes, widening * upper.errors(j)));
    // A half that hardly sees a material has no say in it.
    if (!a.identifiable || !b.identifiable || std::max(lower.errors(j), upper.errors(j)) > 10 * own)
      continue;
    // Nor has either where only the forces fix it, which both halves share.
    if (std::max(lower.errors(j), upper.errors(j)) < (1 + 1e-4) * own) continue;
    std::optional<double>& spread = result.parameters[j].spread;
    spread = std::max(spread.value_or(0), std::abs(a.value - b.value) / 2);
    if (std::abs(a.value - b.value) > 4.5 * std::hypot(a.std, b.std))
      quarrels.push_back(fmt::format("{} is {:.6g} and {:.6g}", a.name, a.value, b.value));
  }
  result.refits.insert(result.refits.end(), refits.begin(), refits.end());
  if (quarrels.empty()) return;
  warnings.push_back(
      fmt::format("the halves of the specimen below and above {} = {:.4g} mm disagree beyond their "
                  "noise: {}. Trust 'spread' more than 'std'",
                  axis, cut, fmt::join(quarrels, "; ")));
}

}  // namespace

std::vector<std::string> estimate_parameters(const Model& model, const Genes& genes,
                                             const EvidenceAt& evidence_at, const MatrixXd& leak,
                                             Result& result) {
  Warnings warnings;
  const Roots roots = find_roots(model, evidence_at(genes), leak, result, warnings);
  const VectorXd spans = model.parameters.spans();
  report_values(model, genes, roots.reported, result, warnings);
  report_ratios(model.parameters, spans.asDiagonal() * roots.reported, result);
  report_open_combinations(model.parameters, spans.asDiagonal() * roots.independent, warnings);
  for (const Halves& halves : refit_halves(model, evidence_at, genes))
    report_halves(model, halves, roots, result, warnings);
  const Warnings misses = judge_misfit(model, result.loads);
  warnings.insert(warnings.begin(), misses.begin(), misses.end());
  return warnings;
}

}  // namespace voxfit
