// What turns the preconditioned residual of conjugate gradients into an estimate of the error.
#pragma once

#include <algorithm>
#include <cmath>

#include "fem/mechanics/elasticity.hpp"
#include "fem/mesh/mesh.hpp"
#include "fem/solvers/iteration/small_matrices.hpp"

namespace voxfit::fem {

/// The lowest eigenvalue of the preconditioned stiffness, as an earlier solve found it.
struct KnownSpectrum {
  double lowest = 1;
  bool current = false;  ///< false after a change of the operator, of which it then says little
};

/// A stiff grain in a soft matrix may have modes as low as 1 over their contrast, which carry too
/// little energy for an iteration to show them in time. It is trusted with a contrast of 1,000.
inline double hidden_eigenvalue(const Elasticity& materials) {
  const auto [softest, stiffest] = std::ranges::minmax(materials, {}, &Lame::mu);
  return 1e3 * softest.mu / stiffest.mu;
}

/// The lowest eigenvalue of the preconditioned stiffness, from the Lanczos matrix that the steps
/// of conjugate gradients define. A preconditioned residual z means an error of up to z over it.
class SpectrumEstimate {
 public:
  explicit SpectrumEstimate(KnownSpectrum earlier, double hidden = 1)
      : earlier_(earlier), hidden_(hidden) {}

  /// `growth` is r z over its value before the step `alpha`.
  void add_step(double alpha, double growth) {
    diagonal_.push_back(1 / alpha + carried_);
    beside_.push_back(std::sqrt(growth) / alpha);
    carried_ = growth / alpha;
    found_ = std::min(found_, std::max(extreme_eigenvalues(diagonal_, beside_)[0], 1e-12));
    ++steps_;
    if (diagonal_.size() == 100) restart();
  }

  void restart() {
    diagonal_.clear();
    beside_.clear();
    carried_ = 0;
  }

  /// The first few steps have not seen the lower end of the spectrum.
  double lowest() const {
    if (earlier_.current) return std::min(found_, earlier_.lowest);
    return steps_ < 5 ? std::min({found_, earlier_.lowest, 0.05}) : found_;
  }

  /// With what may be hidden.
  double bound() const { return std::min(lowest(), hidden_); }

  KnownSpectrum lesson() const { return steps_ < 5 ? earlier_ : KnownSpectrum{lowest(), true}; }

 private:
  KnownSpectrum earlier_;
  double hidden_;
  double found_ = 1;
  double carried_ = 0;
  Index steps_ = 0;
  std::vector<double> diagonal_;
  std::vector<double> beside_;
};

}  // namespace voxfit::fem
