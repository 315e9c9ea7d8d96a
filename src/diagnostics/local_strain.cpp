#include "src/diagnostics/local_strain.hpp"

#include "fem/dense/algebra.hpp"
#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

/// A ball with half the modulus around it strains a third more, and a box sees some less of that.
constexpr double least_local_excess = 0.2;
/// In standard errors. Noise gives this in one of 25 million boxes, and thousands are tried.
constexpr double local_errors = 5.5;
/// Three times a gradient's unknowns in one component.
constexpr double fewest_box_points = 12;
/// Fewer boxes do not tell what is usual among them.
constexpr Index fewest_boxes = 20;
/// Cells along the longest side of the points. A box is two cells wide.
constexpr std::array box_divisions{4, 6, 8, 11, 16, 22, 32};
/// Points that spread less than this share of the box along a direction show no gradient along it.
/// Those that fill it spread by 0.29.
constexpr double least_box_spread = 0.12;

/// The weighted sums of (1, position) times (1, position, residual, model).
using BoxSums = Eigen::Matrix<double, 4, 10>;

struct BoxStrain {
  Eigen::Vector3d centre;
  double modelled;  ///< the norm of M
  double excess;    ///< the measured strain along M, less that
  double errors;    ///< the excess over its standard error for independent noise
};

/// A row for each of (1, position, residual, model), and a last for the weight.
Eigen::MatrixXd box_terms(const Cloud& points, const Misfit& misfit) {
  const auto by_point = [&](const Eigen::VectorXd& values) -> Eigen::MatrixXd {
    return values.reshaped(points.values.rows(), points.values.cols());
  };
  Eigen::MatrixXd terms = Eigen::MatrixXd::Ones(11, points.values.cols());
  terms.middleRows(1, 3) = points.positions;
  terms.middleRows(4, 3) = dense::times(points.directions, by_point(misfit.residuals));
  terms.middleRows(7, 3) = dense::times(points.directions, by_point(misfit.samples));
  terms.row(10) = by_point(misfit.robust_weights).colwise().minCoeff();
  return terms;
}

std::optional<BoxStrain> strain_in(const BoxSums& sums, double edge, double sigma,
                                   const Eigen::Matrix3d& measured) {
  const double count = sums(0, 0);
  if (count < fewest_box_points) return std::nullopt;
  const Eigen::Vector3d centre = sums.block<3, 1>(1, 0) / count;
  const Eigen::Matrix<double, 3, 10> centred = sums.bottomRows<3>() - centre * sums.row(0);
  const auto [spreads, directions] = dense::eigenpairs(centred.middleCols<3>(1));
  Eigen::Matrix3d inverse = Eigen::Matrix3d::Zero();
  Eigen::Matrix3d spanned = Eigen::Matrix3d::Zero();
  for (Index d = 0; d < 3; ++d) {
    if (spreads(d) < count * std::pow(least_box_spread * edge, 2)) continue;
    const Eigen::Vector3d direction = directions.col(d);
    spanned += direction * direction.transpose();
    inverse += direction * direction.transpose() / spreads(d);
  }
  const Eigen::Matrix3d seen = spanned * measured;
  const Eigen::Matrix3d gradient = inverse * centred.middleCols<3>(7);
  const Eigen::Matrix3d strain = seen * (gradient + gradient.transpose()) * seen.transpose() / 2;
  const double modelled = strain.norm();
  if (!(modelled > 0)) return std::nullopt;
  const Eigen::Matrix3d unit = strain / modelled;
  const double excess = -unit.cwiseProduct(inverse * centred.middleCols<3>(4)).sum();
  return BoxStrain{centre, modelled, excess,
                   excess / (sigma * std::sqrt(unit.cwiseProduct(inverse * unit).sum()))};
}

/// Of the boxes around each corner of a grid of cells.
std::vector<BoxStrain> scan_boxes(const Cloud& points, const Eigen::MatrixXd& terms, double cell,
                                  double sigma) {
  const Eigen::AlignedBox3d extent = box_of(points.positions);
  const Eigen::Array3i corners = (extent.sizes() / cell).array().cast<int>() + 2;
  const Eigen::Vector3d origin = extent.center() - cell / 2 * (corners - 1).cast<double>().matrix();
  std::vector<BoxSums> sums(corners.prod(), BoxSums::Zero());
  for (Index p = 0; p < points.size(); ++p) {
    const Eigen::Matrix<double, 10, 1> own = terms.col(p).head<10>();
    const BoxSums product = terms(10, p) * own.head<4>() * own.transpose();
    const Eigen::Array3i first =
        ((own.segment<3>(1) - origin) / cell).array().cast<int>().min(corners - 2);
    for (int k = 0; k < 8; ++k) {
      const Eigen::Array3i at = first + Eigen::Array3i(k % 2, k / 2 % 2, k / 4);
      sums[at.x() + corners.x() * (at.y() + corners.y() * at.z())] += product;
    }
  }
  const Eigen::Matrix3d measured = dense::times_transposed(points.directions, points.directions);
  std::vector<BoxStrain> boxes;
  for (const BoxSums& own : sums) {
    if (const auto box = strain_in(own, 2 * cell, sigma, measured)) boxes.push_back(*box);
  }
  return boxes;
}

Eigen::VectorXd each_box(const std::vector<BoxStrain>& boxes, double BoxStrain::*member) {
  Eigen::VectorXd values(boxes.size());
  for (Index b = 0; b < boxes.size(); ++b) values(b) = boxes[b].*member;
  return values;
}

}  // namespace

std::optional<OddRegion> find_odd_region(const Cloud& points, const Misfit& misfit) {
  const Eigen::AlignedBox3d extent = box_of(points.positions);
  const double longest = extent.sizes().maxCoeff();
  const double sigma = std::sqrt(misfit.residuals.cwiseAbs2().dot(misfit.robust_weights) /
                                 misfit.robust_weights.sum());
  if (!(longest > 0 && sigma > 0)) return std::nullopt;
  const Eigen::MatrixXd terms = box_terms(points, misfit);
  std::optional<OddRegion> found;
  double most = local_errors;
  for (const int divisions : box_divisions) {
    // A little wider, so that the last point does not start a cell of its own.
    const double cell = 1.001 * longest / divisions;
    const std::vector<BoxStrain> boxes = scan_boxes(points, terms, cell, sigma);
    if (boxes.size() < fewest_boxes) continue;
    // Shared noise and the voxels' own error scatter all boxes more than independent noise does.
    const double scatter = std::max(1.0, robust_sigma(each_box(boxes, &BoxStrain::errors)));
    const double usual = median(each_box(boxes, &BoxStrain::modelled));
    for (const BoxStrain& box : boxes) {
      const double errors = std::abs(box.errors) / scatter;
      if (errors <= most ||
          std::abs(box.excess) < least_local_excess * std::max(box.modelled, usual))
        continue;
      most = errors;
      const Eigen::AlignedBox3d own(box.centre.array() - cell, box.centre.array() + cell);
      found = {box.centre, 2 * cell, 1 + box.excess / box.modelled, box.modelled / usual,
               extent.contains(own)};
    }
  }
  return found;
}

}  // namespace voxfit
