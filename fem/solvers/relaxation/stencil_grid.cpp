#include "fem/solvers/relaxation/stencil_grid.hpp"

#include <algorithm>
#include <map>

#include "fem/mechanics/element.hpp"
#include "kernels/launch/launch.hpp"

namespace voxfit::fem {
namespace {

using kernels::ElementMatrix;

Triple<Index> node_size_of(const Mesh& mesh) {
  const auto [low, high] = extent(mesh.nodes);
  return {high[0] - low[0] + Index{1}, high[1] - low[1] + Index{1}, high[2] - low[2] + Index{1}};
}

/// Each material's element matrix over `unit`, and then one of zeros for the void.
std::vector<ElementMatrix> element_matrices(const Point& spacing, const Elasticity& materials,
                                            double unit) {
  std::vector<ElementMatrix> matrices(materials.size() + 1);
  for (Index m = 0; m < materials.size(); ++m) {
    const auto columns = element_matrix(materials[m], spacing, 1 / unit);
    for (Index column = 0; column < 24; ++column) {
      for (Index row = 0; row < 24; ++row) {
        matrices[m][row / 3][column / 3][column % 3][row % 3] =
            static_cast<float>(columns[column][row / 3][row % 3]);
      }
    }
  }
  return matrices;
}

kernels::Stencil stencil_for(const Configuration& configuration,
                             const std::vector<ElementMatrix>& matrices) {
  kernels::Stencil stencil{};
  for (Index j = 0; j < 8; ++j) {
    for (Index i = 0; i < 24; ++i) {
      stencil.neighbours[kernels::moment_of(j, i / 3)][i % 3] +=
          matrices[configuration.materials[j]][7 - j][i / 3][i % 3];
    }
  }
  stencil.inverse = kernels::invert_free(stencil.neighbours[13], configuration.held);
  return stencil;
}

}  // namespace

VoxelBox::VoxelBox(const Triple<Index>& node_size, const Point& spacing, MaterialId void_material)
    : size_(node_size), spacing_(spacing), void_(void_material) {
  if (node_count() >= no_id)
    throw ModelError("relaxation stores the whole box, which has over 2^32 nodes");
  voxels_.assign((size_[0] + 1) * (size_[1] + 1) * (size_[2] + 1), void_);
}

VoxelBox::VoxelBox(const Mesh& mesh)
    : VoxelBox(node_size_of(mesh), mesh.spacing, static_cast<MaterialId>(mesh.material_count)) {
  const Cell low = extent(mesh.cells)[0];
  for (Index e = 0; e < mesh.element_count(); ++e) {
    Triple<Index> padded{};
    for (Index axis = 0; axis < 3; ++axis)
      padded[axis] = mesh.cells[e][axis] - low[axis] + Index{1};
    voxels_[voxel_place(padded)] = mesh.materials[e];
  }
}

Index VoxelBox::voxel_place(const Triple<Index>& padded) const {
  return (padded[2] * (size_[1] + 1) + padded[1]) * (size_[0] + 1) + padded[0];
}

std::vector<Id> VoxelBox::places(const Mesh& mesh) const {
  const Cell low = extent(mesh.nodes)[0];
  std::vector<Id> result(mesh.node_count());
  for (Index n = 0; n < result.size(); ++n) {
    const Cell& own = mesh.nodes[n];
    result[n] = static_cast<Id>(place({own[0], own[1], own[2]}) - place({low[0], low[1], low[2]}));
  }
  return result;
}

std::array<MaterialId, 8> VoxelBox::materials_around(const Triple<Index>& node) const {
  std::array<MaterialId, 8> materials{};
  for (Index j = 0; j < 8; ++j) {
    materials[j] =
        voxels_[voxel_place({node[0] + (j & 1), node[1] + (j >> 1 & 1), node[2] + (j >> 2)})];
  }
  return materials;
}

VoxelBox VoxelBox::coarsened() const {
  VoxelBox coarse({size_[0] / 2 + 1, size_[1] / 2 + 1, size_[2] / 2 + 1},
                  {2 * spacing_[0], 2 * spacing_[1], 2 * spacing_[2]}, void_);
  for (Index i = 0; i < coarse.node_count(); ++i) {
    // The children of the voxel below a coarse node meet at one fine node.
    const auto [x, y, z] = coarse.node(i);
    if (x == 0 || y == 0 || z == 0) continue;
    const auto children = materials_around({2 * x - 1, 2 * y - 1, 2 * z - 1});
    std::pair<std::ptrdiff_t, MaterialId> best{0, void_};
    for (const MaterialId child : children) {
      if (child != void_)
        best = std::max(best, {std::count(children.begin(), children.end(), child), child});
    }
    coarse.voxels_[coarse.voxel_place({x, y, z})] = best.second;
  }
  return coarse;
}

Census take_census(const VoxelBox& box, const std::vector<std::uint8_t>& held) {
  Census census{{}, std::vector<Id>(box.node_count(), no_id)};
  std::map<Configuration, Id> numbers;
  auto last = numbers.end();
  for (Index i = 0; i < box.node_count(); ++i) {
    const Configuration own{box.materials_around(box.node(i)), held[i]};
    if (*std::min_element(own.materials.begin(), own.materials.end()) == box.void_material())
      continue;
    if (last == numbers.end() || last->first != own)
      last = numbers.try_emplace(own, numbers.size()).first;
    if (last->second == census.counts.size()) census.counts.emplace_back(0, own);
    ++census.counts[census.rank_of_node[i] = last->second].first;
  }
  std::sort(census.counts.rbegin(), census.counts.rend());
  std::vector<Id> rank(numbers.size());
  for (Id r = 0; r < rank.size(); ++r) rank[numbers.at(census.counts[r].second)] = r;
  for (Id& number : census.rank_of_node) number = number == no_id ? no_id : rank[number];
  return census;
}

StencilGrid::StencilGrid(Device& device, const VoxelBox& box, const std::vector<std::uint8_t>& held,
                         const Elasticity& materials, double unit, Index cache_size)
    : device_(&device), voxels_(device, box.voxels()) {
  std::copy(box.node_size().begin(), box.node_size().end(), size_.begin());
  const std::vector<ElementMatrix> matrices = element_matrices(box.spacing(), materials, unit);
  const Census census = take_census(box, held);
  std::vector<kernels::Stencil> stencils(
      std::min({cache_size, census.counts.size(), Index{kernels::uncached_node}}));
  for (Index s = 0; s < stencils.size(); ++s)
    stencils[s] = stencil_for(census.counts[s].second, matrices);
  std::vector<kernels::StencilId> ids(box.node_count(), kernels::void_node);
  for (Index i = 0; i < ids.size(); ++i) {
    const Id rank = census.rank_of_node[i];
    if (rank != no_id) ids[i] = rank < stencils.size() ? rank : kernels::uncached_node;
  }
  stencil_of_ = {device, ids};
  stencils_ = {device, stencils};
  matrices_ = {device, matrices};
}

void StencilGrid::relax(const SingleVector& forces, SingleVector& u, Index passes) const {
  constexpr int edge = kernels::RelaxTiles::edge;
  for (Index launch = 0; launch < 8 * passes; ++launch) {
    kernels::RelaxTiles tiles{size_,
                              {},
                              {},
                              stencil_of_.data(),
                              stencils_.data(),
                              voxels_.data(),
                              matrices_.data(),
                              forces.data(),
                              u.data()};
    for (Index axis = 0; axis < 3; ++axis) {
      // Every other pass shifts the tiles by half, so that no node is always at a rim.
      tiles.first[axis] =
          static_cast<int>(launch >> axis & 1) * edge - static_cast<int>(launch / 8 % 2) * edge / 2;
      tiles.tiles[axis] = (size_[axis] - tiles.first[axis] + 2 * edge - 1) / (2 * edge);
    }
    for_each_tile(*device_, Index{1} * tiles.tiles[0] * tiles.tiles[1] * tiles.tiles[2], tiles);
  }
}

}  // namespace voxfit::fem
