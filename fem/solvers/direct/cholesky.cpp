#include "fem/solvers/direct/cholesky.hpp"

#include "kernels/launch/launch.hpp"

namespace voxfit::fem {
namespace {

using kernels::PanelStep;

/// Right sides in one pass over the factor. More would gain little, and need more scratch.
constexpr Index most_sides = 48;

Skyline lay_out(const kernels::Device& device, Supernodes supernodes, Index width) {
  if (device.is_gpu()) return {std::move(supernodes), kernels::widest_gpu_panel, 32};
  if (width == 0) width = best_panel_width(supernodes);
  return {std::move(supernodes), width, 128};
}

}  // namespace

Cholesky::Cholesky(kernels::Device& device, Supernodes supernodes, Index panel_width)
    : device_(&device), skyline_(lay_out(device, std::move(supernodes), panel_width)) {}

std::size_t Cholesky::bytes() const {
  return sizeof(double) * (skyline_.value_count + 3 * skyline_.sum_count) +
         sizeof(Id) * skyline_.rows.size() + sizeof(kernels::Source) * skyline_.sources.size();
}

std::vector<kernels::PlacedBlock> Cholesky::place(const BlockMatrix& matrix) const {
  const Groups& pattern = matrix.pattern();
  std::vector<Id> column_of(pattern.size(), no_id);
  for (Id k = 0; k < skyline_.order.size(); ++k) column_of[skyline_.order[k]] = k;
  std::vector<kernels::PlacedBlock> blocks;
  blocks.reserve((pattern.items.size() + pattern.size()) / 2);
  for (Id column = 0; column < skyline_.order.size(); ++column) {
    const kernels::Panel& panel = skyline_.panels[skyline_.panel_of[column]];
    const Index stride = 3 * Index{panel.height};
    const Id node = skyline_.order[column];
    for (Index item = pattern.start[node]; item < pattern.start[node + 1]; ++item) {
      const Id row = column_of[pattern.items[item]];
      if (row < column || row == no_id) continue;
      const Index place = kernels::first_from(&skyline_.rows[panel.rows], 0, panel.height, row);
      blocks.push_back({panel.values + 3 * ((column - panel.first) * stride + place), stride, {}});
      Eigen::Matrix3d::Map(blocks.back().values.data()) = matrix.block(item).transpose();
    }
  }
  return blocks;
}

kernels::PanelTasks Cholesky::tasks() {
  return {strips_.data(), panels_.data(), rows_.data(), sources_.data(),
          values_.data(), nullptr,        nullptr,      0};
}

template <PanelStep Step>
void Cholesky::launch(kernels::PanelTasks tasks, Index first, Index count) {
  tasks.strips += first;
  for_each_tile(*device_, count, kernels::PanelKernel<Step>{tasks});
}

void Cholesky::factor(const BlockMatrix& matrix) {
  kernels::Device& device = *device_;
  if (values_.size() == 0) {
    strips_ = {device, skyline_.strips};
    panels_ = {device, skyline_.panels};
    rows_ = {device, skyline_.rows};
    sources_ = {device, skyline_.sources};
    values_ = {device, skyline_.value_count};
    sums_ = {device, 3 * skyline_.sum_count};
  }
  {
    const kernels::Buffer<kernels::PlacedBlock> blocks(device, place(matrix));
    values_.clear();
    for_each(device, blocks.size(), kernels::PlaceBlocks{blocks.data(), values_.data()});
  }
  for (const auto& [first, diagonals, below] : skyline_.rounds) {
    launch<PanelStep::update>(tasks(), first, diagonals + below);
    launch<PanelStep::factor>(tasks(), first, diagonals);
    launch<PanelStep::divide>(tasks(), first + diagonals, below);
  }
}

void Cholesky::substitute(kernels::Buffer<double>& x, Index columns) {
  kernels::Buffer<double> more_sums(*device_, columns > 1 ? columns * sums_.size() : 0);
  kernels::PanelTasks sides = tasks();
  sides.x = x.data();
  sides.sums = (columns > 1 ? more_sums : sums_).data();
  sides.columns = columns;
  for (const auto& [first, diagonals, below] : skyline_.rounds) {
    launch<PanelStep::forward_diagonal>(sides, first, diagonals);
    launch<PanelStep::forward_strip>(sides, first + diagonals, below);
  }
  for (Index round = skyline_.rounds.size(); round-- > 0;) {
    const auto [first, diagonals, below] = skyline_.rounds[round];
    launch<PanelStep::backward_strip>(sides, first + diagonals, below);
    launch<PanelStep::backward_diagonal>(sides, first, diagonals);
  }
}

Eigen::MatrixXd Cholesky::solve(const Eigen::Ref<const Eigen::MatrixXd>& forces) {
  const std::vector<Id>& order = skyline_.order;
  const Index count = forces.cols();
  Eigen::MatrixXd solutions = Eigen::MatrixXd::Zero(forces.rows(), forces.cols());
  for (Index first = 0; first < count; first += most_sides) {
    const Index columns = std::min(most_sides, count - first);
    std::vector<double> values(3 * order.size() * columns);
    const auto at = [&](Index k) {
      return Eigen::MatrixX3d::Map(&values[3 * k * columns], columns, 3).transpose();
    };
    for (Index k = 0; k < order.size(); ++k)
      at(k) = forces.block(3 * Index{order[k]}, first, 3, columns);
    kernels::Buffer<double> x(*device_, values);
    substitute(x, columns);
    values = x.download();
    for (Index k = 0; k < order.size(); ++k)
      solutions.block(3 * Index{order[k]}, first, 3, columns) = at(k);
  }
  return solutions;
}

}  // namespace voxfit::fem
