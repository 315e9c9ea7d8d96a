#include "src/write/point_strains.hpp"

#include <Eigen/Eigenvalues>
#include <nanoflann.hpp>

#include "fem/dense/algebra.hpp"
#include "kernels/runtime/threads.hpp"
#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

using Eigen::Matrix3d;
using Eigen::Matrix3Xd;
using Eigen::Vector3d;

/// More would take longer than the fit, and show nothing more.
constexpr Index most_strained_points = 50'000;
// On a grid, these are the cube of 3 x 3 x 3 around a point, and the square of 5 x 5.
constexpr Index neighbours_in_volume = 27;
constexpr Index neighbours_on_surface = 25;
/// Points are flat along a direction in which their variance is below this share of the largest.
/// Their gradient along it would be mostly noise.
constexpr double least_spread_ratio = 0.03;
/// The squared cosine by which a direction counts as measured: within 13 degrees.
constexpr double least_alignment = 0.95;

/// Values at points, as vectors in the mesh's frame.
struct PointVectors {
  Matrix3Xd positions;
  Matrix3Xd measured;
  Matrix3Xd modelled;
  Eigen::VectorXd weights;
};

/// The measured vectors are without the fitted rigid motion, whose finite turn would look like
/// strain.
PointVectors vectors_of(const Observation& observation, const Misfit& misfit) {
  const Cloud& used = observation.points();
  const std::vector<Index> chosen = scattered(used.size(), most_strained_points);
  const auto at_chosen = [&](const Eigen::VectorXd& flat) -> Eigen::MatrixXd {
    return flat.reshaped(used.values.rows(), Eigen::AutoSize)(Eigen::all, chosen);
  };
  const Whitening whitening = observation.whitening_at(misfit.samples);
  const Eigen::VectorXd residuals = turned(whitening.rotation.transpose(), misfit.residuals);
  return {observation.measurement().centroids()(Eigen::all, chosen),
          dense::times(used.directions, at_chosen(misfit.samples - residuals)),
          dense::times(used.directions, at_chosen(misfit.samples)),
          at_chosen(whitening.weights).colwise().minCoeff().cwiseAbs2()};
}

/// Each point's nearest, from itself outwards.
std::vector<std::vector<Index>> nearest_neighbours(const Matrix3Xd& positions, Index count) {
  const nanoflann::KDTreeEigenMatrixAdaptor<Matrix3Xd, 3, nanoflann::metric_L2_Simple, false> tree(
      3, positions);
  std::vector<std::vector<Index>> all(positions.cols());
  kernels::in_parallel(all.size(), [&](Index p) {
    std::vector<Eigen::Index> found(count);
    std::vector<double> squares(count);
    tree.query(positions.col(p).data(), count, found.data(), squares.data());
    all[p].assign(found.begin(), found.end());
  });
  return all;
}

Eigen::SelfAdjointEigenSolver<Matrix3d> eigenpairs_of(const Matrix3d& symmetric) {
  return Eigen::SelfAdjointEigenSolver<Matrix3d>().computeDirect(symmetric);
}

/// A column for each point of a neighbourhood, on the stack.
template <int Rows>
using ForMembers = Eigen::Matrix<double, Rows, Eigen::Dynamic, Eigen::RowMajor, Rows,
                                 std::max(neighbours_in_volume, neighbours_on_surface)>;

/// The weighted least-squares gradient over one neighbourhood.
class Gauge {
 public:
  Gauge(const PointVectors& points, std::span<const Index> members, const Cloud& cloud)
      : members_(members), levers_(points.positions(Eigen::all, members)) {
    const ForMembers<1> weights = points.weights(members).transpose();
    const Matrix3d measured = cloud.directions.lazyProduct(cloud.directions.transpose());
    // Without the component across it, a curved surface can only be taken as seen: flat.
    if (cloud.surface && cloud.components.size() < 3) levers_.row(cloud.surface->axis).setZero();
    levers_.colwise() -= Vector3d(levers_.lazyProduct(weights.transpose()) / weights.sum());
    const ForMembers<3> weighted = levers_ * weights.asDiagonal();
    const auto spread = eigenpairs_of(weighted.lazyProduct(levers_.transpose()));
    Matrix3d inverse = Matrix3d::Zero();
    Matrix3d spanned = Matrix3d::Zero();
    for (Index k = cloud.surface ? 1 : 0; k < 3; ++k) {
      if (!(spread.eigenvalues()(k) > least_spread_ratio * spread.eigenvalues()(2))) continue;
      const Matrix3d along =
          spread.eigenvectors().col(k) * spread.eigenvectors().col(k).transpose();
      inverse += along / spread.eigenvalues()(k);
      spanned += along;
    }
    levers_ = inverse.lazyProduct(weighted);

    const auto shared = eigenpairs_of(spanned * measured * spanned);
    dimensions_ = (shared.eigenvalues().array() > least_alignment).count();
    known_.rightCols(dimensions_) = shared.eigenvectors().rightCols(dimensions_);
  }

  bool tells_strain() const { return dimensions_ > 0; }

