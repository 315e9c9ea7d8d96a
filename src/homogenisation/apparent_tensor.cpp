#include "src/homogenisation/apparent_tensor.hpp"

#include "fem/dense/algebra.hpp"
#include "src/base/statistics.hpp"
#include "src/base/voxel_box.hpp"

namespace voxfit {
namespace {

using Eigen::Matrix3d;

/// A stiffness below this share of the largest is the solver's error.
constexpr double least_stiffness_share = 1e-7;
constexpr Index orientation_starts = 32;
/// In the square of the deviation. Axes that gain less are not preferred to earlier ones, so a
/// tensor that has a choice of axes keeps x, y and z.
constexpr double least_axes_gain = 1e-9;

fem::Voigt along(const fem::Voigt& stiffness, const Matrix3d& axes) {
  return fem::as_matrix(fem::turned(fem::as_entries(stiffness), axes.transpose()));
}

fem::Voigt orthotropic_part(const fem::Voigt& stiffness) {
  fem::TensorEntries entries = fem::as_entries(stiffness);
  std::fill(entries.begin() + kernels::orthotropic_entries, entries.end(), 0);
  return fem::as_matrix(entries);
}

double squared_deviation(const fem::Voigt& stiffness, const Matrix3d& axes) {
  const fem::Voigt own = along(stiffness, axes);
  return fem::mandel_form(own - orthotropic_part(own)).squaredNorm() /
         fem::mandel_form(own).squaredNorm();
}

/// A compass search over turns about the three directions.
Matrix3d refine_axes(const fem::Voigt& stiffness, Matrix3d axes) {
  double lowest = squared_deviation(stiffness, axes);
  for (double angle = 0.2; angle > 1e-7;) {
    const double before = lowest;
    for (Index k = 0; k < 6; ++k) {
      const Matrix3d trial = Eigen::AngleAxisd(k < 3 ? angle : -angle, Eigen::Vector3d::Unit(k % 3))
                                 .toRotationMatrix() *
                             axes;
      const double deviation = squared_deviation(stiffness, trial);
      if (!(deviation < (1 - 1e-6) * lowest - 1e-6 * least_axes_gain)) continue;
      lowest = deviation;
      axes = trial;
    }
    if (lowest == before) angle /= 2;
  }
  return axes;
}

Matrix3d sorted_axes(const Matrix3d& axes) {
  std::array<Eigen::Index, 3> order{0, 1, 2};
  Matrix3d best = axes;
  while (std::ranges::next_permutation(order).found) {
    const Matrix3d own = axes(order, Eigen::all);
    if (own.diagonal().lpNorm<1>() > best.diagonal().lpNorm<1>()) best = own;
  }
  for (Index k = 0; k < 2; ++k) best.row(k) *= std::copysign(1, best(k, k));
  best.row(2) = best.row(0).cross(best.row(1));
  return best;
}

}  // namespace

kernels::Orthotropic engineering_constants(const fem::Voigt& stiffness) {
  const auto [values, vectors] = dense::eigenpairs(stiffness);
  const double least = least_stiffness_share * values.maxCoeff();
  const Eigen::VectorXd resisted = (values.array() > least).select(values.cwiseInverse(), 0);
  const Eigen::MatrixXd compliance =
      dense::times_transposed(vectors * resisted.asDiagonal(), vectors);
  const auto modulus = [&, &own = vectors](Index i) {
    const double unresisted =
        (resisted.array() == 0).select(own.row(i).transpose().array().square(), 0).sum();
    return unresisted > 1e-4 ? 0 : 1 / compliance(i, i);
  };
  kernels::Orthotropic constants{};
  for (Index k = 0; k < 3; ++k) {
    const auto [i, j] = fem::Side{k, false}.other_axes();
    constants.young[k] = modulus(k);
    constants.shear[k] = modulus(3 + k);
    constants.poisson[k] =
        modulus(i) > 0 && modulus(j) > 0 ? -compliance(j, i) * modulus(i) : std::nan("");
  }
  return constants;
}

NearestOrthotropy nearest_orthotropy(const fem::Voigt& stiffness) {
  Matrix3d best = refine_axes(stiffness, Matrix3d::Identity());
  const Eigen::MatrixXd starts = sobol_points(3, 0, orientation_starts);
  for (const auto& start : starts.colwise()) {
    // Turns by up to 45 degrees about each axis reach every set of axes.
    const Eigen::Vector3d half_turn = (start.array() - 0.5) * (2 * std::tan(std::numbers::pi / 8));
    const Matrix3d own =
        refine_axes(stiffness, Eigen::Quaterniond(1, half_turn.x(), half_turn.y(), half_turn.z())
                                   .normalized()
                                   .toRotationMatrix());
    if (squared_deviation(stiffness, own) < squared_deviation(stiffness, best) - least_axes_gain)
      best = own;
  }
  best = sorted_axes(best);
  return {best, engineering_constants(orthotropic_part(along(stiffness, best))),
          std::sqrt(squared_deviation(stiffness, best))};
}

MixtureBounds mixture_bounds(const fem::Mesh& mesh, const fem::Elasticity& materials) {
  const Index voxels = VoxelBox{{}, mesh.size}.count();
  std::vector<double> shares(materials.size());
  for (const fem::MaterialId material : mesh.materials) ++shares[material];
  MixtureBounds bounds{fem::Voigt::Zero(), fem::Voigt::Zero()};
  for (Index m = 0; m < materials.size(); ++m) {
    const fem::Voigt own = fem::as_matrix(materials[m].entries());
    bounds.voigt += shares[m] / static_cast<double>(voxels) * own;
    bounds.reuss += shares[m] / static_cast<double>(voxels) * dense::inverse(own);
  }
  bounds.reuss =
      mesh.element_count() < voxels ? fem::Voigt::Zero() : fem::Voigt(dense::inverse(bounds.reuss));
  return bounds;
}

}  // namespace voxfit
