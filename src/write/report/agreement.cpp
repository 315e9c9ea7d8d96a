#include "fem/dense/algebra.hpp"
#include "src/base/statistics.hpp"
#include "src/write/report/parts.hpp"

namespace voxfit::report {
namespace {

constexpr Eigen::Index histogram_bins = 41;

/// The least-squares line of the modelled values on the measured ones.
Json regress(const Eigen::ArrayXd& measured, const Eigen::ArrayXd& modelled) {
  const Eigen::ArrayXd x = measured - measured.mean();
  const Eigen::ArrayXd y = modelled - modelled.mean();
  const double slope = (x * y).sum() / x.square().sum();
  return {{"slope", slope},
          {"intercept", modelled.mean() - slope * measured.mean()},
          {"r2", slope * (x * y).sum() / y.square().sum()},
          {"largest", measured.abs().maxCoeff()}};
}

/// Wild points would squeeze the rest into one bin, so they are only counted.
Json histogram(const Eigen::ArrayXd& residuals, double sigma) {
  const double reach = 4.5 * std::max(sigma, robust_sigma(residuals));
  std::vector<Index> counts(histogram_bins);
  Index beyond = 0;
  for (const double residual : residuals) {
    const double bin = (residual / reach + 1) / 2 * histogram_bins;
    ++(bin >= 0 && bin < histogram_bins ? counts[static_cast<Index>(bin)] : beyond);
  }
  return {{"reach", reach}, {"counts", counts}, {"beyond", beyond}};
}

Json describe_agreement(const Cloud& used, const Frame& frame, const Misfit& misfit, Index most) {
  const Eigen::MatrixXd turn = used.to_physical(frame);
  const Eigen::MatrixXd values = dense::times(turn, used.values);
  const Eigen::MatrixXd residuals =
      dense::times(turn, misfit.residuals.reshaped(used.values.rows(), Eigen::AutoSize));
  // The measurement in the model's frame: without the fitted rigid motion.
  const Eigen::MatrixXd strained =
      dense::times(turn, misfit.samples.reshaped(used.values.rows(), Eigen::AutoSize)) - residuals;
  const std::vector<Index> chosen = scattered(used.size(), most);
  Json json{{"count", used.size()}, {"positions", floats(used.positions(Eigen::all, chosen))}};
  for (Index c = 0; c < used.components.size(); ++c) {
    const Eigen::ArrayXd errors = residuals.row(c);
    const auto compare = [&](const Eigen::ArrayXd& measured) {
      Json own = regress(measured, measured + errors);
      own["measured"] = floats(measured(chosen));
      return own;
    };
    const double sigma =
        turn.row(c).transpose().cwiseProduct(to_vector(misfit.sigma)(used.components)).norm();
    json["components"].push_back({{"name", column_keys[3 + used.components[c]]},
                                  {"sigma", sigma},
                                  {"rmse", std::sqrt(errors.square().mean())},
                                  {"worst", errors.abs().maxCoeff()},
                                  {"residuals", floats(errors(chosen))},
                                  {"histogram", histogram(errors, sigma)},
                                  {"whole", compare(values.row(c))},
                                  {"strained", compare(strained.row(c))}});
  }
  return json;
}

}  // namespace

Json agreement_part(const Problem& problem, const Solution& solution, Index room) {
  const Index loads = std::min(solution.loads.size(), most_pictured_loads);
  Json json = Json::array();
  for (Index l = 0; l < loads; ++l) {
    const Cloud& used = problem.experiments[l].observation->points();
    const Index most = fitting(room / loads, 3 * sizeof(float) * (1 + used.components.size()));
    json.push_back(used.size() > 0 ? describe_agreement(used, problem.specimen->frame,
                                                        solution.loads[l].misfit, most)
                                   : Json());
  }
  return json;
}

}  // namespace voxfit::report
