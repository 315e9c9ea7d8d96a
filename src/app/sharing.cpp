#include "src/app/sharing.hpp"

#include "fem/mesh/partition.hpp"
#include "fem/mesh/shares.hpp"

namespace voxfit {
namespace {

/// With fewer elements a rank, messages take most of a split solve.
constexpr Index least_split_elements = 10'000;
/// What a run of voxels along x costs multigrid beyond its elements, as a solid cube beside a bone
/// shows. A surface brings more nodes and more coarse elements.
constexpr Index elements_a_run = 5;

bool splits(const Case& spec, Command command, Index elements, Index ranks) {
  const bool pays = spec.solver.options.method == fem::Method::substructure ||
                    elements >= ranks * least_split_elements;
  return command == Command::solve || spec.solver.split.value_or(spec.may_split() && pays);
}

}  // namespace

bool leaves_ranks_idle(const Case& spec, Command command) {
  return command == Command::solve && !spec.solver.options.splits();
}

std::optional<fem::Communicator> share_out(const fem::Communicator& readers, Command command,
                                           const Case& spec, SegmentedSpecimen& specimen,
                                           Job& job) {
  if (readers.alone()) return readers;
  fem::Solid& solid = specimen.solid;
  if (!splits(spec, command, specimen.whole.elements, readers.size())) {
    solid = gathered(std::move(solid), readers);
    job.comm = job.spread = readers;
    return fem::Communicator();
  }
  const fem::Groups shares =
      bisect(solid, readers.size(), readers, spec.solver.options.factors() ? 0 : elements_a_run);
  solid = dealt(solid, shares, readers);
  if (readers.rank() >= shares.size()) return std::nullopt;
  return job.comm = {readers.rank(), shares.size()};
}

}  // namespace voxfit
