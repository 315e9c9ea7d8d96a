#include "src/problem/full_batch.hpp"

#include "src/problem/enrichment.hpp"
#include "tests/support/cases.hpp"

namespace voxfit::test {
namespace {

TEST(FullBatch, StartsFromASolutionThatIsStillOnTheDevice) {
  const Analysis analysis = block_analysis();
  const auto cpu = kernels::open_cpu();
  FullProblem full(analysis.problem, *cpu, {});
  ReducedProblem reduced(full, ReducedProblem::Scope::all_loads);
  const Genes genes = Genes::Constant(4, 0.6);
  FullBatch batch(reduced, 1);
  const auto iterations = [&] {
    const Index before = full.iterations();
    batch.responses(genes);
    return full.iterations() - before;
  };
  const Index cold = iterations();
  batch.start_near(BasisEnrichment(reduced).solve(genes, Effort::checking).loads);
  EXPECT_LT(2 * iterations(), cold);
}

}  // namespace
}  // namespace voxfit::test
