#include "src/maps/subspace.hpp"

#include "fem/dense/algebra.hpp"

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr Index most_directions = 30;
/// A step is done when this many directions in a row have together added less than this share to
/// its gain, or less than this in chi2.
constexpr Index idle_directions = 4;
constexpr double idle_share = 0.01;
constexpr double idle_gain = 0.1;
constexpr int reweighings = 2;
constexpr int gene_directions = 2;
/// Later gradients are the first plus their changes, so only the first needs more digits.
constexpr Roughness for_first_gradient{.tolerance = 3e-3};
constexpr Roughness for_gradients{.reduction = 0.1};
/// With fewer digits, a step promises gains that it does not bring.
constexpr Roughness for_directions{.reduction = 0.01};

void append_column(MatrixXd& matrix, const VectorXd& column) {
  matrix.conservativeResize(column.size(), matrix.cols() + 1);
  matrix.rightCols(1) = column;
}

}  // namespace

Subspace::Subspace(MappedProblem& problem)
    : problem_(&problem),
      residuals_(problem.residuals(problem.weights())),
      fixed_(problem.by_genes_and_amounts()),
      fixed_basis_(dense::orthonormal_basis(fixed_, 1e-7)),
      columns_(fixed_),
      normal_(dense::transposed_times(fixed_, fixed_)),
      directions_(problem.state().deviations.size(), 0),
      direction_jumps_(problem.setting().cells().contacts.size(), 0) {
  // A gene that the data leave open then stays where it is.
  const VectorXd spans = problem.setting().problem().parameters.spans();
  normal_.diagonal().head(spans.size()) += spans.cwiseAbs2();
  const Genes& genes = problem.state().genes;
  const VectorXd moves = dense::solve(normal_, -(fixed_.transpose() * residuals_));
  for (Eigen::Index j = 0; j < genes.size(); ++j) {
    if ((genes(j) > 0 || moves(j) > 0) && (genes(j) < 1 || moves(j) < 0)) continue;
    // Pressed against a bound.
    columns_.col(j).setZero();
    normal_.row(j).setZero();
    normal_.col(j).setZero();
    normal_(j, j) = spans(j) * spans(j);
  }
  extend(problem.state().deviations);
}

MatrixXd Subspace::unexplained(MatrixXd rows) const {
  dense::project_out(fixed_basis_, rows);
  return rows;
}

void Subspace::extend(VectorXd direction) {
  const double largest = direction.lpNorm<Eigen::Infinity>();
  if (!(largest > 0)) return;
  direction /= largest;
  append_column(columns_, problem_->times(direction, for_directions));
  append_column(directions_, direction);
  append_column(direction_jumps_, jumps(problem_->setting().cells(), direction));
  const VectorXd products = columns_.transpose() * columns_.rightCols<1>();
  normal_.conservativeResize(size(), size());
  normal_.rightCols(1) = products;
  normal_.bottomRows(1) = products.transpose();
}

MatrixXd Subspace::curvature(const VectorXd& bound) const {
  // By blocks, which stay in the cache.
  constexpr Eigen::Index block = 2048;
  MatrixXd sum = normal_;
  const Index count = directions_.cols();
  for (Eigen::Index first = 0; first < bound.size() && count > 0; first += block) {
    const Eigen::Index rows = std::min(block, bound.size() - first);
    const MatrixXd own = bound.segment(first, rows).cwiseSqrt().asDiagonal() *
                         direction_jumps_.middleRows(first, rows);
    sum.bottomRightCorner(count, count) += dense::transposed_times(own, own);
  }
  // Directions may repeat each other.
  sum.diagonal() *= 1 + 1e-10;
  return sum;
}

VectorXd Subspace::deviations_at(const VectorXd& coordinates) const {
  return problem_->state().deviations + directions_ * coordinates.tail(directions_.cols());
}

VectorXd Subspace::minimise(const TotalVariation& penalty, VectorXd& coordinates) const {
  coordinates.conservativeResizeLike(VectorXd::Zero(size()));
  const VectorXd start = jumps(penalty.cells(), problem_->state().deviations);
  for (int pass = 0;; ++pass) {
    VectorXd bound =
        penalty.bound_at(start + direction_jumps_ * coordinates.tail(directions_.cols()));
    if (pass == reweighings) return bound;
    VectorXd slope = columns_.transpose() * residuals_;
    slope.tail(directions_.cols()) += direction_jumps_.transpose() * bound.cwiseProduct(start);
    coordinates = dense::solve(curvature(bound), -slope);
  }
}

MapState Subspace::descend(const TotalVariation& penalty) {
  const MapState& state = problem_->state();
  const double before = residuals_.squaredNorm() + penalty.of(state.deviations);
  VectorXd coordinates;
  VectorXd left;      // the residuals after the step
  VectorXd gradient;  // J' times those
  std::vector<double> gains;
  for (;;) {
    const VectorXd bound = minimise(penalty, coordinates);
    const VectorXd deviations = deviations_at(coordinates);
    const VectorXd earlier = std::exchange(left, residuals_ + columns_ * coordinates);
    gains.push_back(before - left.squaredNorm() - penalty.of(deviations));
    const bool idle =
        gains.size() > idle_directions && gains.back() - gains[gains.size() - 1 - idle_directions] <
                                              idle_gain + idle_share * gains.back();
    if (idle || gains.size() > most_directions || !problem_->converged()) {
      return {coordinates.head(state.genes.size()), deviations - state.deviations,
              coordinates.segment(state.genes.size(), state.amounts.size())};
    }
    gradient = gains.size() == 1
                   ? problem_->transposed_times(left, for_first_gradient)
                   : MatrixXd(gradient + problem_->transposed_times(left - earlier, for_gradients));
    const Laplacian laplacian(penalty.cells(), bound);
    extend(laplacian.solve(gradient + laplacian.times(deviations)));
  }
}

MatrixXd Subspace::gene_covariance(const TotalVariation& penalty) {
  const Index genes = problem_->state().genes.size();
  const VectorXd bound = penalty.bound_at(jumps(penalty.cells(), problem_->state().deviations));
  const Laplacian laplacian(penalty.cells(), bound);
  for (int pass = 0;; ++pass) {
    // How all unknowns move with each gene.
    const MatrixXd moves =
        dense::solve_columns(curvature(bound), MatrixXd::Identity(size(), genes));
    if (pass == gene_directions) return moves.topRows(genes);
    const MatrixXd gradients =
        problem_->transposed_times(dense::times(columns_, moves), for_directions);
    const MatrixXd changes = dense::times(directions_, moves.bottomRows(directions_.cols()));
    for (Index j = 0; j < genes; ++j)
      extend(laplacian.solve(gradients.col(j) + laplacian.times(changes.col(j))));
  }
}

}  // namespace voxfit
