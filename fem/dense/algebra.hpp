// Products and decompositions of dense matrices of any size.
//
// Eigen takes seconds to compile each of these, for each kind of expression that it is given and in
// each file that uses it. So they are compiled here once. Vectors and 3 x 3 matrices need none of
// this.
#pragma once

#include <Eigen/Core>
#include <array>
#include <vector>

namespace voxfit::dense {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// a b, a' b and a b'.
MatrixXd times(const MatrixXd& a, const MatrixXd& b);
MatrixXd transposed_times(const MatrixXd& a, const MatrixXd& b);
MatrixXd times_transposed(const MatrixXd& a, const MatrixXd& b);

/// Removes the part that lies in the span of an orthonormal basis.
void project_out(const MatrixXd& basis, VectorXd& vector);
void project_out(const MatrixXd& basis, MatrixXd& columns);

/// For a symmetric matrix, by LDL' with pivots.
VectorXd solve(const MatrixXd& symmetric, const VectorXd& right_side);
MatrixXd solve_columns(const MatrixXd& symmetric, const MatrixXd& right_sides);
MatrixXd inverse(const MatrixXd& matrix);
/// Of a positive semi-definite matrix. Unknowns that depend on the others, as free motions make
/// some, are held at zero.
MatrixXd invert_semidefinite(const MatrixXd& matrix);
/// The x with the least |matrix x - right_side|.
VectorXd least_squares(MatrixXd matrix, const VectorXd& right_side);

/// The square triangle R of a QR factorisation: |R x| = |matrix x|.
MatrixXd triangle_of(MatrixXd matrix);
/// An orthonormal basis of the columns, without directions that are shorter than `least`.
MatrixXd orthonormal_basis(const MatrixXd& columns, double least);
/// Combines independent columns so that they are orthonormal in the inner product x' metric y.
MatrixXd orthonormal_in(const MatrixXd& metric, const MatrixXd& columns);
/// The numbers of the columns, each the furthest from the span of those before it.
Eigen::VectorXi pivot_order(const MatrixXd& columns);

struct Spectrum {
  VectorXd values;
  MatrixXd vectors;  ///< a column for each value
};

/// Of a symmetric matrix, from the lowest eigenvalue up.
Spectrum eigenpairs(const MatrixXd& symmetric);
/// The lowest and the highest eigenvalue of a symmetric tridiagonal matrix. `beside` has at least
/// one value fewer than `diagonal`.
std::array<double, 2> extreme_eigenvalues(const std::vector<double>& diagonal,
                                          const std::vector<double>& beside);
/// From the largest singular value down.
Spectrum left_singular_pairs(const MatrixXd& matrix);
Spectrum right_singular_pairs(const MatrixXd& matrix);

}  // namespace voxfit::dense
