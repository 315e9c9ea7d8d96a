// Where solves or a search have not come to their end.
#pragma once

#include "src/optimise/optimum.hpp"
#include "src/problem/full_batch.hpp"

namespace voxfit {

void check_solves(const Problem& problem, const Solution& solution, Verdict& verdict);

void check_batch(const FullBatch& batch, Verdict& verdict);

/// For an optimum that was not found in so many `rounds`.
void warn_of_unfinished_search(const Optimum& optimum, Index rounds, bool out_of_time,
                               Verdict& verdict);

void warn_of_unfinished_errors(Verdict& verdict);
void warn_of_unfinished_checks(Verdict& verdict);

/// Evolution alone can stall on the floor of a narrow valley, and take that for the optimum.
void check_unpolished(const Surrogate& surrogate, const Genes& genes, Verdict& verdict);

}  // namespace voxfit
