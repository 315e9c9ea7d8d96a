// Many parameter sets for the price of a few dozen solves.
#pragma once

#include "src/job/job.hpp"
#include "src/problem/reduced_problem.hpp"
#include "src/studies/design.hpp"
#include "src/studies/result.hpp"

namespace voxfit {

/// The parameters, "chi2" where there are measurements, and the components of every reaction.
std::vector<std::string> sweep_headings(const Model& model);

/// The columns that follow the parameters, as rows.
Eigen::MatrixXd sweep_outputs(const Surrogate& surrogate, const Responses& responses);

/// Gets the rows in their order, a block at a time, with a column for each row.
using RowSink = std::function<void(const Eigen::MatrixXd&)>;

Result sweep(const Model& model, const Design& design, const RowSink& sink, kernels::Device& device,
             const Job& job = {}, double accuracy = Options{}.accuracy);

}  // namespace voxfit
