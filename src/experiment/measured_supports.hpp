// Boundaries that follow the measured field: a smooth first guess of their displacements, and the
// errors that it is likely to have.
#pragma once

#include <memory>

#include "fem/mechanics/loading.hpp"
#include "src/experiment/observation.hpp"

namespace voxfit {

class MeasuredSupports {
 public:
  MeasuredSupports() = default;
  /// Prescribes the guess in `loading`. Throws InputError where there are too few points.
  MeasuredSupports(const MeasuredSpec& measured, const std::vector<fem::Boundary>& boundaries,
                   const fem::Mesh& mesh, const Observation& observation, fem::Loading& loading);

  bool empty() const { return patches_.empty(); }
  /// An error of the guess is a linear function of this many independent standard normal numbers.
  Index error_size() const;
  /// That error, at each of the loading's held entries.
  Eigen::VectorXd error(const Eigen::VectorXd& normal) const;
  Eigen::VectorXd error_transposed(const Eigen::VectorXd& held) const;

  /// From a measured boundary to the nearest point, in mm.
  struct Gap {
    Index boundary;
    double distance;
  };
  const std::vector<Gap>& gaps() const { return gaps_; }
  /// The usual distance between neighbouring points, in mm.
  double point_spacing() const { return point_spacing_; }
  /// Whether the points lie in a plane or on a line, so that the guess is constant across it.
  bool flat() const { return flat_; }

 private:
  struct Patch;

  std::vector<std::shared_ptr<const Patch>> patches_;
  /// Likely rigid motions of the measured entries against the other supports.
  Eigen::MatrixXd misalignments_;
  std::vector<Gap> gaps_;
  double point_spacing_ = 0;
  bool flat_ = false;
};

}  // namespace voxfit
