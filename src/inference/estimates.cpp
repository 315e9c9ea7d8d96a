#include "src/inference/estimates.hpp"

#include "fem/dense/algebra.hpp"
#include "src/optimise/least_squares.hpp"

namespace voxfit {
namespace {

/// `natural` is a root in the units of Parameter::span, where a modulus is its logarithm.
void add_ratios(const Parameters& parameters, const Eigen::MatrixXd& natural, Estimates& result) {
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

}  // namespace

Estimate estimate_at(const Parameter& parameter, const Genes& genes, double gene_error) {
  const double error = gene_error * parameter.span();
  return {.name = parameter.name,
          .value = parameter.value(genes),
          .std = error > open_error ? HUGE_VAL : gene_error * parameter.slope(genes),
          .identifiable = error <= loosest_error};
}

double large_change_at(const Parameter& parameter, double value) {
  return parameter.is_modulus() ? value
                                : (parameter.map.high - parameter.map.low) / parameter.span();
}

Difference difference_of(const Parameter& parameter, const Estimate& a, const Estimate& b) {
  return {std::abs(parameter.gene_of(a.value) - parameter.gene_of(b.value)) * parameter.span(),
          std::hypot(a.std / large_change_at(parameter, a.value),
                     b.std / large_change_at(parameter, b.value))};
}

Estimates estimates_at(const Parameters& parameters, const Genes& genes,
                       const Eigen::MatrixXd& root, bool polished) {
  // Evolution alone approaches a bound without landing on it.
  const double margin = polished ? 1e-9 : 1e-3;
  Estimates result;
  for (Index j = 0; j < parameters.size(); ++j) {
    result.parameters.push_back(estimate_at(parameters[j], genes, root.row(j).norm()));
    result.parameters[j].at_bound = genes(j) < margin || genes(j) > 1 - margin;
  }
  const Eigen::MatrixXd directions = root.rowwise().normalized();
  result.correlations = dense::times_transposed(directions, directions);
  add_ratios(parameters, parameters.spans().asDiagonal() * root, result);
  return result;
}

}  // namespace voxfit
