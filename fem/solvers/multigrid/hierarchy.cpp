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
using OctantCells = kernels::Cells<kernels::OctantCell>;
using AnyCells = kernels::Cells<kernels::AnyCell>;

/// Coarsening stops at a level that is cheap to invert.
constexpr Index coarsest_nodes = 80;

std::vector<Id> slots_of_elements(const std::vector<Id>& elements) {
  std::vector<Id> slots(elements.size());
  for (Index slot = 0; slot < elements.size(); ++slot) {
    if (elements[slot] != no_id) slots[elements[slot]] = static_cast<Id>(slot);
  }
  return slots;
}

/// The slots that hold any of the finer items, in order.
std::vector<Id> slots_above(const std::vector<Id>& items, const std::vector<Id>& slot_of,
                            Index slots) {
  std::vector<bool> holds(slots);
  for (const Id item : items) holds[slot_of[item]] = true;
  std::vector<Id> above;
  for (Id slot = 0; slot < slots; ++slot) {
    if (holds[slot]) above.push_back(slot);
  }
  return above;
}

bool is_coarsest(const CoarseMesh& mesh) {
  return whole_node_count(mesh) <= coarsest_nodes ||
         mesh.halo.comm().all(mesh.cells.back() == Cell{0, 0, 0});
}

template <class Corners>
Hierarchy::Thin upload_thin(Device& device, const ThinPart<Corners>& part) {
  return {{device, part.nodes},
          {device, part.rim},
          kernels::zero_nodes<float>(device, part.nodes.size()),
          {device, part.halo}};
}

/// An element in double precision, from the host's copy of its level.
template <template <class> class Form>
Form<kernels::Scalar<double>> exact_cell(const kernels::Cells<Form>& /*level*/,
                                         const std::vector<float>& moments, Index element) {
  return {&moments[kernels::blocked(element, 0, kernels::Cells<Form>::fields)]};
}

}  // namespace

Hierarchy::Hierarchy(const Stiffness& stiffness)
    : device_(&stiffness.device()),
      stiffness_(&stiffness),
      weights_(*device_, std::vector{point_weights()}) {
  find_thin_voxels();
  CoarseMesh coarse = coarsen(stiffness.mesh());
  const Communicator& comm = stiffness.comm();
  fill_ = static_cast<double>(comm.count(stiffness.mesh().element_count())) /
          static_cast<double>(8 * comm.count(coarse.element_count()));
  std::vector<Id> slots;
  while (!is_coarsest(coarse)) {
    slots = add_level(coarse, slots);
    if (coarse_.size() == 1) find_thin_cells(coarse, slots);
    coarse = coarsen(coarse);
  }
  share_all_nodes(coarse);
  add_level(coarse, slots);
  for (Index level = 0; level < level_count(); ++level) {
    inverse_diagonals_.push_back(kernels::zero_nodes<float>(*device_, node_count(level)));
  }
}

Hierarchy::CellSet Hierarchy::upload_cells(const CoarseList& list, ElementOrder order,
                                           Index fields) const {
  const auto corner = [&](Id element, Index k) { return list.corners[element][k]; };
  return {std::move(order.schedule),
          {*device_, blocked_ids(order.elements, 8, corner)},
          {*device_, order.elements.size() * fields}};
}

