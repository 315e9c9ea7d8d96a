#include "src/job/ranks.hpp"

#include "src/base/errors.hpp"

namespace voxfit {

void require_alike(const fem::Communicator& comm, const kernels::Device& device) {
  const int kind = device.is_gpu() ? -1 : static_cast<int>(kernels::instruction_sets().back());
  if (comm.agrees_on(kind)) return;
  throw InputError(
      "a fit or a sweep needs a GPU on every rank, or CPUs with the same vector instructions; "
      "choose machines of one kind, or --device cpu");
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
