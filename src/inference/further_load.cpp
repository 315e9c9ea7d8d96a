#include "src/inference/further_load.hpp"

#include "fem/dense/algebra.hpp"
#include "src/optimise/least_squares.hpp"

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// A real specimen's strain tells its material's to about 1 part in this, however good the points.
constexpr double clearest_signal = 100;

/// The derivatives of the strain by the genes, over that strain's size.
MatrixXd strain_rates(const Problem& problem, const Genes& optimum, const fem::Terms::Group& group,
                      Index stress) {
  const auto tensor = [&](const VectorXd& constants) -> MatrixXd {
    return fem::mandel_form(fem::as_matrix(fem::Terms::law(group, constants).entries()));
  };
  const MatrixXd compliance =
      dense::inverse(tensor(problem.specimen->constants(problem.parameters.materials(optimum))));
  const VectorXd strain = compliance.col(stress).normalized();
  MatrixXd rates(6, optimum.size());
  for (Eigen::Index j = 0; j < optimum.size(); ++j)
    rates.col(j) =
        -compliance * (tensor(problem.parameters.rates(optimum, j, *problem.specimen)) * strain);
  // Without a force, only the strain's shape is known.
  if (!problem.knows_a_force()) dense::project_out(strain, rates);
  return rates;
}

}  // namespace

std::vector<FurtherLoad> further_loads(const Problem& problem, const Genes& optimum,
                                       const MatrixXd& root, const Estimates& estimates,
                                       const Solution& solution) {
  const Parameters& parameters = problem.parameters;
  double signal = 0;
  for (const Index l : problem.measured())
    signal = std::max(signal, std::min(solution.loads[l].misfit.signal, clearest_signal));
  std::vector<FurtherLoad> all;
  for (const fem::Terms::Group& group : problem.specimen->terms.groups()) {
    const Index material = problem.specimen->phases[group.first_material].material;
    std::vector<Index> open;
    for (Index j = 0; j < parameters.size() && !group.is_isotropic(); ++j) {
      if (parameters[j].material == material && !estimates.parameters[j].identifiable)
        open.push_back(j);
    }
    if (open.empty()) continue;
    std::pair<Index, double> best{0, -HUGE_VAL};
    all.push_back({material, 0, {}});
    for (Index stress = 0; stress < 6; ++stress) {
      Linearisation joint{0, {}, MatrixXd(root.rows() + 6, root.rows())};
      joint.jacobian << dense::inverse(root),
          signal * strain_rates(problem, optimum, group, stress);
      const MatrixXd natural =
          parameters.spans().asDiagonal() * covariance_root(parameters.spans(), joint);
      FurtherLoad own{material, stress, {}};
      double sharpness = 0;
      for (const Index j : open) {
        if (natural.row(j).norm() <= loosest_error) own.fixes.push_back(j);
        sharpness -= std::log(natural.row(j).norm());
      }
      if (std::pair(own.fixes.size(), sharpness) <= best) continue;
      best = {own.fixes.size(), sharpness};
      all.back() = std::move(own);
    }
  }
  return all;
}

}  // namespace voxfit