/// Returns the slot of each of the new level's elements.
std::vector<Id> Hierarchy::add_level(const CoarseMesh& coarse, const std::vector<Id>& finer_slots) {
  Device& device = *device_;
  const CoarseList list{coarse.cells, coarse.corners};
  ElementOrder order = order_coarse_elements(
      device, list, finer_slots.empty() ? OctantCells::paired : AnyCells::paired);
  const std::vector<Id> elements = order.elements;
  std::vector<Id> slots = slots_of_elements(elements);

  CoarseLevel& level = coarse_.emplace_back();
  level.nodes = coarse.node_count();
  level.inverse_size = inverse_cell_size(stiffness_->mesh(), 0);
  level.seam = {device, coarse.halo};
  level.all = upload_cells(list, std::move(order),
                           finer_slots.empty() ? OctantCells::fields : AnyCells::fields);

  std::vector<Id> owner_slots(coarse.owners.size());
  kernels::in_parallel(owner_slots.size(),
                       [&](Index n) { owner_slots[n] = slots[coarse.owners[n]]; });
  Groups nodes =
      group_by(owner_slots.size(), elements.size(), [&](Index n) { return owner_slots[n]; });
  std::vector<std::uint16_t> places(nodes.items.size());
  kernels::in_parallel(places.size(), [&](Index i) {
    places[i] = kernels::table_place(owner_slots[nodes.items[i]], coarse.points[nodes.items[i]]);
  });
  level.finer_nodes = {{device, nodes.start},
                       {device, places.size() + kernels::Members::lookahead},
                       {device, places}};
  level.finer_nodes.id.upload(nodes.items);
  level.finer_nodes.id.upload(std::array<Id, kernels::Members::lookahead>{}, places.size());
  if (finer_slots.empty()) {
    level.slot_of = std::move(owner_slots);
    link_voxels(coarse, slots);
    return slots;
  }

  Groups children;
  places.clear();
  level.slot_of.resize(finer_slots.size());
  for (const Id element : elements) {
    for (const Id child : element == no_id ? std::span<const Id>{} : coarse.children[element]) {
      children.items.push_back(finer_slots[child]);
      places.push_back(coarse.octants[child]);
      level.slot_of[finer_slots[child]] = slots[element];
    }
    children.close_group();
  }
  level.children = {{device, children.start}, {device, children.items}, {device, places}};
  return slots;
}

void Hierarchy::link_voxels(const CoarseMesh& coarse, const std::vector<Id>& slots) {
  const Mesh& mesh = stiffness_->mesh();
  std::vector<MaterialId> materials(8 * slots.size(), static_cast<MaterialId>(mesh.material_count));
  kernels::in_parallel(coarse.element_count(), [&](Index e) {
    for (const Id child : coarse.children[e]) {
      materials[kernels::blocked(slots[e], coarse.octants[child], 8)] = mesh.materials[child];
    }
  });
  child_materials_ = {*device_, materials};
}

void Hierarchy::find_thin_voxels() {
  const Mesh& mesh = stiffness_->mesh();
  const auto part = find_thin_part(VoxelList{mesh.cells, mesh.x_edges}, mesh.node_count(),
                                   mesh.halo, {}, single_cycle.thinness[0]);
  if (part.elements.empty()) return;
  std::vector<MaterialId> materials;
  materials.reserve(part.elements.size());
  for (const Id element : part.elements) materials.push_back(mesh.materials[element]);
  thin_voxels_ = {*device_, order_voxels(*device_, {part.cells, part.corners}), materials,
                  mesh.material_count};
  thin_[0] = upload_thin(*device_, part);
}

void Hierarchy::find_thin_cells(const CoarseMesh& coarse, const std::vector<Id>& slots) {
  std::vector<std::uint8_t> eighths(coarse.element_count());
  for (Index e = 0; e < eighths.size(); ++e) eighths[e] = coarse.children[e].size();
  const auto part = find_thin_part(CoarseList{coarse.cells, coarse.corners}, coarse.nodes,
                                   coarse.halo, eighths, single_cycle.thinness[1]);
  if (part.elements.empty()) return;
  ElementOrder order =
      order_coarse_elements(*device_, {part.cells, part.corners}, OctantCells::paired);
  std::vector<Id> sources = order.elements;
  for (Id& source : sources) source = source == no_id ? no_id : slots[part.elements[source]];
  thin_cells_ = upload_cells({part.cells, part.corners}, std::move(order), OctantCells::fields);
  thin_sources_ = std::move(sources);
  thin_[1] = upload_thin(*device_, part);
}

/// Calls use(kernels::Cells) in the level's own form.
template <class Use>
void Hierarchy::with_cells(Index level, const CellSet& cells, const Use& use) const {
  const auto use_as = [&]<class Cells>(Cells /*form*/) {
    use(Cells{cells.corners.data(), cells.moments.data(), cells.springs(),
              coarse_[level - 1].inverse_size});
  };
  if (level == 1) return use_as(OctantCells{});
  use_as(AnyCells{});
}

Index Hierarchy::node_count(Index level) const {
  return level == 0 ? stiffness_->mesh().node_count() : coarse_[level - 1].nodes;
}

void Hierarchy::CellSet::place_springs(Device& device, const std::vector<Id>& sprung) {
  std::vector<Id> blocks(slots() / kernels::block_size, no_id);
  Id count = 0;
  for (const Id slot : sprung) {
    if (blocks[slot / kernels::block_size] == no_id) blocks[slot / kernels::block_size] = count++;
  }
  spring_blocks = {device, blocks};
  const Index size = count * kernels::SpringTable<float>::fields * kernels::block_size;
  if (spring_moments.size() < size) spring_moments = {device, size};
  spring_moments.clear();
}

