// Multigrid as a preconditioner: a W-cycle with Chebyshev smoothing.
#pragma once

#include "fem/solvers/iteration/conjugate_gradients.hpp"
#include "fem/solvers/multigrid/hierarchy.hpp"

namespace voxfit::fem {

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

  /// Takes smaller steps until the next update, after a sign that the cycle amplifies some mode.
  void damp();
  /// How often it has been damped since the last update.
  Id damping_level() const { return damping_level_; }

  /// `apply` and `damp`, for conjugate gradients.
  Preconditioner preconditioner();

  const Hierarchy& hierarchy() const { return hierarchy_; }

 private:
  struct Level {
    SingleVector residual;
    SingleVector step;
    SingleVector solution;
    double highest_eigenvalue = 0;  ///< of D^-1 K
  };

  double estimate_highest_eigenvalue(Index level);
  void invert_coarsest();
  void cycle(Index level, const SingleVector& forces);
  void smooth(Index level, const SingleVector* first_forces);

  Device* device_;
  const Stiffness* stiffness_;
  Hierarchy hierarchy_;
  std::vector<Level> levels_;
  Buffer<double> coarsest_inverse_;  ///< empty where that level is too large, and is only smoothed
  Buffer<double> sum_;

  double updated_eigenvalue_ = 0;  ///< the finest level's highest, at the last update
  Id damping_level_ = 0;
  std::function<void()> recorded_cycle_;
  const void* recorded_forces_ = nullptr;
};

}  // namespace voxfit::fem
