// Whether a fault is large enough to tell a user of.
//
// A mesh of voxels is never the specimen itself, so precise points show some misfit beyond their
// noise in every fit. That is worth a warning where the voxels cannot explain it, and in any case
// where it is large.
#pragma once

#include "src/inference/budget.hpp"
#include "src/inference/estimates.hpp"

namespace voxfit {

/// Sizes are in large changes (see Parameter::span), and so relative for a modulus.
struct Limits {
  double negligible;  ///< what never matters
  double large;       ///< what always does
  /// What the voxels of a porous body can cause, in multiples of the errors of the surface, mesh
  /// and ends.
  double by_voxels = 1;
};

class Yardstick {
 public:
  Yardstick(const Problem& problem, const Estimates& estimates, const Budget& budget);

  /// Whether it matters that a parameter moves by so much.
  bool matters(Index parameter, double change, Limits limits) const;
  /// Whether it matters that displacements or forces are off by this share, which could bias the
  /// moduli by as much.
  bool matters(double share, Limits limits) const;
  /// Whether the misfit alone leaves some modulus in much doubt.
  bool has_costly_misfit() const { return costly_misfit_; }
  /// Whether some total error would be noticeably larger with this multiple of the noise.
  bool feels_noise(double factor) const;

 private:
  /// Of a parameter, in large changes.
  struct Errors {
    double known = HUGE_VAL;  ///< from all but the misfit, which is what is judged
    double of_voxels = 0;
    double allowance = 1;  ///< by which the limits widen

    bool exceeded_by(double change, Limits limits) const;
  };

  std::vector<Errors> errors_;
  Errors best_modulus_;
  bool costly_misfit_ = false;
  double noise_share_ = 0;  ///< the largest that noise has of a total error
};

}  // namespace voxfit