/// Also writes the springs that the coarse levels get at each node: the supports', and a lumped
/// mass.
void Hierarchy::update_fine_diagonal(SingleVector& springs) {
  const Buffer<Id>& held = stiffness_->held();
  SingleVector& diagonal = inverse_diagonals_[0];
  stiffness_->write_diagonal(diagonal);
  support_springs_ = {*device_, held.size()};
  for_each(*device_, held.size(),
           kernels::SupportSprings{held.data(), flat(diagonal), single_cycle.support_stiffening,
                                   support_springs_.data()});
  // That vector is free until the end, and fresh memory is slow.
  SingleVector& squares = springs;
  squares.clear();
  stiffness_->add_squared_diagonals(squares);
  invert_diagonal(0, squares);
  stiffness_->clear_held(diagonal);

  stiffness_->write_inertia(springs);
  for_each(*device_, held.size(),
           kernels::SetEntries<float>{held.data(), support_springs_.data(), flat(springs)});
}

void Hierarchy::invert_diagonal(Index level, SingleVector& squares) {
  SingleVector& diagonal = inverse_diagonals_[level];
  seam(level).average(diagonal);
  seam(level).average_squares(squares);
  for_each(*device_, flat_size(diagonal), kernels::EvenDiagonal{flat(diagonal), flat(squares)});
}

void Hierarchy::update(SingleVector& scratch) {
  update_fine_diagonal(scratch);

  // The nodes that have springs, and then those elements of each level.
  std::vector<Id> sprung = stiffness_->held().download();
  for (Id& item : sprung) item = entry_node(item);
  if (!stiffness_->coefficients().inertia.empty()) {
    sprung.resize(node_count(0));
    std::iota(sprung.begin(), sprung.end(), 0);
  }
  for (Index level = 1; level < level_count(); ++level) {
    CoarseLevel& own = coarse_[level - 1];
    sprung = slots_above(sprung, own.slot_of, own.all.slots());
    own.all.place_springs(*device_, sprung);
    if (level == 1) {
      update_first_level({*device_, sprung}, scratch);
      update_thin_cells(sprung);
    } else {
      update_deeper_level(level, {*device_, sprung});
    }
    update_diagonal(level);
  }
  for (Index level = 0; level < thin_levels; ++level) {
    auto& [nodes, rim, diagonal, seam] = thin_[level];
    for_each(
        *device_, nodes.size(),
        kernels::CopyNodes<float>{nodes.data(), inverse_diagonals_[level].data(), diagonal.data()});
    for_each(*device_, rim.size(), kernels::SetEntries<float>{rim.data(), nullptr, flat(diagonal)});
  }
}

void Hierarchy::update_first_level(const Buffer<Id>& sprung, const SingleVector& springs) {
  CoarseLevel& own = coarse_[0];
  for_each(*device_, own.all.slots(),
           kernels::MomentsFromVoxels{child_materials_.data(), stiffness_->single_constants(),
                                      own.all.moments.data()});
  for_each(*device_, sprung.size(),
           kernels::SpringsFromSupports{interpolation(0), sprung.data(), springs.data(),
                                        own.all.springs()});
}

/// `sprung` are slots of level 1.
void Hierarchy::update_thin_cells(const std::vector<Id>& sprung) {
  std::vector<Id> own;
  for (Id slot = 0; slot < thin_sources_.size(); ++slot) {
    if (std::ranges::binary_search(sprung, thin_sources_[slot])) own.push_back(slot);
  }
  thin_cells_.place_springs(*device_, own);
  const CellSet& all = coarse_[0].all;
  const Buffer<Id> sources(*device_, thin_sources_);
  for_each(*device_, sources.size(),
           kernels::CopyCells{all.moments.data(), all.springs(), sources.data(),
                              thin_cells_.moments.data(), thin_cells_.springs()});
}

void Hierarchy::update_deeper_level(Index level, const Buffer<Id>& sprung) {
  CoarseLevel& own = coarse_[level - 1];
  with_cells(level - 1, coarse_[level - 2].all, [&]<class Cells>(const Cells& finer) {
    for_each(*device_, own.all.slots(),
             kernels::CoarsenElements<Cells>{finer, own.children.view(), own.all.moments.data()});
    for_each(*device_, sprung.size(),
             kernels::CoarsenSprings{finer.springs, own.children.view(), sprung.data(),
                                     own.all.springs()});
  });
}

