// Many parameter sets for the price of a few dozen solves.
#pragma once

#include "src/inference/indices.hpp"
#include "src/problem/training.hpp"
#include "src/studies/design.hpp"
#include "src/studies/record.hpp"

namespace voxfit {

struct SweepResult : Record {
  Index rows = 0;                            ///< that were written
  Index basis = 0;                           ///< vectors, of all loads
  ReducedError error;                        ///< at the rows that were confirmed
  std::vector<std::optional<Point>> sigmas;  ///< for each load with measured displacements
  std::vector<Influence> influences;
  Columns sample;  ///< some of the rows, from all over
};

/// The parameters, "chi2" where there are measurements, and the components of every reaction.
std::vector<std::string> sweep_headings(const Problem& problem);

/// The columns that follow the parameters, as rows.
Eigen::MatrixXd sweep_outputs(const ReducedProblem& reduced, const Responses& responses);

/// Gets the rows in their order, a block at a time, with a column for each row.
using RowSink = std::function<void(const Eigen::MatrixXd&)>;

SweepResult sweep(const Analysis& analysis, const Design& design, const RowSink& sink,
                  kernels::Device& device, const Job& job = {},
                  double accuracy = Options{}.accuracy);

}  // namespace voxfit
