#include "fem/solvers/multigrid/hierarchy.hpp"

#include <algorithm>
#include <functional>

#include "fem/solvers/multigrid/tuning.hpp"
#include "kernels/launch/launch.hpp"
#include "kernels/runtime/threads.hpp"

namespace voxfit::fem {
namespace {

using kernels::flat;
using kernels::flat_size;
using kernels::moment_count;

/// Coarsening stops at a level that is cheap to invert.
constexpr Index coarsest_nodes = 80;

std::vector<Id> slots_of_elements(const std::vector<Id>& elements) {
  std::vector<Id> slots(elements.size());
  for (Index slot = 0; slot < elements.size(); ++slot) {
    if (elements[slot] != no_id) slots[elements[slot]] = static_cast<Id>(slot);
  }
  return slots;
}

bool is_coarsest(const CoarseMesh& mesh) {
  return whole_node_count(mesh) <= coarsest_nodes ||
         mesh.halo.comm().all(mesh.cells.back() == Cell{0, 0, 0});
}

}  // namespace

Hierarchy::Hierarchy(const Stiffness& stiffness)
    : device_(&stiffness.device()),
      stiffness_(&stiffness),
      weights_(*device_, std::vector{point_weights()}) {
  const Mesh& mesh = stiffness.mesh();
  CoarseMesh coarse = coarsen(mesh);
  std::vector<Id> slots;
  while (!is_coarsest(coarse)) {
    slots = add_level(mesh, coarse, slots);
    coarse = coarsen(coarse);
  }
  share_all_nodes(coarse);
  add_level(mesh, coarse, slots);
  for (Index level = 0; level < level_count(); ++level) {
    inverse_diagonals_.push_back(kernels::zero_nodes<float>(*device_, node_count(level)));
  }
}

/// Returns the slot of each of the new level's elements.
std::vector<Id> Hierarchy::add_level(const Mesh& mesh, const CoarseMesh& coarse,
                                     const std::vector<Id>& finer_slots) {
  Device& device = *device_;
  ElementOrder order = order_coarse_elements(device, coarse.cells);
  const Index slot_count = order.elements.size();
  std::vector<Id> slots = slots_of_elements(order.elements);
  const auto upload_members = [&](const Groups& groups, const auto& id_of, const auto& places) {
    std::vector<Id> ids(groups.items.size() + kernels::Members::lookahead);
    std::vector<std::uint8_t> place(groups.items.size());
    kernels::in_parallel(place.size(), [&](Index i) {
      ids[i] = id_of(groups.items[i]);
      place[i] = places[groups.items[i]];
    });
    return MemberLists{{device, groups.start}, {device, ids}, {device, place}};
  };

  CoarseLevel& level = coarse_.emplace_back();
  level.nodes = coarse.node_count();
  level.inverse_size = inverse_cell_size(mesh, coarse_.size());
  level.seam = {device, coarse.halo};
  level.schedule = std::move(order.schedule);
  level.corners = {device, blocked_ids(order.elements, 8, [&](Id element, Index k) {
                     return coarse.corner(element, k);
                   })};
  if (device.is_gpu()) {
    const auto place_of = [&](Index element, Index k) {
      return static_cast<Id>(kernels::blocked(slots[element], k, 8));
    };
    level.own_targets = {device, blocked_ids(order.elements, 8, place_of)};
    level.corner_forces = kernels::zero_nodes<float>(device, 8 * slot_count);
    Groups by_node =
        group_by(coarse.corners.size(), coarse.nodes, [&](Index i) { return coarse.corners[i]; });
    for (Id& corner : by_node.items) corner = place_of(corner / 8, corner % 8);
    level.node_corners = {{device, by_node.start}, {device, by_node.items}, {}};
  }
  level.moments = {device, slot_count * 2 * moment_count};
  level.spring_of = {device, slot_count};
  level.finer_nodes = upload_members(
      group_by(coarse.owners.size(), slot_count, [&](Index n) { return slots[coarse.owners[n]]; }),
      std::identity{}, coarse.points);

  if (finer_slots.empty()) {
    std::vector<MaterialId> materials(8 * slot_count, static_cast<MaterialId>(mesh.material_count));
    kernels::in_parallel(coarse.element_count(), [&](Index e) {
      for (const Id child : coarse.children[e]) {
        materials[kernels::blocked(slots[e], coarse.octants[child], 8)] = mesh.materials[child];
      }
    });
    child_materials_ = {device, materials};
    level.slot_of.reserve(coarse.owners.size());
    for (const Id owner : coarse.owners) level.slot_of.push_back(slots[owner]);
    return slots;
  }

  Groups children;
  level.slot_of.resize(finer_slots.size());
  for (const Id element : order.elements) {
    for (const Id child : element == no_id ? std::span<const Id>{} : coarse.children[element]) {
      children.items.push_back(child);
      level.slot_of[finer_slots[child]] = slots[element];
    }
    children.close_group();
  }
  level.children = upload_members(
      children, [&](Id child) { return finer_slots[child]; }, coarse.octants);
  return slots;
}

/// Runs kernel_for(where to add) on the level's elements.
template <class KernelFor>
void Hierarchy::add_to_nodes(const CoarseLevel& level, SingleVector& nodes,
                             const KernelFor& kernel_for) const {
  if (level.own_targets.size() == 0)
    return scatter(*device_, level.schedule, kernel_for(nodes.data()));
  scatter(*device_, level.schedule, kernel_for(level.corner_forces.data()));
  for_each(*device_, level.nodes,
           kernels::Collect{level.node_corners.start.data(), level.node_corners.id.data(),
                            level.corner_forces.data(), nodes.data()});
}

Index Hierarchy::node_count(Index level) const {
  return level == 0 ? stiffness_->mesh().node_count() : coarse_[level - 1].nodes;
}

/// Gives springs to the elements that hold the finer items, and returns those elements.
std::vector<Id> Hierarchy::place_springs(CoarseLevel& level, const std::vector<Id>& finer_items) {
  std::vector<Id> spring_of(level.slots(), no_id);
  std::vector<Id> sprung;
  for (const Id item : finer_items) {
    const Id slot = level.slot_of[item];
    if (spring_of[slot] != no_id) continue;
    spring_of[slot] = static_cast<Id>(sprung.size());
    sprung.push_back(slot);
  }
  level.spring_of.upload(spring_of);
  if (level.springs.size() < sprung.size()) level.springs = {*device_, sprung.size()};
  return sprung;
}

/// Also writes the springs that the coarse levels get at each node: the supports', and a lumped
/// mass.
void Hierarchy::update_fine_diagonal(SingleVector& springs) {
  const Buffer<Id>& held = stiffness_->held();
  SingleVector& diagonal = inverse_diagonals_[0];
  stiffness_->write_diagonal(diagonal);
  stiffness_->write_inertia(springs);
  for_each(*device_, held.size(),
           kernels::SupportSprings{held.data(), flat(diagonal), single_cycle.support_stiffening,
                                   flat(springs)});
  stiffness_->seam().average(diagonal);
  stiffness_->clear_held(diagonal);
  for_each(*device_, flat_size(diagonal), kernels::InvertDiagonal{flat(diagonal)});
}

void Hierarchy::update(SingleVector& scratch) {
  Device& device = *device_;
  update_fine_diagonal(scratch);

  // The nodes that have springs, and then those elements of each level.
  std::vector<Id> sprung = stiffness_->held().download();
  for (Id& item : sprung) item = entry_node(item);
  if (!stiffness_->coefficients().inertia.empty()) {
    sprung.resize(node_count(0));
    std::iota(sprung.begin(), sprung.end(), 0);
  }
  for (Index index = 0; index < coarse_.size(); ++index) {
    CoarseLevel& level = coarse_[index];
    sprung = place_springs(level, sprung);
    if (index == 0) {
      const Buffer<Id> elements(device, sprung);
      for_each(device, level.slots(),
               kernels::MomentsFromVoxels{child_materials_.data(), stiffness_->single_constants(),
                                          level.moments.data()});
      for_each(device, sprung.size(),
               kernels::SpringsFromSupports{interpolation(0), elements.data(), scratch.data(),
                                            level.springs.data()});
    } else {
      for_each(device, level.slots(),
               kernels::CoarsenElements{coarse_[index - 1].view(), level.children.view(),
                                        level.spring_of.data(), level.moments.data(),
                                        level.springs.data()});
    }
    update_diagonal(index + 1);
  }
}

void Hierarchy::update_diagonal(Index level) {
  SingleVector& diagonal = inverse_diagonals_[level];
  const CoarseLevel& coarse = coarse_[level - 1];
  diagonal.clear();
  add_to_nodes(coarse, diagonal, [&](auto* sums) {
    return kernels::CoarseDiagonal{coarse.view(), sums};
  });
  coarse.seam.average(diagonal);
  for_each(*device_, flat_size(diagonal), kernels::InvertDiagonal{flat(diagonal)});
}

void Hierarchy::subtract_product(Index level, const SingleVector& u, SingleVector& forces) const {
  if (level == 0) return stiffness_->subtract_product(u, forces);
  const CoarseLevel& coarse = coarse_[level - 1];
  add_to_nodes(coarse, forces, [&](auto* sums) {
    return kernels::CoarseProduct{coarse.view(), u.data(), sums};
  });
  coarse.seam.average(forces);
}

kernels::Interpolation Hierarchy::interpolation(Index level) const {
  return {coarse_[level].corners.data(), coarse_[level].finer_nodes.view(), weights_.data()};
}

void Hierarchy::restrict(Index level, const SingleVector& fine, SingleVector& coarse) const {
  kernels::Interpolation transposed = interpolation(level);
  transposed.corners = coarse_[level].targets();
  coarse.clear();
  add_to_nodes(coarse_[level], coarse, [&](auto* sums) {
    return kernels::Restrict{transposed, fine.data(), sums};
  });
  coarse_[level].seam.average(coarse);
}

void Hierarchy::prolong(Index level, const SingleVector& coarse, SingleVector& fine,
                        float scale) const {
  for_each(*device_, coarse_[level].slots(),
           kernels::Prolong{interpolation(level), coarse.data(), scale, fine.data()});
}

std::vector<double> Hierarchy::coarsest_matrix() const {
  const CoarseLevel& level = coarse_.back();
  const auto corners = level.corners.download();
  const auto moments = level.moments.download();
  const auto spring_of = level.spring_of.download();
  const auto springs = level.springs.download();
  const kernels::CoarseElements elements{corners.data(),   corners.data(), moments.data(),
                                         spring_of.data(), springs.data(), level.inverse_size};
  const Index size = 3 * level.nodes;
  std::vector<double> matrix(size * size);
  for (Index e = 0; e < level.slots(); ++e) {
    const auto lambda = elements.moments<kernels::Scalar<double>>(e, 0);
    const auto mu = elements.moments<kernels::Scalar<double>>(e, 1);
    const auto row_of = [&](Index i) {
      return 3 * Index{entry_node(elements.corner(e, i / 3)->entry)} + i % 3;
    };
    for (Index j = 0; j < 24; ++j) {
      kernels::Corners<double> unit{};
      unit[j / 3][j % 3] = 1;
      const auto forces = kernels::coarse_forces(unit, lambda, mu, level.inverse_size);
      for (Index i = 0; i < 24; ++i) {
        const bool sprung = spring_of[e] != no_id && i % 3 == j % 3;
        matrix[row_of(j) * size + row_of(i)] +=
            forces[i / 3][i % 3] +
            (sprung ? springs[spring_of[e]][kernels::moment_of(i / 3, j / 3)][i % 3] : 0);
      }
    }
  }
  const Communicator& comm = stiffness_->comm();
  comm.sum(matrix);
  for (double& entry : matrix) entry /= static_cast<double>(comm.size());
  return matrix;
}

}  // namespace voxfit::fem
