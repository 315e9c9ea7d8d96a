#include "src/inference/landscape.hpp"

#include "fem/dense/algebra.hpp"
#include "src/problem/reduced_batch.hpp"

namespace voxfit {
namespace {

constexpr Eigen::Index section_points = 41;
constexpr Index most_pairs = 6;
constexpr double reach_in_errors = 3.5;

std::vector<std::vector<Index>> most_correlated(const Eigen::MatrixXd& correlations) {
  std::vector<std::vector<Index>> pairs;
  for (Index b = 0; b < static_cast<Index>(correlations.rows()); ++b) {
    for (Index a = 0; a < b; ++a) pairs.push_back({a, b});
  }
  std::ranges::stable_sort(pairs, {}, [&](const std::vector<Index>& pair) {
    const double correlation = correlations(pair[0], pair[1]);
    return std::isnan(correlation) ? 0 : -std::abs(correlation);
  });
  pairs.resize(std::min(pairs.size(), most_pairs));
  return pairs;
}

}  // namespace

std::vector<MisfitSection> survey_landscape(const ReducedProblem& reduced, const Genes& optimum,
                                            const Estimates& estimates) {
  const Parameters& parameters = reduced.problem().parameters;
  const Linearisation at_optimum = reduced.least_squares()(optimum, true);
  const Eigen::MatrixXd root = covariance_root(parameters.spans(), at_optimum);
  const Eigen::MatrixXd covariance = dense::times_transposed(root, root);
  Eigen::MatrixXd steps(section_points, parameters.size());
  for (Index j = 0; j < parameters.size(); ++j) {
    const double reach =
        reach_in_errors * estimates.parameters[j].std / parameters[j].slope(optimum);
    steps.col(j).setLinSpaced(std::max(0.0, optimum(j) - reach), std::min(1.0, optimum(j) + reach));
  }

  ReducedBatch batch(reduced, reduced.full().device(), reduced.full().job());
  const auto cut = [&](const std::vector<Index>& own) {
    const Eigen::Index count = own.size() == 1 ? section_points : section_points * section_points;
    const Eigen::MatrixXd grid =
        Eigen::MatrixXd::NullaryExpr(own.size(), count, [&](Index k, Index i) {
          return steps(k == 0 ? i % section_points : i / section_points, own[k]);
        });
    const Eigen::MatrixXd multipliers =
        dense::solve_columns(covariance(own, own), grid.colwise() - Genes(optimum(own)));
    Eigen::MatrixXd genes =
        dense::times(covariance(Eigen::all, own), multipliers).colwise() + optimum;
    genes(own, Eigen::all) = grid;

    Eigen::RowVectorXd deviances(count);
    reduced.job().once_if(
        reduced.has_many_genes(), checksum(genes),
        [&] {
          deviances =
              reduced.deviances(batch.responses(genes.cwiseMax(0).cwiseMin(1))).colwise().sum();
        },
        deviances);
    MisfitSection section{own, {}, deviances};
    section.rises.array() -= at_optimum.deviance;
    for (const Index j : own) {
      std::vector<double>& values = section.values.emplace_back();
      for (const double gene : steps.col(j))
        values.push_back(parameters[j].value(Genes::Constant(optimum.size(), gene)));
    }
    return section;
  };
  std::vector<MisfitSection> sections;
  sections.reserve(parameters.size());
  std::vector<std::vector<Index>> wanted(parameters.size());
  for (Index j = 0; j < parameters.size(); ++j) wanted[j] = {j};
  std::ranges::copy(most_correlated(estimates.correlations), std::back_inserter(wanted));
  for (const std::vector<Index>& own : wanted) {
    if (reduced.job().interrupted()) return {};
    sections.push_back(cut(own));
  }
  return sections;
}

}  // namespace voxfit
