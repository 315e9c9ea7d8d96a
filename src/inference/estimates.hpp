// The fitted values with their standard errors, as a user reads them.
#pragma once

#include "src/parameters/parameters.hpp"
#include "voxfit/outcome.hpp"

namespace voxfit {

/// A standard error, in the units of Parameter::span, beyond which a value is no more than a guess.
inline constexpr double loosest_error = 0.5;

/// Of two moduli that the data fix only together.
struct Ratio : Estimate {
  Index over, under;
};

struct Estimates {
  std::vector<Estimate> parameters;
  Eigen::MatrixXd correlations;
  std::vector<Ratio> combinations;
};

Estimate estimate_at(const Parameter& parameter, const Genes& genes, double gene_error);

/// What counts as a large change of a parameter that has this value, in its own unit.
double large_change_at(const Parameter& parameter, double value);

/// Between two independent estimates of a parameter, in large changes.
struct Difference {
  double size;
  double error;
};

Difference difference_of(const Parameter& parameter, const Estimate& a, const Estimate& b);

/// `root` is that of the genes' covariance. Without the polish, a value near a bound counts as on
/// it.
Estimates estimates_at(const Parameters& parameters, const Genes& genes,
                       const Eigen::MatrixXd& root, bool polished);

}  // namespace voxfit
