// What every command's result has: how it ended, and what it cost.
#pragma once

#include "fem/ranks/launch.hpp"
#include "src/problem/full_problem.hpp"
#include "src/studies/analysis.hpp"

namespace voxfit {

struct Seconds {
  double read = 0;
  double setup = 0;
  double solve = 0;
  double write = 0;
  double total = 0;
};

/// What one rank had and did.
struct RankShare {
  Index elements;
  std::size_t peak_memory;
  fem::Traffic traffic;
};

struct Record : Verdict {
  bool out_of_time = false;
  std::string device;
  Index evaluations = 0;  ///< of sets of parameters, by a search or a sweep
  Index full_solves = 0;
  Index iterations = 0;
  Seconds seconds;
  std::vector<RankShare> shares;   ///< empty without a launcher
  std::optional<Checksum> inputs;  ///< where there is a checkpoint
  Index resumed_steps = 0;

  void add_work(const FullProblem& full);
  /// Names the devices, puts the analysis's warnings first, and says if the time limit ended the
  /// work.
  void conclude(const Analysis& analysis, const Job& job, const kernels::Device& first);
  void conclude(const Analysis& analysis, const FullProblem& full) {
    conclude(analysis, full.job(), full.device());
  }
};

}  // namespace voxfit
