#include "src/job/ranks.hpp"

#include "src/base/errors.hpp"

namespace voxfit {
namespace {

/// With fewer elements a rank, messages take most of a split solve.
constexpr Index least_split_elements = 10'000;

bool splits(const Model& model, Work work, Index ranks) {
  const SolverSpec& solver = model.spec.solver;
  if (work == Work::solve) return solver.options.splits();
  const bool pays = solver.options.method == fem::Method::substructure ||
                    model.elements >= ranks * least_split_elements;
  return solver.split.value_or(model.spec.may_split() && pays);
}

}  // namespace

bool share_out(const fem::Communicator& launched, Work work, Model& model, Job& job) {
  if (launched.alone()) return true;
  if (splits(model, work, launched.size())) {
    const fem::Groups pieces = bisect(model.mesh, launched.size());
    if (launched.rank() >= pieces.size()) return false;
    job.comm = {launched.rank(), pieces.size()};
    model.confine(pieces[launched.rank()], job.comm);
  } else if (work != Work::solve) {
    job.comm = job.spread = launched;
  } else {
    model.warnings.emplace_back(
        "only the first rank solves, since only multigrid and substructuring split a model");
    return launched.leads();
  }
  return true;
}

void require_alike(const fem::Communicator& comm, const kernels::Device& device) {
  const int kind = device.is_gpu() ? -1 : static_cast<int>(kernels::instruction_sets().back());
  if (comm.agrees_on(kind)) return;
  throw InputError(
      "a fit or a sweep needs a GPU on every rank, or CPUs with the same vector instructions; "
      "choose "
      "machines of one kind, or --device cpu");
}

Eigen::MatrixXd spread_columns(
    const fem::Communicator& comm, const Eigen::MatrixXd& columns, Index height,
    const std::function<Eigen::MatrixXd(const Eigen::MatrixXd&)>& evaluate) {
  const Index first = comm.first_of(comm.rank(), columns.cols());
  const Index count = comm.first_of(comm.rank() + 1, columns.cols()) - first;
  const Eigen::MatrixXd own =
      count > 0 ? evaluate(columns.middleCols(first, count)) : Eigen::MatrixXd();
  const std::vector<double> all = comm.gather(std::vector(own.data(), own.data() + own.size()));
  return Eigen::MatrixXd::Map(all.data(), height, columns.cols());
}

}  // namespace voxfit
