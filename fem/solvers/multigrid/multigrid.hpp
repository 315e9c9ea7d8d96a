// Multigrid as a preconditioner: it suits the cycle to the stiffness, and runs it.
#pragma once

#include <deque>

#include "fem/solvers/iteration/conjugate_gradients.hpp"
#include "fem/solvers/multigrid/cycle.hpp"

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

  /// How many right sides may share the launches of a cycle. A CPU gains nothing by that.
  Index sides_abreast() const;
  /// The most that a GPU takes on this mesh.
  static Index sides_abreast(const Mesh& mesh);

  /// For each of up to so many, displacements that nearly balance its forces, in the stiffness's
  /// unit. They last until the next call.
  Sides apply(const Sides& forces);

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
  double estimate_highest_eigenvalue(Index level);
  void invert_coarsest();
  void plan_cycle();
  void make_ready(Index cycles);

  Device* device_;
  const Stiffness* stiffness_;
  Hierarchy hierarchy_;
  std::vector<double> highest_;  ///< each level's eigenvalue of D^-1 K, or 0 where it is inverted
  Buffer<double> sum_;
  double updated_eigenvalue_ = 0;  ///< the finest level's highest, at the last update
  std::uint16_t damping_level_ = 0;
  CycleKind kind_ = CycleKind::sturdy;

  CyclePlan plan_;
  std::deque<Cycle> cycles_;  ///< one for each side so far
  Index ready_cycles_ = 0;    ///< those that have adopted the plan; 0 where it is out of date
  std::function<void()> recorded_cycles_;
  std::vector<const void*> recorded_forces_;
};

}  // namespace voxfit::fem
