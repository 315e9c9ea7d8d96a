// Sobol's indices: the share of an output's variance that each input causes alone, and in all.
#pragma once

#include <Eigen/Core>
#include <functional>
#include <string>

namespace voxfit {

/// A row for each output, and in the indices a column for each input.
struct SobolIndices {
  Eigen::VectorXd mean, deviation;
  Eigen::MatrixXd first, total;
  Eigen::VectorXd error;  ///< the largest standard error of an output's indices
  std::size_t evaluations;
};

/// Sobol's indices of one output, for each parameter.
struct Influence {
  std::string output;
  Eigen::VectorXd first, total;
  double error;  ///< the largest standard error among them
};

/// The standard error of an index that more points are spent on reaching.
inline constexpr double wanted_index_error = 0.01;

/// `function` takes and gives a column for each point of the unit cube. The points are doubled, up
/// to four times, until the indices are `enough`. The estimators are those of Saltelli et al.
/// (2010) and Jansen (1999).
SobolIndices sobol_indices(const std::function<Eigen::MatrixXd(const Eigen::MatrixXd&)>& function,
                           std::size_t inputs,
                           const std::function<bool(const SobolIndices&)>& enough);

}  // namespace voxfit
