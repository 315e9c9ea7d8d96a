// The error of conjugate gradients, from their preconditioned residual z = B r:
//   |error| <= |z| / (the lowest eigenvalue of B A).
#pragma once

#include <algorithm>
#include <cmath>

#include "fem/dense/algebra.hpp"
#include "fem/mechanics/elasticity.hpp"

namespace voxfit::fem {

/// The lowest eigenvalue of the preconditioned stiffness, as an earlier solve found it.
struct EigenvalueEstimate {
  double lowest = 1;
  bool current = false;  ///< false once the operator has changed, when `lowest` is only a hint
};

/// A stiff grain in a soft matrix may have modes as low as 1 over their contrast, which carry too
/// little energy for an iteration to show them in time. Returns a bound for the lowest eigenvalue
/// that allows for them.
inline double hidden_eigenvalue(const Elasticity& materials) {
  // Up to this contrast, an iteration is trusted to find those modes itself.
  constexpr double trusted_contrast = 1e3;
  return trusted_contrast / contrast_of(materials);
}

/// The lowest eigenvalue of the preconditioned stiffness, from the Lanczos matrix that the steps
/// of conjugate gradients define.
class EigenvalueEstimator {
 public:
  explicit EigenvalueEstimator(EigenvalueEstimate earlier, double hidden = 1)
      : earlier_(earlier), hidden_(hidden) {}

  /// `growth` is r z over its value before the step `alpha`.
  void add_step(double alpha, double growth) {
    diagonal_.push_back(1 / alpha + carried_);
    beside_.push_back(std::sqrt(growth) / alpha);
    carried_ = growth / alpha;
    found_ = std::min(
        found_, std::max(dense::extreme_eigenvalues(diagonal_, beside_)[0], least_eigenvalue));
    ++steps_;
    if (diagonal_.size() == longest_lanczos) restart();
  }

  void restart() {
    diagonal_.clear();
    beside_.clear();
    carried_ = 0;
  }

  /// By this solve or the last, whatever its operator was.
  double lowest_seen() const { return std::min(found_, earlier_.lowest); }

  double lowest() const {
    if (earlier_.current) return lowest_seen();
    return steps_ < telling_steps ? std::min(lowest_seen(), assumed_eigenvalue) : found_;
  }

  /// The same, allowing for the modes of `hidden_eigenvalue`.
  double bound() const { return std::min(lowest(), hidden_); }

  /// For the next solve to start from.
  EigenvalueEstimate estimate() const {
    return steps_ < telling_steps ? earlier_ : EigenvalueEstimate{lowest(), true};
  }

 private:
  /// Fewer steps have not seen the lower end of the spectrum, which is then assumed to be low.
  static constexpr Index telling_steps = 5;
  static constexpr double assumed_eigenvalue = 0.05;
  /// Keeps the error finite where rounding makes the eigenvalue zero or negative.
  static constexpr double least_eigenvalue = 1e-12;
  /// The matrix starts anew at this size, since each step finds its eigenvalues again.
  static constexpr Index longest_lanczos = 100;

  EigenvalueEstimate earlier_;
  double hidden_;
  double found_ = 1;
  double carried_ = 0;
  Index steps_ = 0;
  std::vector<double> diagonal_;
  std::vector<double> beside_;
};

}  // namespace voxfit::fem
