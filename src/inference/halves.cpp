#include "src/inference/halves.hpp"

#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

constexpr Eigen::Index fewest_in_a_half = 10;
/// In standard errors of their difference. A fit compares up to hundreds of pairs of halves, and
/// noise alone should set none of them this far apart.
constexpr double most_half_errors = 4.5;

/// In the mesh's frame.
struct Plane {
  Index axis;
  double cut;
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

std::optional<Refit> refit_half(Refitter& refitter, const Plane& plane, bool upper) {
  Selection selection;
  for (const Index load : refitter.problem().measured()) {
    const Cloud& used = refitter.problem().experiments[load].observation->points();
    Eigen::VectorXd& kept = selection[load] = Eigen::VectorXd::Ones(used.values.size());
    for (Eigen::Index i = 0; i < kept.size(); ++i) {
      if ((used.positions(plane.axis, i / used.values.rows()) >= plane.cut) != upper) kept(i) = 0;
    }
  }
  return refitter.fit(selection);
}

Halves compare(const Problem& problem, const Plane& plane, const Refit& lower, const Refit& upper,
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
    const double larger = std::max(lower.errors_at_optimum(j), upper.errors_at_optimum(j));
    // A half that hardly sees a material has no say in it.
    if (!halves.sides[0][j].identifiable || !halves.sides[1][j].identifiable || larger > 10 * whole)
      continue;
    // Nor has either where only the forces fix it, which both halves share.
    if (larger < (1 + 1e-4) * whole) continue;
    halves.comparable.push_back(j);
    const auto [size, error] =
        difference_of(problem.parameters[j], halves.sides[0][j], halves.sides[1][j]);
    if (size > most_half_errors * error) halves.differing.push_back(j);
  }
  return halves;
}

}  // namespace

std::vector<Halves> refit_halves(Refitter& refitter, const Covariance& covariance) {
  const Problem& problem = refitter.problem();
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
    const std::optional<Refit> below = refit_half(refitter, plane, false);
    const std::optional<Refit> above = below ? refit_half(refitter, plane, true) : std::nullopt;
    if (above) all.push_back(compare(problem, plane, *below, *above, covariance));
  }
  return all;
}

void add_spreads(const Parameters& parameters, const std::vector<Halves>& all,
                 Estimates& estimates) {
  for (const Halves& halves : all) {
    for (const Index j : halves.comparable) {
      Estimate& estimate = estimates.parameters[j];
      const double spread = std::abs(halves.sides[0][j].value - halves.sides[1][j].value) / 2;
      estimate.spread = std::max(estimate.spread.value_or(0), spread);
      // The spread is held to the limit of `std`, and to twice that where noise may explain it.
      const double limit = (std::ranges::count(halves.differing, j) > 0 ? 1 : 2) * loosest_error;
      if (spread > limit * large_change_at(parameters[j], estimate.value))
        estimate.identifiable = false;
    }
  }
}

}  // namespace voxfit
