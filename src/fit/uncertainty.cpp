#include "src/fit/uncertainty.hpp"

#include <fmt/format.h>

#include <Eigen/SVD>
#include <algorithm>

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// Standard errors of log E and of nu, beyond which a value is no more than a guess.
constexpr double loosest_modulus = 0.5;
constexpr double loosest_poisson = 0.15;
/// A prior this wide only keeps the covariance finite.
constexpr double open_error = 1e3;

/// A matrix whose row norms are the standard errors of log E and nu.
MatrixXd covariance_root(const Parameters& parameters, const MatrixXd& jacobian) {
  const Index count = parameters.size();
  MatrixXd natural(jacobian.rows() + count, count);
  natural << jacobian, MatrixXd::Identity(count, count) / open_error;
  for (Index j = 0; j < count; ++j) natural.col(j).head(jacobian.rows()) /= parameters[j].width();
  const Eigen::JacobiSVD<MatrixXd> svd(natural, Eigen::ComputeFullV);
  return svd.matrixV() * svd.singularValues().cwiseInverse().asDiagonal();
}

std::string remedy(const Model& model, const Parameter& parameter) {
  const auto& materials = model.spec.materials;
  const bool all_moduli_fitted = std::all_of(materials.begin(), materials.end(),
                                             [](const auto& m) { return m.modulus.fitted(); });
  if (parameter.is_modulus() && all_moduli_fitted && !model.has_measured_force()) {
    return "prescribed displacements leave the scale of the moduli open; a measured 'reaction', an "
           "applied 'force' or one known modulus would fix it";
  }
  return fmt::format(
      "more or less noisy points in and around '{}', a load that strains it {}, or a known value "
      "for "
      "another parameter would fix it",
      materials[parameter.material].name, parameter.is_modulus() ? "more" : "across the load too");
}

void find_combinations(const Parameters& parameters, const MatrixXd& root, Result& result) {
  for (Index a = 0; a < parameters.size(); ++a) {
    for (Index b = a + 1; b < parameters.size(); ++b) {
      const Estimate& first = result.parameters[a];
      const Estimate& second = result.parameters[b];
      const double error = (root.row(a) - root.row(b)).norm();
      if (!parameters[a].is_modulus() || !parameters[b].is_modulus() || first.identifiable ||
          second.identifiable || error > loosest_modulus) {
        continue;
      }
      const double ratio = first.value / second.value;
      result.combinations.push_back({first.name + "/" + second.name, ratio, ratio * error});
    }
  }
}

}  // namespace

void estimate_parameters(const Model& model, const Genes& genes, const MatrixXd& jacobian,
                         Result& result) {
  const MatrixXd root = covariance_root(model.parameters, jacobian);
  // Evolution alone approaches a bound without landing on it.
  const double margin = model.spec.search.polish ? 1e-9 : 1e-3;
  for (Index j = 0; j < model.parameters.size(); ++j) {
    const Parameter& parameter = model.parameters[j];
    const double value = parameter.value(genes);
    const double error = root.row(j).norm();
    const Estimate& estimate = result.parameters.emplace_back(
        Estimate{parameter.name, value,
                 error > open_error / 100 ? HUGE_VAL : error * (parameter.is_modulus() ? value : 1),
                 error <= (parameter.is_modulus() ? loosest_modulus : loosest_poisson),
                 genes(j) < margin || genes(j) > 1 - margin});
    if (!estimate.identifiable) {
      result.warnings.push_back(
          fmt::format("the data do not fix {}: {}", parameter.name, remedy(model, parameter)));
    } else if (estimate.at_bound) {
      result.warnings.push_back(
          fmt::format("{} ended at the {} end of its range, so the data ask for a value beyond it "
                      "and the error "
                      "bars do not hold; widen the range, or check the units and the loads",
                      parameter.name, genes(j) < 0.5 ? "lower" : "upper"));
    }
  }
  find_combinations(model.parameters, root, result);
}

void judge_misfit(const Model& model, Result& result) {
  for (Index l = 0; l < model.loads.size(); ++l) {
    const Load& load = model.loads[l];
    for (const auto& [row, value, sigma] : load.comparison.reactions()) {
      const double modelled = result.loads[l].reactions[row / 3][row % 3];
      if (std::abs(modelled - value) <= 5 * sigma) continue;
      result.warnings.push_back(fmt::format(
          "the reaction of '{}' in load '{}' is {:.5g} N in {}, and {:.5g} N were measured{}",
          load.boundaries[row / 3].name, load.name, modelled, column_keys[row % 3], value,
          modelled * value < 0 ? "; check the sign: a reaction is the force on the specimen" : ""));
    }
  }
  const MisfitTotals totals = total_misfit(model, result);
  const auto expected = static_cast<double>(totals.values);
  if (totals.chi2 > 1.2 * expected + 5 * std::sqrt(2 * expected)) {
    result.warnings.push_back(fmt::format(
        "the residuals are {:.3g} times the given sigma, so the error bars are too narrow: the "
        "noise is larger than stated, or the model is wrong",
        std::sqrt(totals.chi2 / expected)));
  }
}

}  // namespace voxfit
