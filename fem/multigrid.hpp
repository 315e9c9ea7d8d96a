// The preconditioner: a W-cycle with Chebyshev smoothing (Adams, Brezina, Hu and Tuminaro, 2003).
#pragma once

#include "fem/hierarchy.hpp"

namespace voxfit::fem {

class Multigrid {
 public:
  Multigrid(Device& device, const Mesh& mesh);

  void update(const std::vector<Lame>& materials, const std::vector<Id>& held);

  /// Displacements that nearly balance `forces`, in the hierarchy's units. They last until the next
  /// call.
  const Vector& apply(const Vector& forces);

  /// Makes the smoothers more cautious, after a sign that they amplify some mode.
  void widen_spectra();

  Hierarchy& hierarchy() { return hierarchy_; }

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
};

}  // namespace voxfit::fem
