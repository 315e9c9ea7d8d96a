// The Galerkin restrictions of a stiffness to coarser and coarser levels: A_(l+1) = P' A_l P, where
// P interpolates from level l + 1 to level l.
#pragma once

#include "fem/mechanics/stiffness.hpp"
#include "fem/solvers/multigrid/coarsening.hpp"
#include "kernels/elasticity/coarsening.hpp"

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
  /// The share of the elements of level 1 that the voxels fill.
  double fill() const { return fill_; }
  /// With padding.
  Index coarse_element_count(Index level) const { return coarse_[level - 1].all.slots(); }
  const Seam& seam(Index level) const {
    return level == 0 ? stiffness_->seam() : coarse_[level - 1].seam;
  }

  enum class Elements { all, thin };
  /// As kernels::EvenDiagonal gives it, and zero at held components.
  const SingleVector& inverse_diagonal(Index level, Elements elements = Elements::all) const {
    return elements == Elements::all ? inverse_diagonals_[level] : thin_[level].inverse_diagonal;
  }

  /// What stands for each of the stiffness's held entries on the coarse levels.
  const Buffer<float>& support_springs() const { return support_springs_; }

  /// forces -= A u. Level 0 ignores the supports, and the others have them as springs.
  void subtract_product(Index level, const SingleVector& u, SingleVector& forces) const;

  /// A level's thin part, whose vectors have nodes of their own.
  struct Thin {
    Buffer<Id> nodes;  ///< empty where there is none
    Buffer<Id> rim;
    SingleVector inverse_diagonal;  ///< zero on the rim too
    Seam seam;
  };
  static constexpr Index thin_levels = 2;
  const Thin& thin(Index level) const { return thin_[level]; }

  /// Sums -A u, without the inertia of level 0. The seam is not averaged.
  void sum_reactions(Index level, Elements elements, const SingleVector& u,
                     const kernels::NodeSums<float>& sums) const;

  /// coarse = P' residual and fine += P coarse, between `level` and the next coarser one.
  /// A CPU clears `residual`.
  void restrict(Index level, SingleVector& residual, SingleVector& coarse) const;
  void prolong(Index level, const SingleVector& coarse, SingleVector& fine) const;

  /// The last level's stiffness as a dense matrix with three rows a node. All ranks have all of
  /// those nodes, and an equal part of the matrix.
  std::vector<double> coarsest_matrix() const;

 private:
  struct MemberLists {
    Buffer<Id> start;
    Buffer<Id> id;
    Buffer<std::uint16_t> place;

    kernels::Members view() const { return {start.data(), id.data(), place.data()}; }
  };

  /// Some or all of a coarse level's elements, in the order in which the device takes them.
  struct CellSet {
    kernels::Schedule schedule;
    Buffer<NodeRef> corners;
    Buffer<float> moments;  ///< of OctantCell on level 1, and of AnyCell below
    Buffer<Id> spring_blocks = {};
    Buffer<float> spring_moments = {};

    Index slots() const { return corners.size() / 8; }
    kernels::SpringTable<float> springs() { return {spring_blocks.data(), spring_moments.data()}; }
    kernels::SpringTable<const float> springs() const {
      return {spring_blocks.data(), spring_moments.data()};
    }
    /// Gives springs of no stiffness to the blocks of these slots, and none to the others.
    void place_springs(Device& device, const std::vector<Id>& sprung);
  };

  struct CoarseLevel {
    Index nodes = 0;
    Triple<float> inverse_size{};
    Seam seam;
    CellSet all;
    MemberLists finer_nodes;
    MemberLists children;     ///< not on the first coarse level
    std::vector<Id> slot_of;  ///< of each voxel node's owner, or of each child's parent
  };

  CellSet upload_cells(const CoarseList& list, ElementOrder order, Index fields) const;
  std::vector<Id> add_level(const CoarseMesh& coarse, const std::vector<Id>& finer_slots);
  void link_voxels(const CoarseMesh& coarse, const std::vector<Id>& slots);
  void find_thin_voxels();
  void find_thin_cells(const CoarseMesh& coarse, const std::vector<Id>& slots);
  template <class Use>
  void with_cells(Index level, const CellSet& cells, const Use& use) const;
  kernels::Interpolation interpolation(Index level) const;
  void update_fine_diagonal(SingleVector& springs);
  void update_first_level(const Buffer<Id>& sprung, const SingleVector& springs);
  void update_deeper_level(Index level, const Buffer<Id>& sprung);
  void update_thin_cells(const std::vector<Id>& sprung);
  void update_diagonal(Index level);
  void invert_diagonal(Index level, SingleVector& squares);

  Device* device_;
  const Stiffness* stiffness_;
  double fill_ = 1;
  Buffer<MaterialId> child_materials_;  ///< of the eight voxels in each element of level 1
  Buffer<kernels::PointWeights> weights_;
  Buffer<float> support_springs_;
  std::vector<CoarseLevel> coarse_;
  std::vector<SingleVector> inverse_diagonals_;
  VoxelSet thin_voxels_;
  CellSet thin_cells_;
  /// For each slot of `thin_cells_`, that of the same element in level 1.
  std::vector<Id> thin_sources_;
  std::array<Thin, thin_levels> thin_;
};

}  // namespace voxfit::fem
