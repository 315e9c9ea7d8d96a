#include "src/inference/halves.hpp"

#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

constexpr Eigen::Index fewest_in_a_half = 10;

Eigen::Matrix3Xd all_points(const Model& model) {
  Eigen::Matrix3Xd points(3, 0);
  for (const Load& load : model.loads) {
    const Eigen::Matrix3Xd& own = load.comparison.measurement().used.positions;
    points.conservativeResize(3, points.cols() + own.cols());
    points.rightCols(own.cols()) = own;
  }
  return points;
}

Linearisation on_one_side(const Model& model, std::vector<Evidence> evidence, const Halves& halves,
                          bool upper) {
  for (Evidence& load : evidence) {
    const Cloud& used = model.loads[load.load].comparison.measurement().used;
    Eigen::VectorXd kept = Eigen::VectorXd::Ones(load.residuals.size());
    for (Eigen::Index i = 0; i < used.values.size(); ++i) {
      if ((used.positions(halves.axis, i / used.values.rows()) >= halves.cut) != upper) kept(i) = 0;
    }
    load.residuals.array() *= kept.array();
    load.jacobian.array().colwise() *= kept.array();
    load.nuisance.array().colwise() *= kept.array();
    load.eliminate_nuisance();
  }
  return condense(evidence);
}

Half refit_half(const Model& model, const EvidenceAt& evidence_at, Genes genes,
                const Halves& halves, bool upper) {
  Eigen::VectorXd errors;
  for (int step = 0; step < 6; ++step) {
    const Linearisation misfit = on_one_side(model, evidence_at(genes), halves, upper);
    const Genes move = polish(misfit, genes) - genes;
    if (step == 0) errors = covariance_root(model.parameters, misfit).rowwise().norm();
    const double longest = move.cwiseProduct(model.parameters.spans()).lpNorm<Eigen::Infinity>();
    genes += move / std::max(longest, 1.0);
    // What is left after so short a step is of second order.
    if (longest < 0.03) break;
  }
  return {genes, errors};
}

}  // namespace

std::vector<Halves> refit_halves(const Model& model, const EvidenceAt& evidence_at,
                                 const Genes& optimum) {
  const Eigen::Matrix3Xd points = all_points(model);
  std::vector<Halves> all;
  if (points.cols() < 2 * fewest_in_a_half) return all;
  const Eigen::Vector3d sizes = box_of(points).sizes();
  for (Index axis = 0; axis < 3; ++axis) {
    // Just below the median, so that rounding does not split a plane of points.
    Halves halves{axis, median(points.row(axis)) - 1e-6 * sizes(axis), {}};
    const Eigen::Index lower = (points.row(axis).array() < halves.cut).count();
    if (sizes(axis) < 0.05 * sizes.maxCoeff() ||
        lower < std::max(fewest_in_a_half, points.cols() / 4))
      continue;
    for (const bool upper : {false, true})
      halves.sides[upper ? 1 : 0] = refit_half(model, evidence_at, optimum, halves, upper);
    all.push_back(halves);
  }
  return all;
}

}  // namespace voxfit
