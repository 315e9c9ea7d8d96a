// A smooth field through noisy vectors, and how wrong it may be.
//
// It is trilinear on a lattice, with a thin plate's penalty on its second differences (a P-spline,
// after Eilers and Marx). The data set the penalty and their own noise, by restricted likelihood.
#pragma once

#include <Eigen/Geometry>
#include <Eigen/SparseCholesky>

namespace voxfit {

class Spline {
 public:
  using Sparse = Eigen::SparseMatrix<double>;

  /// The lattice covers `box` in steps of about `step`, or larger ones where it would get too big.
  /// Along an axis on which the box has no length, the field is constant.
  Spline(const Eigen::Matrix3Xd& points, const Eigen::Matrix3Xd& vectors,
         const Eigen::AlignedBox3d& box, double step, bool robust);

  /// From the coefficients to values, with a row for each point.
  Sparse basis(const Eigen::Matrix3Xd& points) const;
  /// A column for each component.
  const Eigen::MatrixX3d& coefficients() const { return coefficients_; }

  /// Turns independent standard normal numbers into a likely error of the coefficients.
  Eigen::MatrixX3d error(const Eigen::MatrixX3d& normal) const;
  Eigen::MatrixX3d error_transposed(const Eigen::MatrixX3d& values) const;

 private:
  struct Samples;

  Sparse differences(std::initializer_list<int> axes) const;
  /// Returns -2 log of the restricted likelihood.
  double fit(const Samples& samples, double stiffness);
  /// Returns the likeliest stiffness, with which it has then fitted.
  double fit_best(const Samples& samples);
  void weigh_down_outliers(Samples& samples) const;

  Eigen::AlignedBox3d box_;
  Eigen::Array3i nodes_;
  Eigen::SimplicialLLT<Sparse> factor_;
  Eigen::MatrixX3d coefficients_;
  Eigen::Array3d noise_;
};

}  // namespace voxfit
