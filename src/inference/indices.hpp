// Sobol's indices: the share of an output's variance that each input causes alone, and in all.
#pragma once

#include <Eigen/Core>
#include <functional>

namespace voxfit {

/// A row for each output, and in the indices a column for each input.
struct SobolIndices {
  Eigen::VectorXd mean, deviation;
  Eigen::MatrixXd first, total;
  Eigen::VectorXd error;  ///< the largest standard error of an output's indices
  std::size_t evaluations;
};

/// `function` takes and gives a column for each point of the unit cube. The points are doubled, up
/// to four times, until the indices are `enough`. The estimators are those of Saltelli et al.
/// (2010) and Jansen (1999).
SobolIndices sobol_indices(const std::function<Eigen::MatrixXd(const Eigen::MatrixXd&)>& function,
                           std::size_t inputs,
                           const std::function<bool(const SobolIndices&)>& enough);

}  // namespace voxfit
