// Multigrid as a preconditioner: a K-cycle (Notay and Vassilevski, 2008) with Chebyshev smoothing,
// and more of that on thin parts. It is not linear, which flexible conjugate gradients bear.
#pragma once

#include "fem/solvers/iteration/conjugate_gradients.hpp"
#include "fem/solvers/multigrid/hierarchy.hpp"

namespace voxfit::fem {

/// How much a cycle smooths. SingleCycle has the reasons.
enum class CycleKind : std::uint16_t { light, sturdy, heavy };

class Multigrid {
 public:
  /// Keeps a reference to the stiffness.
  explicit Multigrid(const Stiffness& stiffness);
  Multigrid(const Multigrid&) = delete;
  Multigrid& operator=(const Multigrid&) = delete;

  /// Must follow each Stiffness::update. Computes all levels anew.
  void update();
  /// Must follow each Stiffness::adapt that succeeds. Keeps the coarse levels.
  void adapt();

  /// Displacements that nearly balance `forces`, in the stiffness's unit. They last until the next
  /// call.
  const SingleVector& apply(const SingleVector& forces);

  /// Overwrites `u` with a coarse level's answer to these displacements of the held entries. From
  /// zero, two cycles would go into the jump beside the supports. `norm` is positive and the same
  /// on all ranks, and keeps the displacements within single precision.
  void follow_supports(const Buffer<double>& displacements, double norm, DoubleVector& u);

  /// Takes smaller steps until the next update, after a sign that the cycle amplifies some mode.
  void damp();
  /// How often it has been damped since the last update.
  std::uint16_t damping_level() const { return damping_level_; }

  /// Takes at least this kind of cycle until the next update. Returns whether that is a change.
  bool raise_to(CycleKind kind);
  CycleKind kind() const { return kind_; }

  /// `apply`, `damp` and `raise_to`, for conjugate gradients.
  Preconditioner preconditioner();

  const Hierarchy& hierarchy() const { return hierarchy_; }

 private:
  /// What a smoother works on: a level, or its thin part.
  struct Smoothed {
    SingleVector solution;
    SingleVector product;      ///< zero between the steps of a cycle, unless those are fused
    SingleVector forces = {};  ///< but for the finest level, which is given them
    std::vector<float> before = {}, after = {};  ///< the gains around the coarse correction
  };
  struct Level : Smoothed {
    Smoothed thin = {};
    SingleVector first = {}, first_forces = {};  ///< on Krylov levels, as kernels::KrylovVectors
    double highest_eigenvalue = 0;               ///< of D^-1 K
    float beside = 0, last = 0;                  ///< gains, as in Smoothing
  };
  using Elements = Hierarchy::Elements;

  double estimate_highest_eigenvalue(Index level);
  void invert_coarsest();
  void plan_cycle();
  void solve_coarse(Index level);
  void take_krylov_steps(Index level);
  void start_smoothing(Index level, const SingleVector& forces);
  void finish_cycle(Index level, const SingleVector& forces);
  void write_product(Index level, Elements elements = Elements::all);
  void smooth_thin_part(Index level, const SingleVector& forces, std::span<const float> gains);
  void take_step(Index level, Elements elements, const SingleVector& forces, float gain,
                 bool keeps_residual);
  void smooth(Index level, Elements elements, const SingleVector& forces,
              std::span<const float> gains);

  Device* device_;
  const Stiffness* stiffness_;
  Hierarchy hierarchy_;
  std::vector<Level> levels_;
  Buffer<double> coarsest_inverse_;  ///< empty where that level is too large, and is only smoothed
  Buffer<double> sum_;
  Buffer<kernels::KrylovSums> krylov_sums_;  ///< two for each level

  double updated_eigenvalue_ = 0;  ///< the finest level's highest, at the last update
  std::uint16_t damping_level_ = 0;
  CycleKind kind_ = CycleKind::sturdy;
  /// Whether a smoothing step is one launch. That needs whole sums at the nodes, and no more to
  /// add.
  bool fused_ = false;
  Index first_chained_ = 0;  ///< the level from which `chained_levels_` solves
  std::function<void()> chained_levels_;
  std::function<void()> recorded_cycle_;
  const void* recorded_forces_ = nullptr;
};

}  // namespace voxfit::fem