void Hierarchy::update_diagonal(Index level) {
  SingleVector& diagonal = inverse_diagonals_[level];
  const CellSet& all = coarse_[level - 1].all;
  diagonal.clear();
  SingleVector squares = kernels::zero_nodes<float>(*device_, node_count(level));
  with_cells(level, all, [&]<class Cells>(const Cells& cells) {
    using Diagonal = kernels::CoarseDiagonal<Cells>;
    scatter(*device_, all.schedule, Diagonal{cells, added_to(diagonal.data()), false});
    scatter(*device_, all.schedule, Diagonal{cells, added_to(squares.data()), true});
  });
  invert_diagonal(level, squares);
}

void Hierarchy::sum_reactions(Index level, Elements elements, const SingleVector& u,
                              const kernels::NodeSums<float>& sums) const {
  const bool thin = elements == Elements::thin;
  if (level == 0)
    return stiffness_->sum_reactions(thin ? thin_voxels_ : stiffness_->all_voxels(), u, sums);
  const CellSet& set = thin ? thin_cells_ : coarse_[level - 1].all;
  with_cells(level, set, [&]<class Cells>(const Cells& cells) {
    scatter(*device_, set.schedule, kernels::CoarseProduct<Cells>{cells, u.data(), sums});
  });
}

void Hierarchy::subtract_product(Index level, const SingleVector& u, SingleVector& forces) const {
  if (level == 0) return stiffness_->subtract_product(u, forces);
  sum_reactions(level, Elements::all, u, added_to(forces.data()));
  seam(level).average(forces);
}

kernels::Interpolation Hierarchy::interpolation(Index level) const {
  return {coarse_[level].all.corners.data(), coarse_[level].finer_nodes.view(), weights_.data()};
}

void Hierarchy::restrict(Index level, SingleVector& residual, SingleVector& coarse) const {
  // Among ranks, the last level has nodes that no element of this one reaches.
  const bool overwrites = device_->is_gpu() && stiffness_->comm().alone();
  if (!overwrites) coarse.clear();
  scatter(*device_, coarse_[level].all.schedule,
          kernels::Restrict{interpolation(level),
                            residual.data(),
                            {coarse.data(), overwrites ? nullptr : coarse.data()}});
  coarse_[level].seam.average(coarse);
}

void Hierarchy::prolong(Index level, const SingleVector& coarse, SingleVector& fine) const {
  for_each(*device_, coarse_[level].all.slots(),
           kernels::Prolong{interpolation(level), coarse.data(), fine.data()});
}

std::vector<double> Hierarchy::coarsest_matrix() const {
  const CoarseLevel& level = coarse_.back();
  const auto corners = level.all.corners.download();
  const auto moments = level.all.moments.download();
  const auto spring_blocks = level.all.spring_blocks.download();
  const auto spring_moments = level.all.spring_moments.download();
  const kernels::SpringTable<const float> table{spring_blocks.data(), spring_moments.data()};
  const Index size = 3 * level.nodes;
  std::vector<double> matrix(size * size);
  const auto add_element = [&](Index e, const auto& cell) {
    const auto row_of = [&](Index i) {
      return 3 * Index{entry_node(corners[kernels::blocked(e, i / 3, 8)].entry)} + i % 3;
    };
    const kernels::Springs springs = table.load(e);
    for (Index j = 0; j < 24; ++j) {
      kernels::Corners<double> unit{};
      unit[j / 3][j % 3] = -1;
      const auto forces = kernels::cell_reactions(unit, cell, level.inverse_size);
      for (Index i = 0; i < 24; ++i) {
        matrix[row_of(j) * size + row_of(i)] +=
            forces[i / 3][i % 3] +
            (i % 3 == j % 3 ? springs[kernels::moment_of(i / 3, j / 3)][i % 3] : 0);
      }
    }
  };
  with_cells(coarse_.size(), level.all, [&](const auto& cells) {
    for (Index e = 0; e < level.all.slots(); ++e) add_element(e, exact_cell(cells, moments, e));
  });
  const Communicator& comm = stiffness_->comm();
  comm.sum(matrix);
  for (double& entry : matrix) entry /= static_cast<double>(comm.size());
  return matrix;
}

}  // namespace voxfit::fem
