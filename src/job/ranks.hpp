// Work that the ranks of a job repeat, or share out.
#pragma once

#include <functional>

#include "fem/ranks/communicator.hpp"
#include "kernels/runtime/device.hpp"
#include "src/base/types.hpp"

namespace voxfit {

/// A search is repeated on every rank, and gives the same numbers only on the same kind of device.
void require_alike(const fem::Communicator& comm, const kernels::Device& device);

/// Has each rank evaluate its share of the columns, which it may get none of, and gives all ranks
/// all results. Those have `height` rows.
Eigen::MatrixXd spread_columns(
    const fem::Communicator& comm, const Eigen::MatrixXd& columns, Index height,
    const std::function<Eigen::MatrixXd(const Eigen::MatrixXd& own)>& evaluate);

}  // namespace voxfit
