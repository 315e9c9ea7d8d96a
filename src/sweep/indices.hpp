// Sobol's indices: the share of an output's variance that each input causes alone, and in all.
#pragma once

#include <Eigen/Core>
#include <functional>

namespace voxfit {

/// A row for each output, and in the indices a column for each input.
struct SobolIndices {
  Eigen::VectorXd mean, deviation;
  Eigen::MatrixXd first, total;
};

/// `function` takes and gives a column for each point of the unit cube. It is called inputs + 2
/// times, with `points` points. The estimators are those of Saltelli et al. (2010) and Jansen
/// (1999).
SobolIndices sobol_indices(const std::function<Eigen::MatrixXd(const Eigen::MatrixXd&)>& function,
                           std::size_t inputs, std::size_t points);

}  // namespace voxfit
