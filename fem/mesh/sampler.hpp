// What an instrument reads of a field: values at points, means or affine fits over windows, or
// any weighted sums.
#pragma once

#include <Eigen/Core>

#include "fem/mesh/location.hpp"

namespace voxfit::fem {

/// A box, in voxels. A voxel that it cuts counts with the part that lies inside.
struct Window {
  Point low;
  Point high;
};

/// The voxels of the box whose centres lie in a cube of this edge.
Window window_around(const Solid& solid, const Point& centre, double edge);

/// For voxels coarser than those that were measured, to which a window must not snap: the cube's
/// part in the box, trimmed to whole edges. Its cut voxels then add up to whole ones, and keep it
/// centred.
Window window_centred(const Solid& solid, const Point& centre, double edge);

/// For each window: the sum of its solid voxels' centres, and in row 3 their number.
Eigen::Matrix4Xd window_moments(const Mesh& mesh, const std::vector<Window>& windows);

/// What a node's displacement adds to a sample.
struct NodalWeight {
  Id node;
  Eigen::Matrix3f matrix;
};

class Sampler {
 public:
  Sampler() = default;
  Sampler(const Solid& solid, std::vector<Location> locations);
  /// Each window must hold some solid.
  Sampler(const Mesh& mesh, std::vector<Window> windows);
  /// Fits an affine field to each window's solid by least squares, and reads it at a centre c:
  ///
  ///   mean of u (1 + (c - m)' C^-1 (x - m))
  ///
  /// m and C are the mean and the covariance of the solid's positions x. Voxels count as boxes and
  /// not as points, so C is regular even for a single one, and every linear field is read exactly.
  Sampler(const Mesh& mesh, std::vector<Window> windows, const Eigen::Matrix3Xd& centres);

  /// Each sample is the sum of its weights over all ranks.
  Sampler(std::vector<std::vector<NodalWeight>> weights, Eigen::Matrix3Xd centroids)
      : weights_(std::move(weights)), centroids_(std::move(centroids)) {}

  /// For points that were located in another part of the whole solid: from now on the mesh is this
  /// rank's share. Samples are still those of the whole.
  void transfer(const Solid& from, const Solid& share);

  Index size() const { return centroids_.cols(); }
  bool averages() const { return !windows_.empty(); }
  bool fits_affine() const { return factors_.rows() > 1; }

  /// Empty unless it reads points.
  const std::vector<Location>& locations() const { return locations_; }
  /// For each window, its solid's volume in voxels.
  const Eigen::RowVectorXd& voxel_counts() const { return voxel_counts_; }
  /// For each affine fit, its variance over that of the window's mean: 1 + (c - m)' C^-1 (c - m).
  const Eigen::RowVectorXd& leverages() const { return leverages_; }

  /// For each sample, the point at which a linear field has the value that is read.
  const Eigen::Matrix3Xd& centroids() const { return centroids_; }

  Eigen::Matrix3Xd sample(const Mesh& mesh, const Field& field) const;

  /// The transpose of `sample`: the nodal forces that do the same work as these do on the samples.
  Field spread(const Mesh& mesh, const Eigen::Matrix3Xd& forces) const;
  /// The numbers of the points, in the order in which they meet the memory of a field.
  std::vector<Id> by_element(const Solid& solid) const;

 private:
  std::vector<Location> locations_;
  std::vector<Window> windows_;
  std::vector<std::vector<NodalWeight>> weights_;
  Eigen::RowVectorXd voxel_counts_;
  Eigen::RowVectorXd leverages_;
  /// For each window, what its means of u, and for an affine fit of u x, u y and u z, count with.
  Eigen::MatrixXd factors_;
  Eigen::Matrix3Xd centroids_;
};

}  // namespace voxfit::fem
