#include "fem/solvers/multigrid/hierarchy.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "kernels/launch/launch.hpp"

namespace voxfit::fem {
namespace {

using kernels::flat;
using kernels::flat_size;
using kernels::moment_count;

/// Coarsening stops at a level that is cheap to invert.
constexpr Index coarsest_nodes = 80;

/// A support acts on the coarse levels as a spring of this many times its node's own stiffness.
/// A softer one lets coarse corrections overshoot there, and a stiffer one slows their smoothing.
constexpr float support_stiffening = 4;

kernels::PointWeights point_weights() {
  kernels::PointWeights weights{};
  for (Index j = 0; j < 8; ++j) {
    for (Index k = 0; k < 8; ++k) {
      // Point (j, k) lies midway between corners j and k.
      const Index midway = j ^ k;
      weights[kernels::moment_of(j, k)][k] = 1.0F / static_cast<float>(1 << std::popcount(midway));
    }
  }
  return weights;
}

std::vector<Id> slots_of_elements(const std::vector<Id>& elements) {
  std::vector<Id> slots(elements.size());
  for (Index slot = 0; slot < elements.size(); ++slot) {
    if (elements[slot] != no_id) slots[elements[slot]] = static_cast<Id>(slot);
  }
  return slots;
}

/// One more material than the mesh has, without stiffness, stands for void and padding.
template <class T>
std::vector<kernels::Node<T>> lame_table(const Elasticity& materials, double unit) {
  std::vector<kernels::Node<T>> table(materials.size() + 1);
  for (Index m = 0; m < materials.size(); ++m) {
    table[m][0] = static_cast<T>(materials[m].lambda / unit);
    table[m][1] = static_cast<T>(materials[m].mu / unit);
  }
  return table;
}

bool is_coarsest(const CoarseMesh& mesh) {
  return whole_node_count(mesh) <= coarsest_nodes ||
         mesh.halo.comm().all(mesh.cells.back() == Cell{0, 0, 0});
}

}  // namespace

Hierarchy::Hierarchy(Device& device, const Mesh& mesh)
    : device_(&device),
      mesh_(&mesh),
      lame_(device, mesh.material_count + 1),
      exact_lame_(device, mesh.material_count + 1),
      weights_(device, std::vector{point_weights()}) {
  const double length = std::cbrt(8 * mesh.corner_volume());
  for (Index axis = 0; axis < 3; ++axis) unit_spacing_[axis] = mesh.spacing[axis] / length;
  seams_.emplace_back(device, mesh.halo);

  VoxelOrder order = order_voxels(device, mesh);
  schedule_ = std::move(order.schedule);
  edges_ = {device, order.edges};
  std::vector<MaterialId> materials(order.elements.size());
#pragma omp parallel for
  for (Index slot = 0; slot < materials.size(); ++slot) {
    const Id element = order.elements[slot];
    materials[slot] = element == no_id ? mesh.material_count : mesh.materials[element];
  }
  materials_ = {device, materials};
  spread_lame_ = {device, 2 * materials.size()};

  CoarseMesh coarse = coarsen(mesh);
  std::vector<Id> slots;
  while (!is_coarsest(coarse)) {
    slots = add_level(mesh, coarse, slots);
    coarse = coarsen(coarse);
  }
  share_all_nodes(coarse);
  add_level(mesh, coarse, slots);
  for (Index level = 0; level < level_count(); ++level) {
    inverse_diagonals_.push_back(kernels::zero_nodes<float>(device, node_count(level)));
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
#pragma omp parallel for
    for (Index i = 0; i < place.size(); ++i) {
      ids[i] = id_of(groups.items[i]);
      place[i] = places[groups.items[i]];
    }
    return MemberLists{{device, groups.start}, {device, ids}, {device, place}};
  };

  seams_.emplace_back(device, coarse.halo);
  CoarseLevel& level = coarse_.emplace_back();
  level.nodes = coarse.node_count();
  for (Index axis = 0; axis < 3; ++axis) {
    level.inverse_size[axis] =
        static_cast<float>(std::ldexp(1 / unit_spacing_[axis], -static_cast<int>(coarse_.size())));
  }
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
  level.tissue = {device, slot_count * 2 * moment_count};
  level.spring_of = {device, slot_count};
  level.finer_nodes = upload_members(
      group_by(coarse.owners.size(), slot_count, [&](Index n) { return slots[coarse.owners[n]]; }),
      std::identity{}, coarse.points);

  if (finer_slots.empty()) {
    std::vector<MaterialId> materials(8 * slot_count, static_cast<MaterialId>(mesh.material_count));
#pragma omp parallel for
    for (Index e = 0; e < coarse.element_count(); ++e) {
      for (const Id child : coarse.children[e]) {
        materials[kernels::blocked(slots[e], coarse.octants[child], 8)] = mesh.materials[child];
      }
    }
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

template <class T>
kernels::Voxels<T> Hierarchy::voxels(const Buffer<kernels::Node<T>>& lame,
                                     const Point& spacing) const {
  return {edges_.data(), materials_.data(), lame.data(), spread_lame_.data(),
          kernels::VoxelShape<T>::of(spacing)};
}

/// Runs kernel_for(where to add) on the level's elements.
template <class KernelFor>
void Hierarchy::add_to_nodes(const CoarseLevel& level, Vector& nodes,
                             const KernelFor& kernel_for) const {
  if (level.own_targets.size() == 0)
    return scatter(*device_, level.schedule, kernel_for(nodes.data()));
  scatter(*device_, level.schedule, kernel_for(level.corner_forces.data()));
  for_each(*device_, level.nodes,
           kernels::Collect{level.node_corners.start.data(), level.node_corners.id.data(),
                            level.corner_forces.data(), nodes.data()});
}

Index Hierarchy::node_count(Index level) const {
  return level == 0 ? mesh_->node_count() : coarse_[level - 1].nodes;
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

void Hierarchy::update_inertia(std::vector<double> inertia) {
  inertia_ = {};
  if (inertia.empty()) return;
  for (double& value : inertia) value /= stiffness_unit_;
  const DoubleVector lumps(*device_, lump(*mesh_, inertia));
  inertia_ = {*device_, lumps.size()};
  for_each(*device_, flat_size(lumps),
           kernels::Convert<double, float>{flat(lumps), 1, flat(inertia_)});
}

void Hierarchy::update(const Coefficients& coefficients, const std::vector<Id>& held,
                       Vector& scratch) {
  Device& device = *device_;
  updated_modulus_ = std::ranges::max(coefficients.lame, {}, &Lame::mu).mu;
  update_finest(coefficients.lame, 1);
  update_inertia(coefficients.inertia);
  held_ = {device, held};

  Vector& diagonal = inverse_diagonals_[0];
  // A lumped mass is a spring at every node.
  for (Vector* vector : {&diagonal, &scratch}) {
    vector->clear();
    for_each(device, flat_size(inertia_),
             kernels::Convert<float, float>{flat(inertia_), 1, flat(*vector)});
  }
  scatter(device, schedule_, kernels::VoxelDiagonal{voxels(lame_, unit_spacing_), diagonal.data()});
  for_each(
      device, held.size(),
      kernels::SupportSprings{held_.data(), flat(diagonal), support_stiffening, flat(scratch)});
  seams_[0].average(diagonal);
  clear_held(diagonal);
  for_each(device, flat_size(diagonal), kernels::InvertDiagonal{flat(diagonal)});

  std::vector<Id> sprung(held.size());
  std::transform(held.begin(), held.end(), sprung.begin(), [](Id entry) { return entry / 4; });
  if (inertia_.size() > 0) {
    sprung.resize(node_count(0));
    std::iota(sprung.begin(), sprung.end(), 0);
  }
  for (Index index = 0; index < coarse_.size(); ++index) {
    CoarseLevel& level = coarse_[index];
    sprung = place_springs(level, sprung);
    if (index == 0) {
      const Buffer<Id> elements(device, sprung);
      for_each(
          device, level.slots(),
          kernels::TissueFromVoxels{child_materials_.data(), lame_.data(), level.tissue.data()});
      for_each(device, sprung.size(),
               kernels::SpringsFromSupports{interpolation(0), elements.data(), scratch.data(),
                                            level.springs.data()});
    } else {
      for_each(device, level.slots(),
               kernels::CoarsenElements{coarse_[index - 1].view(), level.children.view(),
                                        level.spring_of.data(), level.tissue.data(),
                                        level.springs.data()});
    }
    update_diagonal(index + 1);
  }
}

void Hierarchy::update_finest(const Elasticity& materials, double scale) {
  stiffness_unit_ = scale * updated_modulus_ * mesh_->spacing[0] / unit_spacing_[0];
  lame_.upload(lame_table<float>(materials, scale * updated_modulus_));
  for_each(*device_, materials_.size(),
           kernels::SpreadConstants{materials_.data(), lame_.data(), spread_lame_.data()});
}

void Hierarchy::update_diagonal(Index level) {
  Vector& diagonal = inverse_diagonals_[level];
  const CoarseLevel& coarse = coarse_[level - 1];
  diagonal.clear();
  add_to_nodes(coarse, diagonal, [&](auto* sums) {
    return kernels::CoarseDiagonal{coarse.view(), sums};
  });
  seams_[level].average(diagonal);
  for_each(*device_, flat_size(diagonal), kernels::InvertDiagonal{flat(diagonal)});
}

void Hierarchy::subtract_product(Index level, const Vector& u, Vector& forces) const {
  if (level == 0) {
    scatter(*device_, schedule_,
            kernels::VoxelProduct<float>{voxels(lame_, unit_spacing_), u.data(), forces.data()});
    for_each(*device_, flat_size(inertia_),
             kernels::AddProducts<float>{flat(inertia_), flat(u), -1, flat(forces)});
  } else {
    const CoarseLevel& coarse = coarse_[level - 1];
    add_to_nodes(coarse, forces, [&](auto* sums) {
      return kernels::CoarseProduct{coarse.view(), u.data(), sums};
    });
  }
  seams_[level].average(forces);
}

void Hierarchy::subtract_product(const Elasticity& materials, const DoubleVector& u,
                                 DoubleVector& forces) {
  exact_lame_.upload(lame_table<double>(materials, 1));
  scatter(
      *device_, schedule_,
      kernels::VoxelProduct<double>{voxels(exact_lame_, mesh_->spacing), u.data(), forces.data()});
}

void Hierarchy::clear_held(Vector& vector) const {
  for_each(*device_, held_.size(), kernels::SetEntries<float>{held_.data(), nullptr, flat(vector)});
}

void Hierarchy::clear_held(DoubleVector& vector) const {
  for_each(*device_, held_.size(),
           kernels::SetEntries<double>{held_.data(), nullptr, flat(vector)});
}

kernels::Interpolation Hierarchy::interpolation(Index level) const {
  return {coarse_[level].corners.data(), coarse_[level].finer_nodes.view(), weights_.data()};
}

void Hierarchy::restrict(Index level, const Vector& fine, Vector& coarse) const {
  kernels::Interpolation transposed = interpolation(level);
  transposed.corners = coarse_[level].targets();
  coarse.clear();
  add_to_nodes(coarse_[level], coarse, [&](auto* sums) {
    return kernels::Restrict{transposed, fine.data(), sums};
  });
  seams_[level + 1].average(coarse);
}

void Hierarchy::prolong(Index level, const Vector& coarse, Vector& fine, float scale) const {
  for_each(*device_, coarse_[level].slots(),
           kernels::Prolong{interpolation(level), coarse.data(), scale, fine.data()});
}

std::vector<double> Hierarchy::coarsest_matrix() const {
  const CoarseLevel& level = coarse_.back();
  const auto corners = level.corners.download();
  const auto tissue = level.tissue.download();
  const auto spring_of = level.spring_of.download();
  const auto springs = level.springs.download();
  const kernels::CoarseElements elements{corners.data(),   corners.data(), tissue.data(),
                                         spring_of.data(), springs.data(), level.inverse_size};
  const Index size = 3 * level.nodes;
  std::vector<double> matrix(size * size);
  for (Index e = 0; e < level.slots(); ++e) {
    const auto lambda = elements.moments<kernels::Scalar<double>>(e, 0);
    const auto mu = elements.moments<kernels::Scalar<double>>(e, 1);
    const auto row_of = [&](Index i) {
      return Index{elements.corner(e, i / 3)->entry} / 4 * 3 + i % 3;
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
  comm().sum(matrix);
  for (double& entry : matrix) entry /= static_cast<double>(comm().size());
  return matrix;
}

}  // namespace voxfit::fem
