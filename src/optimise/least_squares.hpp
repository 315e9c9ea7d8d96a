// A misfit as a sum of squares, and the covariance that its curvature gives.
#pragma once

#include <functional>

#include "src/base/types.hpp"

namespace voxfit {

struct Linearisation {
  /// -2 log of the likelihood, up to a constant. It is chi2 where sigma is given.
  double deviance = 0;
  Eigen::VectorXd residuals;  ///< in units of sigma
  Eigen::MatrixXd jacobian;   ///< by the genes
};

/// The jacobian may be left out where it is not asked for.
using LeastSquares = std::function<Linearisation(const Genes&, bool with_jacobian)>;

/// A standard error of this many large changes (see Surrogate::spans) means that the data say
/// nothing.
inline constexpr double open_error = 10;

/// A matrix R with R R' = (J' J)^-1, so that its row norms are the genes' standard errors. Its
/// columns are the independent combinations, the least certain last.
Eigen::MatrixXd covariance_root(const Eigen::VectorXd& spans, const Linearisation& misfit);

}  // namespace voxfit
