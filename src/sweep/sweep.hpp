// Many parameter sets for the price of a few dozen solves.
#pragma once

#include "src/job/job.hpp"
#include "src/result.hpp"
#include "src/sweep/design.hpp"

namespace voxfit {

/// Of forces, relative to a load's largest. chi2 gets ten times as much.
inline constexpr double default_sweep_accuracy = 1e-3;

/// The parameters, "chi2" where there are measurements, and the components of every reaction.
std::vector<std::string> sweep_headings(const Model& model);

/// Gets the rows in their order, a block at a time, with a column for each row.
using RowSink = std::function<void(const Eigen::MatrixXd&)>;

Result sweep(const Model& model, const Design& design, const RowSink& sink, kernels::Device& device,
             const Job& job = {}, double accuracy = default_sweep_accuracy);

}  // namespace voxfit
