#include "src/inference/halves.hpp"

#include "src/base/statistics.hpp"
#include "src/optimise/polish.hpp"

namespace voxfit {
namespace {

constexpr Eigen::Index fewest_in_a_half = 10;

/// In the mesh's frame.
struct Plane {
  Index axis;
  double cut;
};

struct Half {
  Genes genes;
  Eigen::VectorXd errors;  ///< of the genes, for independent noise
};

Eigen::Matrix3Xd all_points(const Problem& problem) {
  Eigen::Matrix3Xd points(3, 0);
  for (const Experiment& load : problem.experiments) {
    const Eigen::Matrix3Xd& own = load.observation->points().positions;
    points.conservativeResize(3, points.cols() + own.cols());
    points.rightCols(own.cols()) = own;
  }
  return points;
}

Linearisation on_one_side(const Problem& problem, Linearisations loads, const Plane& plane,
                          bool upper) {
  for (LoadLinearisation& load : loads) {
    const Cloud& used = problem.experiments[load.load].observation->points();
    Eigen::VectorXd kept = Eigen::VectorXd::Ones(load.residuals.size());
    for (Eigen::Index i = 0; i < used.values.size(); ++i) {
      if ((used.positions(plane.axis, i / used.values.rows()) >= plane.cut) != upper) kept(i) = 0;
    }
    load.residuals.array() *= kept.array();
    load.jacobian.array().colwise() *= kept.array();
    load.nuisance.array().colwise() *= kept.array();
    load.eliminate_nuisance();
  }
  return condense(loads);
}

Half refit_half(const Problem& problem, const SupportFit& supports, Genes genes, const Plane& plane,
                bool upper) {
  Eigen::VectorXd errors;
  for (int step = 0; step < 6; ++step) {
    const Linearisation misfit = on_one_side(problem, supports.linearise(genes), plane, upper);
    const Genes move = polish(misfit, genes) - genes;
    if (step == 0) errors = covariance_root(problem.parameters.spans(), misfit).rowwise().norm();
    const double longest = move.cwiseProduct(problem.parameters.spans()).lpNorm<Eigen::Infinity>();
    genes += move / std::max(longest, 1.0);
    // What is left after so short a step is of second order.
    if (longest < 0.03) break;
  }
  return {genes, errors};
}

Halves compare(const Problem& problem, const Plane& plane, const Half& lower, const Half& upper,
               const Covariance& covariance) {
  Eigen::Vector3d middle = problem.specimen->box.center();
  middle(plane.axis) = plane.cut;
  Halves halves{plane.axis, problem.specimen->frame.to_physical(to_point(middle))(plane.axis)};
  for (Index j = 0; j < problem.parameters.size(); ++j) {
    const double whole = covariance.independent.row(j).norm();
    const double widening = covariance.expected.row(j).norm() / whole;
    halves.sides[0].push_back(
        estimate_at(problem.parameters[j], lower.genes, widening * lower.errors(j)));
    halves.sides[1].push_back(
        estimate_at(problem.parameters[j], upper.genes, widening * upper.errors(j)));
    const double larger = std::max(lower.errors(j), upper.errors(j));
    // A half that hardly sees a material has no say in it.
    if (!halves.sides[0][j].identifiable || !halves.sides[1][j].identifiable || larger > 10 * whole)
      continue;
    // Nor has either where only the forces fix it, which both halves share.
    if (larger < (1 + 1e-4) * whole) continue;
    halves.comparable.push_back(j);
  }
  return halves;
}

}  // namespace

std::vector<Halves> refit_halves(const Problem& problem, const SupportFit& supports,
                                 const Genes& optimum, const Covariance& covariance) {
  const Eigen::Matrix3Xd points = all_points(problem);
  std::vector<Halves> all;
  if (points.cols() < 2 * fewest_in_a_half) return all;
  const Eigen::Vector3d sizes = box_of(points).sizes();
  for (Index axis = 0; axis < 3; ++axis) {
    // Just below the median, so that rounding does not split a plane of points.
    const Plane plane{axis, median(points.row(axis)) - 1e-6 * sizes(axis)};
    const Eigen::Index lower = (points.row(axis).array() < plane.cut).count();
    if (sizes(axis) < 0.05 * sizes.maxCoeff() ||
        lower < std::max(fewest_in_a_half, points.cols() / 4))
      continue;
    all.push_back(compare(problem, plane, refit_half(problem, supports, optimum, plane, false),
                          refit_half(problem, supports, optimum, plane, true), covariance));
  }
  return all;
}

void add_spreads(const std::vector<Halves>& all, Estimates& estimates) {
  for (const Halves& halves : all) {
    for (const Index j : halves.comparable) {
      std::optional<double>& spread = estimates.parameters[j].spread;
      spread = std::max(spread.value_or(0),
                        std::abs(halves.sides[0][j].value - halves.sides[1][j].value) / 2);
    }
  }
}

}  // namespace voxfit
