// The derivatives of a map's residuals, against central differences of full solves.
#include "src/maps/mapped_problem.hpp"

#include "src/experiment/probes.hpp"
#include "src/maps/laplacian.hpp"
#include "src/problem/enrichment.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

Analysis mapped_block() {
  return block_analysis({"solver.tolerance=1e-10", "material.soft.E.map=1"});
}

TEST_P(OnDevice, AMapsDerivativesAreThoseOfFiniteDifferences) {
  const Analysis analysis = mapped_block();
  FullProblem full(analysis.problem, device());
  ReducedProblem reduced(full);
  const Genes genes = Eigen::Vector4d(0.4, 0.7, 0.6, 0.3);
  BasisEnrichment(reduced).solve(genes, Effort::rough);
  const MapSetting setting(reduced, genes);
  Noise normal(1, 7);
  const auto random = [&](Index size) -> Eigen::VectorXd {
    return Eigen::VectorXd::NullaryExpr(size, [&] { return normal.draw(); });
  };
  const Eigen::VectorXd deviations = 0.3 * random(setting.cells().size());
  const Eigen::VectorXd change = random(deviations.size());
  const fem::Field guess = full.zero_vector().download();
  MappedProblem here(setting, {genes, deviations, {}}, guess, {});
  const auto slope = [&](const Genes& move, double along) -> Eigen::VectorXd {
    const auto at = [&](double step) {
      return MappedProblem(setting, {genes + step * move, deviations + step * along * change, {}},
                           guess, {})
          .residuals(here.weights());
    };
    return (at(0.02) - at(-0.02)) / 0.04;
  };

  const Eigen::VectorXd expected = slope(Genes::Zero(4), 1);
  EXPECT_LT((here.times(change, {1e-6}) - expected).norm(), 5e-3 * expected.norm());
  const Eigen::VectorXd weights = expected.normalized() + random(expected.size()).normalized();
  EXPECT_NEAR(here.transposed_times(weights, {1e-6}).col(0).dot(change), weights.dot(expected),
              5e-3 * expected.norm());
  const Genes move = Eigen::Vector4d(0.1, 0.3, -0.1, 0.2);
  const Eigen::VectorXd by_genes = slope(move, 0);
  EXPECT_LT((here.by_genes_and_amounts() * move - by_genes).norm(), 5e-3 * by_genes.norm());
}

TEST(MapLaplacian, SolvesAcrossAStepOfItsWeights) {
  const Analysis analysis = block_analysis({"material.soft.E.map=0.1"});
  const MapCells& cells = *analysis.problem.specimen->map_cells;
  Eigen::VectorXd exact = Eigen::VectorXd::NullaryExpr(cells.size(), [&](Index c) {
    return std::sin(cells.cells[c].centre.sum() / 3) + (cells.cells[c].centre.x() > 4 ? 30 : 0);
  });
  remove_means(cells, exact);
  const Laplacian laplacian(cells, (jumps(cells, exact).array().abs() + 0.1).inverse());
  const Eigen::VectorXd error = laplacian.solve(laplacian.times(exact)) - exact;
  EXPECT_LT(error.dot(laplacian.times(error)), 0.01 * exact.dot(laplacian.times(exact)));
}

}  // namespace
}  // namespace voxfit::test
