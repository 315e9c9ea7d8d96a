#include "src/experiment/spline.hpp"

#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

constexpr double most_lattice_nodes = 3000;
/// Holds a slope that no point shows.
constexpr double slope_penalty = 1e-6;
// The logarithms of the penalty's stiffness.
constexpr int least_decade = -3;
constexpr int usual_decade = 0;
constexpr int most_decade = 5;

Eigen::Array3i lattice_size(const Eigen::AlignedBox3d& box, double step) {
  for (;; step *= 1.05) {
    const Eigen::Array3d nodes = (box.sizes() / step).array().ceil() + 1;
    if (nodes.prod() <= most_lattice_nodes) return nodes.cast<int>();
  }
}

}  // namespace

struct Spline::Samples {
  Sparse basis;
  Eigen::MatrixX3d values;
  Eigen::VectorXd weights;
  Sparse bending;
  Sparse slopes;
};

Spline::Spline(const Eigen::Matrix3Xd& points, const Eigen::Matrix3Xd& vectors,
               const Eigen::AlignedBox3d& box, double step, bool robust)
    : box_(box), nodes_(lattice_size(box, step)) {
  const Sparse none(nodes_.prod(), nodes_.prod());
  Samples samples{basis(points), vectors.transpose(), Eigen::VectorXd::Ones(points.cols()), none,
                  none};
  for (int a = 0; a < 3; ++a) {
    const Sparse first = differences({a});
    samples.slopes += Sparse(first.transpose() * first);
    for (int b = 0; b < 3; ++b) {
      const Sparse second = differences({a, b});
      samples.bending += Sparse(second.transpose() * second);
    }
  }
  factor_.analyzePattern(Sparse(samples.basis.transpose() * samples.basis) + samples.bending +
                         samples.slopes);
  // A supple spline would follow a cluster of wild points.
  for (int round = 0; robust && round < 5; ++round) {
    fit(samples, 100);
    weigh_down_outliers(samples);
  }
  const double stiffness = fit_best(samples);
  if (!robust) return;
  weigh_down_outliers(samples);
  fit(samples, stiffness);
}

/// Goes downhill from the usual decade, since each fit costs a factorisation.
double Spline::fit_best(const Samples& samples) {
  int decade = usual_decade;
  double least = fit(samples, std::pow(10.0, decade));
  for (const int step : {1, -1}) {
    for (int next = decade + step; next >= least_decade && next <= most_decade; next += step) {
      const double deviance = fit(samples, std::pow(10.0, next));
      if (!(deviance < least)) break;
      least = deviance;
      decade = next;
    }
    if (decade != usual_decade) break;
  }
  fit(samples, std::pow(10.0, decade));
  return std::pow(10.0, decade);
}

Spline::Sparse Spline::basis(const Eigen::Matrix3Xd& points) const {
  const Eigen::Array3i strides(1, nodes_.x(), nodes_.x() * nodes_.y());
  const Eigen::Array3d per_mm = (nodes_ - 1).cast<double>() / box_.sizes().array().max(1e-300);
  std::vector<Eigen::Triplet<double>> entries;
  for (Eigen::Index p = 0; p < points.cols(); ++p) {
    const Eigen::Array3d place = (points.col(p) - box_.min()).array() * per_mm;
    const Eigen::Array3i cell = place.cast<int>().min(nodes_ - 2).max(0);
    const Eigen::Array3d along = place - cell.cast<double>();
    for (int k = 0; k < 8; ++k) {
      const Eigen::Array3i corner(k & 1, k >> 1 & 1, k >> 2);
      const double weight = (corner == 1).select(along, 1 - along).prod();
      if (weight != 0) entries.emplace_back(p, ((cell + corner) * strides).sum(), weight);
    }
  }
  Sparse matrix(points.cols(), nodes_.prod());
  matrix.setFromTriplets(entries.begin(), entries.end());
  return matrix;
}

/// A row for each node: the difference along each of the axes in turn, or zero at the far edges.
Spline::Sparse Spline::differences(std::initializer_list<int> axes) const {
  const Eigen::Array3i strides(1, nodes_.x(), nodes_.x() * nodes_.y());
  std::vector<Eigen::Triplet<double>> entries;
  for (int node = 0; node < nodes_.prod(); ++node) {
    Eigen::Array3i last(node % nodes_.x(), node / nodes_.x() % nodes_.y(), node / strides.z());
    for (const int axis : axes) ++last(axis);
    for (unsigned steps = 0; steps < 1U << axes.size() && (last < nodes_).all(); ++steps) {
      int other = node;
      double sign = 1;
      for (unsigned i = 0; i < axes.size(); ++i) {
        if ((steps >> i & 1U) == 0) continue;
        other += strides(axes.begin()[i]);
        sign = -sign;
      }
      entries.emplace_back(node, other, sign);
    }
  }
  Sparse matrix(nodes_.prod(), nodes_.prod());
  matrix.setFromTriplets(entries.begin(), entries.end());
  return matrix;
}

double Spline::fit(const Samples& samples, double stiffness) {
  const Sparse penalty = stiffness * samples.bending + slope_penalty * samples.slopes;
  const Sparse weighted = samples.basis.transpose() * samples.weights.asDiagonal();
  factor_.factorize(weighted * samples.basis + penalty);
  coefficients_ = factor_.solve(weighted * samples.values);

  const Eigen::ArrayX3d residuals = samples.values - samples.basis * coefficients_;
  const Eigen::ArrayX3d penalty_gradient = penalty * coefficients_;
  const Eigen::Array3d squares =
      (residuals.square().colwise() * samples.weights.array()).colwise().sum() +
      (penalty_gradient * coefficients_.array()).colwise().sum().max(0);
  // A linear field is not penalised.
  const auto linear = static_cast<double>(1 + (nodes_ > 1).count());
  const double freedom = std::max(static_cast<double>(residuals.rows()) - linear, 1.0);
  noise_ = (squares / freedom).sqrt();
  const double determinants =
      2 * factor_.matrixL().nestedExpression().diagonal().array().log().sum() -
      (nodes_.prod() - linear) * std::log(stiffness);
  return (squares > 0).select(freedom * squares.log() + determinants, 0).sum();
}

void Spline::weigh_down_outliers(Samples& samples) const {
  const Eigen::VectorXd distances =
      (samples.values - samples.basis * coefficients_).rowwise().norm();
  samples.weights = 1 / (1 + (distances.array() / (3 * median(distances) + 1e-300)).pow(4));
}

Eigen::MatrixX3d Spline::error(const Eigen::MatrixX3d& normal) const {
  const Eigen::MatrixX3d solved = factor_.matrixU().solve(normal);
  return factor_.permutationPinv() * solved * noise_.matrix().asDiagonal();
}

Eigen::MatrixX3d Spline::error_transposed(const Eigen::MatrixX3d& values) const {
  const Eigen::MatrixX3d permuted = factor_.permutationP() * values * noise_.matrix().asDiagonal();
  return factor_.matrixL().solve(permuted);
}

}  // namespace voxfit
