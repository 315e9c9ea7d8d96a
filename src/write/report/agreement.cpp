#include "fem/dense/algebra.hpp"
#include "src/base/statistics.hpp"
#include "src/write/point_strains.hpp"
#include "src/write/report/parts.hpp"

namespace voxfit::report {
namespace {

constexpr Eigen::Index histogram_bins = 41;

/// The least-squares line of the measured values on the modelled ones. Noise in the measured ones
/// leaves its slope alone, and shrinks the slope of the line the other way round.
Json regress(const Eigen::ArrayXd& measured, const Eigen::ArrayXd& modelled) {
  const Eigen::ArrayXd x = modelled - modelled.mean();
  const Eigen::ArrayXd y = measured - measured.mean();
  const double slope = (x * y).sum() / x.square().sum();
  const double reverse = (x * y).sum() / y.square().sum();
  return {{"slope", slope},
          {"intercept", measured.mean() - slope * modelled.mean()},
          {"reverse_slope", reverse},
          {"r2", slope * reverse},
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

/// The principal strains first, and then the tensor's components. Those that no point has are left
/// out.
Json describe_strains(const PointStrains& strains, Index room) {
  if (strains.size() == 0) return {};
  constexpr std::array<std::pair<const char*, Index>, 8> shown{{{"largest principal", 6},
                                                                {"least principal", 8},
                                                                {"xx", 0},
                                                                {"yy", 1},
                                                                {"zz", 2},
                                                                {"xy", 3},
                                                                {"yz", 4},
                                                                {"xz", 5}}};
  const std::vector<Index> chosen =
      scattered(strains.size(), fitting(room, sizeof(float) * (3 + 2 * shown.size())));
  Json json{{"count", strains.size()},
            {"neighbours", strains.neighbours},
            {"gauge", strains.gauge},
            {"positions", floats(strains.positions(Eigen::all, chosen))},
            {"components", Json::array()}};
  for (const auto& [name, row] : shown) {
    const Eigen::ArrayXd measured = strains.measured.row(row);
    const Eigen::ArrayXd modelled = strains.modelled.row(row);
    if (!(measured.matrix().norm() > 1e-6 * strains.measured.norm())) continue;
    Json own = regress(measured, modelled);
    own["name"] = name;
    own["measured_mean"] = measured.mean();
    own["modelled_mean"] = modelled.mean();
    own["rmse"] = std::sqrt((modelled - measured).square().mean());
    own["measured"] = floats(measured(chosen));
    own["modelled"] = floats(modelled(chosen));
    json["components"].push_back(std::move(own));
  }
  return json;
}

}  // namespace

Json agreement_part(const Problem& problem, const Solution& solution, Index room) {
  const Index loads = std::min(solution.loads.size(), most_pictured_loads);
  Json json = Json::array();
  for (Index l = 0; l < loads; ++l) {
    const Experiment load = problem.experiments[l].as_shown();
    const Cloud& used = load.observation->points();
    Json& own = json.emplace_back();
    if (used.size() == 0) continue;
    const Misfit& misfit = solution.loads[l].shown_misfit();
    const Index half = room / loads / 2;
    own = describe_agreement(used, problem.specimen->frame, misfit,
                             fitting(half, 3 * sizeof(float) * (1 + used.components.size())));
    own["strains"] = describe_strains(strains_at_points(load, misfit), half);
  }
  return json;
}

}  // namespace voxfit::report
