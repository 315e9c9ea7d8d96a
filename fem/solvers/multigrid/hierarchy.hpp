// The stiffness of a mesh on a device, and its Galerkin restrictions to coarser and coarser levels.
#pragma once

#include "fem/mechanics/elasticity.hpp"
#include "fem/mesh/schedule.hpp"
#include "fem/ranks/seam.hpp"
#include "fem/solvers/multigrid/coarsening.hpp"
#include "kernels/elasticity/transfer.hpp"

namespace voxfit::fem {

using kernels::Buffer;
using kernels::Device;
using Vector = kernels::NodeBuffer<float>;
using DoubleVector = kernels::NodeBuffer<double>;

/// Level 0 is the mesh. Single-precision operators are divided by `stiffness_unit`, so that their
/// entries are near 1 whatever the size of a voxel. With several ranks, vectors are as seam.hpp
/// says.
class Hierarchy {
 public:
  /// Keeps a reference to the mesh.
  Hierarchy(Device& device, const Mesh& mesh);

  /// Computes every level's operator. `held` lists entries of a flat field; `scratch` is a vector
  /// of level 0.
  void update(const Coefficients& coefficients, const std::vector<Id>& held, Vector& scratch);

  /// Changes only the finest operator, to materials about `scale` times those of the last update.
  void update_finest(const Elasticity& materials, double scale);

  Index level_count() const { return coarse_.size() + 1; }
  Index node_count(Index level) const;
  Index coarse_element_count(Index level) const { return coarse_[level - 1].slots(); }
  double stiffness_unit() const { return stiffness_unit_; }
  const Seam& seam(Index level) const { return seams_[level]; }
  const Communicator& comm() const { return mesh_->comm(); }
  /// Zero at held components.
  const Vector& inverse_diagonal(Index level) const { return inverse_diagonals_[level]; }

  /// forces -= K u. On level 0 this ignores the supports.
  void subtract_product(Index level, const Vector& u, Vector& forces) const;
  /// The same for any materials, in double precision and in newtons and millimetres. It leaves out
  /// the inertia, and does not average the seam.
  void subtract_product(const Elasticity& materials, const DoubleVector& u, DoubleVector& forces);

  /// Zeroes the held components of a vector of level 0.
  void clear_held(Vector& vector) const;
  void clear_held(DoubleVector& vector) const;

  /// Between `level` and the next coarser one. Both overwrite their result.
  void restrict(Index level, const Vector& fine, Vector& coarse) const;
  void prolong(Index level, const Vector& coarse, Vector& fine, float scale = 1) const;

  /// The last level's stiffness as a dense matrix with three rows a node. All ranks have all of
  /// those nodes, and an equal part of the matrix.
  std::vector<double> coarsest_matrix() const;

 private:
  using Springs = kernels::Moments<kernels::Node<float>>;

  struct MemberLists {
    Buffer<Id> start;
    Buffer<Id> id;
    Buffer<std::uint8_t> place;

    kernels::Members view() const { return {start.data(), id.data(), place.data()}; }
  };

  struct CoarseLevel {
    Index nodes = 0;
    Triple<float> inverse_size{};
    kernels::Schedule schedule;
    Buffer<NodeRef> corners;
    Buffer<float> tissue;
    Buffer<Id> spring_of;
    Buffer<Springs> springs;
    MemberLists finer_nodes;
    MemberLists children;     ///< not on the first coarse level
    std::vector<Id> slot_of;  ///< of each voxel node's owner, or of each child's parent

    // On a GPU only: a place for each corner's force, and the places of each node.
    Buffer<NodeRef> own_targets;
    mutable Vector corner_forces;
    MemberLists node_corners;

    Index slots() const { return spring_of.size(); }
    const NodeRef* targets() const {
      return (own_targets.size() > 0 ? own_targets : corners).data();
    }
    kernels::CoarseElements view() const {
      return {corners.data(),   targets(),      tissue.data(),
              spring_of.data(), springs.data(), inverse_size};
    }
  };

  std::vector<Id> add_level(const Mesh& mesh, const CoarseMesh& coarse,
                            const std::vector<Id>& finer_slots);
  kernels::Interpolation interpolation(Index level) const;
  std::vector<Id> place_springs(CoarseLevel& level, const std::vector<Id>& finer_items);
  void update_inertia(std::vector<double> inertia);
  void update_diagonal(Index level);
  template <class T>
  kernels::Voxels<T> voxels(const Buffer<kernels::Node<T>>& lame, const Point& spacing) const;
  template <class KernelFor>
  void add_to_nodes(const CoarseLevel& level, Vector& nodes, const KernelFor& kernel_for) const;

  Device* device_;
  const Mesh* mesh_;
  Point unit_spacing_{};
  double updated_modulus_ = 1;
  double stiffness_unit_ = 1;
  kernels::Schedule schedule_;
  Buffer<NodeRef> edges_;
  Buffer<MaterialId> materials_;
  Buffer<float> spread_lame_;
  Buffer<MaterialId> child_materials_;
  Buffer<kernels::Node<float>> lame_;
  Buffer<kernels::Node<double>> exact_lame_;
  Vector inertia_;  ///< empty in statics
  Buffer<Id> held_;
  Buffer<kernels::PointWeights> weights_;
  std::vector<CoarseLevel> coarse_;
  std::vector<Vector> inverse_diagonals_;
  std::vector<Seam> seams_;
};

}  // namespace voxfit::fem
