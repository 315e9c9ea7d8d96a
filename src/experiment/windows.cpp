#include "src/experiment/windows.hpp"

#include "fem/dense/algebra.hpp"
#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

/// A centre that lies ten standard deviations from its window's solid is beyond what any fit to
/// that solid can tell. A flat surface gives this when it leaves under a seventh of the window
/// filled.
constexpr double most_leverage = 100;
// Values are taken for means where their centroids leave at most this share of the median square of
// the misfit that their centres do, and suit more of them than chance does by these standard
// errors.
constexpr double most_misfit_of_means = 0.9;
constexpr double sign_test_errors = 4;

std::vector<fem::Window> windows_around(const Cloud& cloud, double edge, const fem::Mesh& mesh,
                                        const Frame& frame) {
  const Eigen::Vector3d voxel = to_vector(mesh.spacing) / frame.coarsening;
  std::vector<fem::Window> windows;
  for (const auto& point : cloud.positions.colwise()) {
    const auto crosses = [&](const fem::Side& cut) {
      const double room = cut.upper ? frame.crop_box.max()(cut.axis) - point(cut.axis)
                                    : point(cut.axis) - frame.crop_box.min()(cut.axis);
      return room < (edge - voxel(cut.axis)) / 2 - fem::inside_tolerance * voxel(cut.axis);
    };
    const auto around = frame.coarsening > 1 ? fem::window_centred : fem::window_around;
    windows.push_back(std::ranges::any_of(frame.cuts, crosses)
                          ? fem::Window{}
                          : around(mesh, to_point(point), edge));
  }
  return windows;
}

/// Each point's squared distance from the quadratic field that is nearest to all.
Eigen::VectorXd misfit_of_quadratic(const Eigen::Matrix3Xd& positions,
                                    const Eigen::MatrixXd& values) {
  const Eigen::AlignedBox3d box = box_of(positions);
  Eigen::MatrixXd linear = Eigen::MatrixXd::Ones(positions.cols(), 4);
  linear.leftCols(3) =
      (positions.colwise() - box.center()).transpose() / (box.sizes().maxCoeff() + 1e-100);
  Eigen::MatrixXd terms(positions.cols(), 10);
  for (Index a = 0, next = 0; a < 4; ++a) {
    for (Index b = a; b < 4; ++b) terms.col(next++) = linear.col(a).cwiseProduct(linear.col(b));
  }
  Eigen::MatrixXd rest = values.transpose();
  dense::project_out(dense::orthonormal_basis(terms, 1e-6), rest);
  return rest.rowwise().squaredNorm();
}

/// Programs that can strain their windows can also be run without, and their tables need not say
/// so. The values then follow a smooth field more closely at the centroids than at the centres.
bool are_plainly_means(const Cloud& cloud, const Eigen::Matrix3Xd& centroids) {
  if (cloud.size() == 0) return false;
  const Eigen::VectorXd as_fits = misfit_of_quadratic(cloud.positions, cloud.values);
  const Eigen::VectorXd as_means = misfit_of_quadratic(centroids, cloud.values);
  return median(as_means) < most_misfit_of_means * median(as_fits) &&
         (as_fits - as_means).cwiseSign().sum() >
             sign_test_errors * std::sqrt(static_cast<double>(cloud.size()));
}

bool are_affine_fits(const MeasuredSpec& spec, const Cloud& cloud, const fem::Sampler& means) {
  if (spec.window_fit) return spec.window_fit == WindowFit::affine;
  return spec.format != nullptr && spec.format->fits_affine &&
         !are_plainly_means(cloud, means.centroids());
}

}  // namespace

std::vector<Index> sample_windows(const MeasuredSpec& spec, const Cloud& cloud,
                                  const fem::Mesh& mesh, const Frame& frame,
                                  fem::Sampler& sampler) {
  const std::vector<fem::Window> all = windows_around(cloud, spec.window, mesh, frame);
  const Eigen::Matrix4Xd moments = window_moments(mesh, all);
  std::vector<Index> filled;
  for (Index p = 0; p < cloud.size(); ++p) {
    if (moments(3, p) >= fem::inside_tolerance) filled.push_back(p);
  }
  const auto windows_of = [&](const std::vector<Index>& points) {
    std::vector<fem::Window> windows;
    windows.reserve(points.size());
    for (const Index p : points) windows.push_back(all[p]);
    return windows;
  };
  sampler = {mesh, windows_of(filled)};
  const Cloud candidates = cloud.subset(filled);
  if (!are_affine_fits(spec, candidates, sampler)) return filled;

  const fem::Sampler fits(mesh, windows_of(filled), candidates.positions);
  std::vector<Index> steady;
  for (Index i = 0; i < filled.size(); ++i) {
    if (fits.leverages()(i) <= most_leverage) steady.push_back(filled[i]);
  }
  sampler = {mesh, windows_of(steady), cloud.subset(steady).positions};
  return steady;
}

Eigen::VectorXd noise_factors_of(const fem::Sampler& sampler) {
  if (!sampler.fits_affine() || sampler.size() == 0) return {};
  const Eigen::VectorXd variances = sampler.leverages().cwiseQuotient(sampler.voxel_counts());
  return (variances / median(variances)).cwiseMax(1).cwiseSqrt();
}

}  // namespace voxfit
