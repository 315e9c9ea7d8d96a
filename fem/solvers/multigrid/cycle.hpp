// A K-cycle (Notay and Vassilevski, 2008) with Chebyshev smoothing, and more of that on thin parts.
// It is not linear, which flexible conjugate gradients bear.
#pragma once

#include "fem/solvers/multigrid/hierarchy.hpp"
#include "kernels/algebra/smoothing.hpp"
#include "kernels/algebra/vectors.hpp"

namespace voxfit::fem {

/// What the cycles of all right sides have in common, besides the hierarchy.
struct CyclePlan {
  /// Those of a level's steps, as in Smoothing.
  struct Gains {
    std::vector<float> before, after, thin_before, thin_after;
    float beside = 0, last = 0;
  };

  std::vector<Gains> gains;
  Buffer<double> coarsest_inverse;  ///< empty where that level is too large, and is only smoothed
  /// Whether a smoothing step is one launch. That needs whole sums at the nodes, and no more to
  /// add.
  bool fused = false;
};

/// Holds the vectors of one right side.
class Cycle {
 public:
  /// Keeps references to all three.
  Cycle(const Stiffness& stiffness, const Hierarchy& hierarchy, const CyclePlan& plan);
  Cycle(const Cycle&) = delete;
  Cycle& operator=(const Cycle&) = delete;

  /// Must follow each change of the plan or the hierarchy.
  void adopt_plan();

  /// Leaves displacements that nearly balance `forces` in solution(0).
  void run(const SingleVector& forces);
  /// Replaces forces in solution(0) by the answer of a coarse level alone.
  void run_from(Index solved);

  // Between cycles, others may work in these two, if they leave the product zero.
  SingleVector& solution(Index level) { return levels_[level].solution; }
  SingleVector& product(Index level) { return levels_[level].product; }

 private:
  /// What a smoother works on: a level, or its thin part.
  struct Smoothed {
    SingleVector solution;
    SingleVector product;      ///< zero between the steps of a cycle, unless those are fused
    SingleVector forces = {};  ///< but for the finest level, which is given them
  };
  struct Level : Smoothed {
    Smoothed thin = {};
    SingleVector first = {}, first_forces = {};  ///< on Krylov levels, as kernels::KrylovVectors
  };
  using Elements = Hierarchy::Elements;
  using Copy = kernels::CopyNodes<float>;

  const CyclePlan::Gains& gains(Index level) const { return plan_->gains[level]; }
  void solve_coarse(Index level);
  void take_krylov_steps(Index level);
  void start_smoothing(Index level, const SingleVector& forces, const Stretch& part);
  void finish_cycle(Index level, const SingleVector& forces);
  void write_product(Index level, Elements elements = Elements::all);
  void copy_thin_nodes(Index level, const SingleVector& from, SingleVector& to,
                       Copy::Direction direction);
  void smooth_thin_part(Index level, std::span<const float> steps);
  void take_step(Index level, Elements elements, const SingleVector& forces, float gain,
                 bool keeps_residual);
  void smooth(Index level, Elements elements, const SingleVector& forces,
              std::span<const float> steps);

  Device* device_;
  const Stiffness* stiffness_;
  const Hierarchy* hierarchy_;
  const CyclePlan* plan_;
  std::vector<Level> levels_;
  Buffer<kernels::KrylovSums> krylov_sums_;  ///< two for each level
  Index first_chained_ = 0;                  ///< the level from which `chained_levels_` solves
  std::function<void()> chained_levels_;
  bool starts_with_product_ = false;  ///< until that product
};

}  // namespace voxfit::fem
