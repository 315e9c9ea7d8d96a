// How the ranks of a launch share a job.
#pragma once

#include "fem/ranks/launch.hpp"
#include "src/app/memory.hpp"
#include "src/job/job.hpp"

namespace voxfit {

/// Sets the job's teams, and cuts the model down to this rank's share where they split it. Returns
/// false on a rank that has no part in the job.
bool share_out(const fem::Communicator& launched, Work work, Model& model, Job& job);

/// A search is repeated on every rank, and gives the same numbers only on the same kind of device.
void require_alike(const fem::Communicator& comm, const kernels::Device& device);

/// Has each rank evaluate its share of the columns, which it may get none of, and gives all ranks
/// all results. Those have `height` rows.
Eigen::MatrixXd spread_columns(
    const fem::Communicator& comm, const Eigen::MatrixXd& columns, Index height,
    const std::function<Eigen::MatrixXd(const Eigen::MatrixXd& own)>& evaluate);

}  // namespace voxfit
