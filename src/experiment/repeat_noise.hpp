// What a table that was measured without load tells of the measurement's errors.
//
// Without its rigid motion, the table is taken as the sum of a false strain, offsets of whole
// layers of points, and random noise. The first two do not average out over the points.
#pragma once

#include "src/experiment/observation.hpp"
#include "src/specimen/specimen.hpp"

namespace voxfit {

struct LayerOffsets {
  Index axis;               ///< of the mesh, across the layers
  Eigen::VectorXd places;   ///< along it, ascending
  Eigen::MatrixXd offsets;  ///< a row for each component, and a column for each layer

  Index nearest(double place) const;
  /// Of the offsets' lengths.
  double rms() const { return offsets.norm() / std::sqrt(static_cast<double>(offsets.cols())); }
};

/// In mm and in the mesh's frame. The gradient and the layers keep only what chance cannot explain.
struct RepeatNoise {
  Index points = 0;
  Eigen::VectorXd sigma;   ///< each component's rms, without the rigid motion and wild points
  Eigen::VectorXd random;  ///< and without the gradient and the layers too
  Eigen::Vector3d centre = Eigen::Vector3d::Zero();
  Eigen::Matrix3d gradient = Eigen::Matrix3d::Zero();
  std::vector<LayerOffsets> layers;

  Eigen::Matrix3d false_strain() const { return (gradient + gradient.transpose()) / 2; }
  /// The gradient and the layers at some points, as flat values. Empty where there are neither.
  Eigen::VectorXd systematic_at(const Cloud& cloud) const;
};

/// Gives a load's measurement the noise of its `noise` table, and its spec that sigma unless it has
/// one. Throws InputError where the table cannot tell the noise.
void take_noise_from(const Table& table, const Specimen& specimen, MeasuredSpec& spec,
                     Measurement& measurement);

/// The systematic error over the measured deformation: both without rigid motion, and weighted as
/// in a fit.
double systematic_share(const Observation& observation);

}  // namespace voxfit