  /// As a column of PointStrains. `axes` turns the mesh's frame into physical space.
  Eigen::Vector<double, PointStrains::rows> strain(const Matrix3Xd& vectors,
                                                   const Matrix3d& axes) const {
    const Matrix3d gradient =
        ForMembers<3>(vectors(Eigen::all, members_)).lazyProduct(levers_.transpose());
    const Matrix3d own = known_.transpose() * (gradient + gradient.transpose()) * known_ / 2;
    Vector3d principal = eigenpairs_of(own).eigenvalues().reverse();
    if (dimensions_ < 3) {
      const double mean = own.trace() / static_cast<double>(dimensions_);
      const double radius = dimensions_ == 2 ? std::hypot(own(2, 2) - mean, own(1, 2)) : 0;
      principal << mean + radius, 0, mean - radius;
    }
    const Matrix3d basis = axes * known_;
    const Matrix3d tensor = basis * own * basis.transpose();
    Eigen::Vector<double, PointStrains::rows> column;
    column << tensor.diagonal(), tensor(0, 1), tensor(1, 2), tensor(0, 2), principal;
    return column;
  }

 private:
  std::span<const Index> members_;
  ForMembers<3> levers_;  ///< what each member's vector adds to the gradient
  /// The directions along which the points spread and were measured, in its last columns.
  Matrix3d known_ = Matrix3d::Zero();
  Eigen::Index dimensions_ = 0;
};

}  // namespace

PointStrains strains_at_points(const Experiment& load, const Misfit& misfit) {
  const Cloud& used = load.observation->points();
  PointStrains strains;
  strains.neighbours = used.surface ? neighbours_on_surface : neighbours_in_volume;
  if (used.size() < strains.neighbours || misfit.samples.size() == 0) return strains;
  const PointVectors points = vectors_of(*load.observation, misfit);
  const auto neighbours = nearest_neighbours(points.positions, strains.neighbours);
  const Index count = neighbours.size();

  Eigen::MatrixXd both = Eigen::MatrixXd::Constant(2 * PointStrains::rows, count, std::nan(""));
  const Matrix3d& axes = load.specimen->frame.axes;
  kernels::in_parallel(count, [&](Index p) {
    const Gauge gauge(points, neighbours[p], used);
    if (gauge.tells_strain())
      both.col(p) << gauge.strain(points.measured, axes), gauge.strain(points.modelled, axes);
  });
  std::vector<Index> told;
  for (Index p = 0; p < count; ++p) {
    if (both.col(p).allFinite()) told.push_back(p);
  }
  const Eigen::MatrixXd kept = both(Eigen::all, told);
  strains.positions = points.positions(Eigen::all, told);
  strains.measured = kept.topRows(PointStrains::rows);
  strains.modelled = kept.bottomRows(PointStrains::rows);

  const auto usual_distance = [&](Index rank) {
    return median(Eigen::VectorXd::NullaryExpr(count, [&](Index p) {
      return (points.positions.col(neighbours[p][rank]) - points.positions.col(p)).norm();
    }));
  };
  strains.gauge = 2 * usual_distance(strains.neighbours - 1);
  // On a grid, a point has two neighbours along each axis.
  strains.spacing = usual_distance(used.surface ? 4 : 6);
  return strains;
}

std::vector<fem::Id> nearest_points(const PointStrains& strains, const fem::Solid& solid) {
  const Eigen::Array3d voxel = to_vector(solid.spacing);
  const double reach = std::max(strains.spacing, voxel.matrix().norm() / 2);
  std::vector<fem::Id> nearest(solid.element_count(), fem::no_id);
  std::vector<float> squares(solid.element_count(), static_cast<float>(1.001 * reach * reach));
  for (fem::Id p = 0; p < strains.size(); ++p) {
    const Eigen::Array3d point = strains.positions.col(p);
    const auto cell_of = [&](const Eigen::Array3d& place) {
      const Eigen::Array3d indices = (place / voxel).max(0).min(fem::most_voxels_a_side);
      return fem::cell_at(static_cast<Index>(indices(0)), static_cast<Index>(indices(1)),
                          static_cast<Index>(indices(2)));
    };
    const fem::Cell low = cell_of(point - reach);
    const fem::Cell high = cell_of(point + reach);
    for (Index z = low[2]; z <= high[2]; ++z) {
      for (Index y = low[1]; y <= high[1]; ++y) {
        const std::uint64_t last = fem::sort_key(fem::cell_at(high[0], y, z));
        Index e =
            std::ranges::lower_bound(solid.cells, fem::sort_key(fem::cell_at(low[0], y, z)), {},
                                     [](const fem::Cell& cell) { return fem::sort_key(cell); }) -
            solid.cells.begin();
        for (; e < solid.element_count() && fem::sort_key(solid.cells[e]) <= last; ++e) {
          const fem::Cell& cell = solid.cells[e];
          const Eigen::Array3d centre = (Eigen::Array3d(cell[0], cell[1], cell[2]) + 0.5) * voxel;
          const auto own = static_cast<float>((centre - point).square().sum());
          if (own >= squares[e]) continue;
          squares[e] = own;
          nearest[e] = p;
        }
      }
    }
  }
  return nearest;
}

}  // namespace voxfit
