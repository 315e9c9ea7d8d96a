// The Galerkin restrictions of a stiffness to coarser and coarser levels: A_(l+1) = P' A_l P, where
// P interpolates from level l + 1 to level l.
#pragma once

#include "fem/mechanics/stiffness.hpp"
#include "fem/solvers/multigrid/coarsening.hpp"
#include "kernels/elasticity/transfer.hpp"

namespace voxfit::fem {

/// Levels count from 0, which stands for the Stiffness that it was given. All are in single
/// precision, and in that Stiffness's unit.
class Hierarchy {
 public:
  /// Keeps a reference to the stiffness.
  explicit Hierarchy(const Stiffness& stiffness);

  /// Computes the coarse operators and all diagonals from the stiffness as it is now. `scratch` is
  /// a vector of level 0.
  void update(SingleVector& scratch);

  Index level_count() const { return coarse_.size() + 1; }
  Index node_count(Index level) const;
  Index coarse_element_count(Index level) const { return coarse_[level - 1].slots(); }
  const Seam& seam(Index level) const {
    return level == 0 ? stiffness_->seam() : coarse_[level - 1].seam;
  }
  /// Zero at held components.
  const SingleVector& inverse_diagonal(Index level) const { return inverse_diagonals_[level]; }

  /// forces -= A u. Level 0 ignores the supports, and the others have them as springs.
  void subtract_product(Index level, const SingleVector& u, SingleVector& forces) const;

  /// coarse = P' fine and fine = scale P coarse, between `level` and the next coarser one.
  void restrict(Index level, const SingleVector& fine, SingleVector& coarse) const;
  void prolong(Index level, const SingleVector& coarse, SingleVector& fine, float scale = 1) const;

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
    Seam seam;
    kernels::Schedule schedule;
    Buffer<NodeRef> corners;
    Buffer<float> moments;  ///< of lambda and mu, as coarse_element.hpp defines them
    Buffer<Id> spring_of;
    Buffer<Springs> springs;
    MemberLists finer_nodes;
    MemberLists children;     ///< not on the first coarse level
    std::vector<Id> slot_of;  ///< of each voxel node's owner, or of each child's parent

    // On a GPU only: a place for each corner's force, and the places of each node.
    Buffer<NodeRef> own_targets;
    mutable SingleVector corner_forces;
    MemberLists node_corners;

    Index slots() const { return spring_of.size(); }
    const NodeRef* targets() const {
      return (own_targets.size() > 0 ? own_targets : corners).data();
    }
    kernels::CoarseElements view() const {
      return {corners.data(),   targets(),      moments.data(),
              spring_of.data(), springs.data(), inverse_size};
    }
  };

  std::vector<Id> add_level(const Mesh& mesh, const CoarseMesh& coarse,
                            const std::vector<Id>& finer_slots);
  kernels::Interpolation interpolation(Index level) const;
  std::vector<Id> place_springs(CoarseLevel& level, const std::vector<Id>& finer_items);
  void update_fine_diagonal(SingleVector& springs);
  void update_diagonal(Index level);
  template <class KernelFor>
  void add_to_nodes(const CoarseLevel& level, SingleVector& nodes,
                    const KernelFor& kernel_for) const;

  Device* device_;
  const Stiffness* stiffness_;
  Buffer<MaterialId> child_materials_;  ///< of the eight voxels in each element of level 1
  Buffer<kernels::PointWeights> weights_;
  std::vector<CoarseLevel> coarse_;
  std::vector<SingleVector> inverse_diagonals_;
};

}  // namespace voxfit::fem
