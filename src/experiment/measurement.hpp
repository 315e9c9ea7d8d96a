// The measured displacements that a load is compared with, and how a field gives their like.
#pragma once

#include <memory>

#include "fem/mesh/sampler.hpp"
#include "src/experiment/pools.hpp"
#include "src/experiment/whitening.hpp"

namespace voxfit {

struct Dropped {
  Index failed = 0;   ///< by the file's own mark, a blank or NaN
  Index zero = 0;     ///< as failed, for a displacement of exactly zero
  Index outside = 0;  ///< with no solid at them or in their window, or a window that the crop cuts

  Index total() const { return failed + zero + outside; }
};

/// What it takes to place the cameras' points anew, also on a rank that lacks the whole mesh.
struct CameraView {
  Cloud points;     ///< all valid ones, where the case puts them
  fem::Solid skin;  ///< the elements that are seen
};

struct RepeatNoise;

struct Measurement {
  Cloud used;                          ///< the points, or their pools
  fem::Sampler sampler;                ///< of the single points
  std::shared_ptr<const Pools> pools;  ///< null for all but very many points
  Dropped dropped;
  /// Valid points in the part of the image that the crop leaves out.
  Cloud beyond_crop;
  Cloud missed;            ///< those that were dropped as outside
  std::string extent;      ///< of all valid points, in words
  Index extrapolated = 0;  ///< of the used points, those just outside the voxels
  /// For each used point, its noise over sigma. Empty where all are alike.
  Eigen::VectorXd noise_factors;
  NoiseShapes shapes;
  double least_sigma = 0;                    ///< that an estimate of sigma may give
  std::shared_ptr<const RepeatNoise> noise;  ///< null without a table measured without load
  std::shared_ptr<const CameraView> view;    ///< null unless the cameras' offset is to be fitted
  /// From where the case puts the points to where they are, in the mesh's frame.
  Eigen::Isometry3d offset = Eigen::Isometry3d::Identity();

  const Cloud& single_points() const { return pools ? pools->points() : used; }
  Index size() const { return single_points().size(); }
  /// As fem::Sampler::centroids, for `used`.
  const Eigen::Matrix3Xd& centroids() const {
    return pools ? pools->centroids() : sampler.centroids();
  }
  /// What a field would give for `used.values`, and the same from what the sampler reads of it.
  Eigen::MatrixXd sample(const fem::Mesh& mesh, const fem::Field& field) const {
    return values_for(sampler.sample(mesh, field));
  }
  Eigen::MatrixXd values_for(const Eigen::Matrix3Xd& samples) const;
  /// Replaces `used` by pools, if it has very many points.
  void pool();
};

/// All ranks of the mesh call it. Throws InputError where every row has failed. It may be that no
/// point lies in the specimen.
Measurement place_measurement(const MeasuredSpec& spec, const Table& table,
                              const std::vector<fem::Boundary>& boundaries, const fem::Mesh& mesh,
                              const Frame& frame);

/// A measurement that has a `view`, with another offset. The mesh may be a rank's share.
Measurement with_offset(Measurement measurement, const Eigen::Isometry3d& offset,
                        const fem::Mesh& mesh, const Frame& frame);

}  // namespace voxfit
