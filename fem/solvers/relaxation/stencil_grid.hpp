// One level of the relaxation: the solid in its bounding box, with a table of its distinct
// stencils.
#pragma once

#include "fem/mechanics/stiffness.hpp"
#include "kernels/elasticity/relaxation.hpp"

namespace voxfit::fem {

/// What a node's equation depends on.
struct Configuration {
  std::array<MaterialId, 8> materials;
  std::uint8_t held;

  auto operator<=>(const Configuration&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// A solid, dense over its bounding box.
class VoxelBox {
 public:
  explicit VoxelBox(const Mesh& mesh);

  /// A coarse voxel takes its children's commonest material, and is void only if all of them are.
  VoxelBox coarsened() const;

  const Triple<Index>& node_size() const { return size_; }
  Index node_count() const { return size_[0] * size_[1] * size_[2]; }
  const Point& spacing() const { return spacing_; }
  const std::vector<MaterialId>& voxels() const { return voxels_; }
  MaterialId void_material() const { return void_; }

  Index place(const Triple<Index>& node) const {
    return (node[2] * size_[1] + node[1]) * size_[0] + node[0];
  }
  Triple<Index> node(Index place) const {
    return {place % size_[0], place / size_[0] % size_[1], place / size_[0] / size_[1]};
  }
  /// The place of each node of the mesh that this box was made from.
  std::vector<Id> places(const Mesh& mesh) const;
  std::array<MaterialId, 8> materials_around(const Triple<Index>& node) const;

 private:
  VoxelBox(const Triple<Index>& node_size, const Point& spacing, MaterialId void_material);
  Index voxel_place(const Triple<Index>& padded) const;

  Triple<Index> size_;
  Point spacing_;
  MaterialId void_;
  std::vector<MaterialId> voxels_;  ///< with a layer of void all round
};

/// How many nodes have each configuration.
struct Census {
  std::vector<std::pair<Index, Configuration>> counts;  ///< the commonest first
  std::vector<Id> rank_of_node;                         ///< no_id in the void
};

/// `held` has the bits of each node's held components.
Census take_census(const VoxelBox& box, const std::vector<std::uint8_t>& held);

class StencilGrid {
 public:
  /// The commonest `cache_size` configurations get a stencil. The stiffness is divided by `unit`.
  StencilGrid(Device& device, const VoxelBox& box, const std::vector<std::uint8_t>& held,
              const Elasticity& materials, double unit, Index cache_size);

  /// Each pass sweeps every tile three times. Held components of `u` keep their values.
  void relax(const SingleVector& forces, SingleVector& u, Index passes) const;

 private:
  Device* device_;
  Triple<int> size_{};
  Buffer<kernels::StencilId> stencil_of_;
  Buffer<kernels::Stencil> stencils_;
  Buffer<MaterialId> voxels_;
  Buffer<kernels::ElementMatrix> matrices_;
};

}  // namespace voxfit::fem
