// Boundaries that follow the measured field: a smooth first guess of their displacements, and the
// errors that it is likely to have.
#pragma once

#include <memory>

#include "src/experiment/observation.hpp"
#include "src/experiment/spline.hpp"

namespace voxfit {

class MeasuredSupports {
 public:
  MeasuredSupports() = default;
  /// Prescribes the guess in `loading`. Throws InputError where there are too few points.
  MeasuredSupports(const LoadSpec& spec, const std::vector<fem::Boundary>& boundaries,
                   const fem::Mesh& mesh, const Comparison& comparison, fem::Loading& loading,
                   std::vector<std::string>& warnings);

  bool empty() const { return patches_.empty(); }
  /// How many independent standard normal numbers make an error.
  Index error_size() const;
  /// That error, at each of the loading's held entries.
  Eigen::VectorXd error(const Eigen::VectorXd& normal) const;
  Eigen::VectorXd error_transposed(const Eigen::VectorXd& held) const;

 private:
  struct Patch {
    std::shared_ptr<const Spline> spline;
    /// For each component, from the coefficients to the held entries.
    std::array<Spline::Sparse, 3> to_held;

    Eigen::VectorXd at_held(const Eigen::MatrixX3d& coefficients) const;
  };

  static Patch make_patch(std::shared_ptr<const Spline> spline, const fem::Boundary& boundary,
                          const fem::Mesh& mesh, const fem::Entries& held,
                          const Triple<bool>& wanted, std::vector<bool>& taken);

  std::vector<Patch> patches_;
  /// Likely rigid motions of the measured entries against the other supports.
  Eigen::MatrixXd misalignments_;
};

}  // namespace voxfit
