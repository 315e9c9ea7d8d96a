// The preconditioner: a W-cycle with Chebyshev smoothing.
#pragma once

#include "fem/solvers/multigrid/hierarchy.hpp"

namespace voxfit::fem {

class Multigrid {
 public:
  Multigrid(Device& device, const Mesh& mesh);
  Multigrid(const Multigrid&) = delete;
  Multigrid& operator=(const Multigrid&) = delete;

  void update(const Coefficients& coefficients, const std::vector<Id>& held);

  /// Follows materials that are nearly a multiple of those of the last update, by changing only the
  /// finest level. Returns false, and does nothing, where they are not.
  bool adapt(const Coefficients& coefficients);

  /// Displacements that nearly balance `forces`, in the hierarchy's units. They last until the next
  /// call.
  const Vector& apply(const Vector& forces);

  /// Takes smaller steps until the next update, after a sign that the cycle amplifies some mode.
  void make_cautious();
  Id cautions() const { return cautions_; }

  Hierarchy& hierarchy() { return hierarchy_; }
  const Hierarchy& hierarchy() const { return hierarchy_; }

 private:
  struct Level {
    Vector residual;
    Vector step;
    Vector solution;
    double highest_eigenvalue = 0;  ///< of D^-1 K
  };

  double estimate_highest_eigenvalue(Index level);
  void invert_coarsest();
  void cycle(Index level, const Vector& forces);
  void smooth(Index level, const Vector* first_forces);

  Device* device_;
  Hierarchy hierarchy_;
  std::vector<Level> levels_;
  Buffer<double> coarsest_inverse_;  ///< empty where that level is too large, and is only smoothed
  Buffer<double> sum_;
  Coefficients updated_;
  double updated_eigenvalue_ = 0;  ///< of the finest level
  Id cautions_ = 0;
  std::function<void()> recorded_cycle_;
  const void* recorded_forces_ = nullptr;
};

}  // namespace voxfit::fem
