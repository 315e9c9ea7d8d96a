#include "fem/solvers/relaxation/relaxation.hpp"

#include <algorithm>

#include "kernels/launch/launch.hpp"

namespace voxfit::fem {
namespace {

using kernels::flat;
using kernels::flat_size;

/// The coarse start may cost as much as this many iterations on each level.
constexpr Index start_iterations = 3;
/// A box with fewer nodes along every side converges in few sweeps without a coarse start.
constexpr Index least_coarsened_side = 8;

/// The coarse node that is corner k around a fine one. Each has weight 1/8, and some repeat.
Triple<Index> coarse_corner(const Triple<Index>& node, Index k) {
  return {(node[0] + (k & 1)) / 2, (node[1] + (k >> 1 & 1)) / 2, (node[2] + (k >> 2)) / 2};
}

}  // namespace

Relaxation::Relaxation(Device& device, const Mesh& mesh, Index cache_size)
    : device_(&device),
      cache_size_(cache_size),
      box_(mesh),
      places_(box_.places(mesh)),
      device_places_(device, places_),
      forces_(kernels::zero_nodes<float>(device, box_.node_count())),
      step_(kernels::zero_nodes<float>(device, box_.node_count())),
      sum_(device, 1) {}

Relaxation::BoxLoad Relaxation::finest_load() const {
  const Index count = box_.node_count();
  BoxLoad load{std::vector<std::uint8_t>(count), Nodes(count), Nodes(count)};
  const Entries& held = loading_->held();
  for (Index i = 0; i < held.entries.size(); ++i) {
    const Id place = places_[entry_node(held.entries[i])];
    load.held[place] |= kernels::bit(entry_component(held.entries[i]));
    load.prescribed[place][entry_component(held.entries[i])] = static_cast<float>(held.values[i]);
    load.forces[place][3] = load.held[place];
  }
  const Entries& forces = loading_->forces();
  for (Index i = 0; i < forces.entries.size(); ++i) {
    load.forces[places_[entry_node(forces.entries[i])]][entry_component(forces.entries[i])] =
        static_cast<float>(forces.values[i] / stiffness_unit_);
  }
  return load;
}

void Relaxation::prepare(const Loading& loading, const Elasticity& materials) {
  loading_ = &loading;
  materials_ = materials;
  stiffness_unit_ = box_.spacing()[0] * largest_scale(materials);
  const BoxLoad load = finest_load();
  forces_.upload(load.forces);
  grid_.emplace(*device_, box_, load.held, materials, stiffness_unit_, cache_size_);
}

/// The solution on the next coarser box, interpolated to this one. `work` is in node passes.
Relaxation::Nodes Relaxation::solve_coarser(  // NOLINT(misc-no-recursion)
    const VoxelBox& box, const BoxLoad& load, Index work) const {
  const Index longest = std::ranges::max(box.node_size());
  Nodes start(box.node_count());
  if (longest < least_coarsened_side) return start;

  const VoxelBox coarse = box.coarsened();
  const Index count = coarse.node_count();
  BoxLoad coarse_load{std::vector<std::uint8_t>(count), Nodes(count), Nodes(count)};
  for (Index i = 0; i < box.node_count(); ++i) {
    const Triple<Index> node = box.node(i);
    for (Index k = 0; k < 8; ++k)
      coarse_load.forces[coarse.place(coarse_corner(node, k))] += 0.125F * load.forces[i];
    const Index nearest = coarse.place(coarse_corner(node, 7));
    coarse_load.held[nearest] |= load.held[i];
    for (Index c = 0; c < 3; ++c) {
      if ((load.held[i] & kernels::bit(c)) != 0)
        coarse_load.prescribed[nearest][c] = load.prescribed[i][c];
    }
  }
  Nodes u = solve_coarser(coarse, coarse_load, work);
  for (Index i = 0; i < count; ++i) {
    coarse_load.forces[i][3] = coarse_load.held[i];
    for (Index c = 0; c < 3; ++c) {
      if ((coarse_load.held[i] & kernels::bit(c)) != 0) u[i][c] = coarse_load.prescribed[i][c];
    }
  }

  // Gauss-Seidel needs about as many sweeps as the square of the longest side.
  SingleVector solution(*device_, u);
  StencilGrid(*device_, coarse, coarse_load.held, materials_, stiffness_unit_, cache_size_)
      .relax({*device_, coarse_load.forces}, solution, std::min(longest * longest, work / count));
  u = solution.download();
  for (Index i = 0; i < start.size(); ++i) {
    for (Index k = 0; k < 8; ++k)
      start[i] += 0.125F * u[coarse.place(coarse_corner(box.node(i), k))];
  }
  return start;
}

void Relaxation::add_step(double scale, DoubleVector& u) const {
  for_each(*device_, places_.size(),
           kernels::FromBox{device_places_.data(), step_.data(), scale, u.data()});
}

void Relaxation::add_coarse_start(DoubleVector& u) {
  step_.upload(solve_coarser(box_, finest_load(), start_iterations * passes * box_.node_count()));
  add_step(1, u);
}

double Relaxation::improve(const DoubleVector& residual, double residual_norm, DoubleVector& u) {
  for_each(
      *device_, places_.size(),
      kernels::ToBox{device_places_.data(), residual.data(), 1 / residual_norm, forces_.data()});
  step_.clear();
  grid_->relax(forces_, step_, passes);
  const double scale = residual_norm / stiffness_unit_;
  add_step(scale, u);
  return scale * std::sqrt(total(*device_, flat_size(step_),
                                 kernels::Dot<float>{flat(step_), flat(step_)}, sum_));
}

}  // namespace voxfit::fem
