#include "src/app/sharing.hpp"

namespace voxfit {
namespace {

/// With fewer elements a rank, messages take most of a split solve.
constexpr Index least_split_elements = 10'000;

bool splits(const Analysis& analysis, Command command, Index ranks) {
  const SolverSpec& solver = analysis.spec.solver;
  if (command == Command::solve) return solver.options.splits();
  const bool pays = solver.options.method == fem::Method::substructure ||
                    analysis.problem.specimen->elements >= ranks * least_split_elements;
  return solver.split.value_or(analysis.spec.may_split() && pays);
}

}  // namespace

bool share_out(const fem::Communicator& launched, Command command, Analysis& analysis, Job& job) {
  if (launched.alone()) return true;
  if (splits(analysis, command, launched.size())) {
    const fem::Groups shares = bisect(analysis.problem.mesh(), launched.size());
    if (launched.rank() >= shares.size()) return false;
    job.comm = {launched.rank(), shares.size()};
    analysis.problem.confine(shares[launched.rank()], job.comm);
  } else if (command != Command::solve) {
    job.comm = job.spread = launched;
  } else {
    warn(analysis.warnings, code::idle_ranks,
         "only the first rank solves, since only multigrid and substructuring split a model");
    return launched.leads();
  }
  return true;
}

}  // namespace voxfit
