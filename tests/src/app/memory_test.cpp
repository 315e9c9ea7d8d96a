#include "src/app/memory.hpp"

#include "tests/support/cases.hpp"
#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

Analysis lattice(const std::vector<std::string>& overrides = {}) {
  const auto in_strut = [](Index x, Index y, Index z) {
    return (x % 6 < 2 ? 1 : 0) + (y % 6 < 2 ? 1 : 0) + (z % 6 < 2 ? 1 : 0) >= 2 ? 1 : 0;
  };
  return plain_analysis(make_image({26, 26, 26}, {1, 1, 1}, in_strut), sliding_platens, overrides);
}

std::size_t for_sides(const Analysis& analysis, Command command) {
  return gpu_memory_needed(analysis, command) - memory_needed(analysis, command);
}

TEST(Memory, TheEstimateCoversWhatFurtherRightSidesTake) {
  const Analysis analysis = lattice();
  const fem::Loading& loading = analysis.problem.experiments[0].loading;
  const auto device = open_checking();
  const auto left_beside = [&](Index sides) {
    fem::Solver solver(*device, analysis.problem.mesh());
    solver.prepare(loading, {lame(1, 0.3)});
    std::vector<fem::DoubleVector> forces;
    std::vector<fem::DoubleVector> u;
    for (Index side = 0; side < sides; ++side) {
      forces.push_back(solver.zero_vector());
      u.push_back(vector_of(*device, analysis.problem.mesh(), loading.held()));
    }
    solver.solve_for(forces, u, {.max_iterations = 0});
    return device->memory();
  };
  const std::size_t beside_one = left_beside(1);
  const std::size_t taken = beside_one - left_beside(kernels::most_sides);
  EXPECT_LE(taken, for_sides(analysis, Command::fit));
  EXPECT_GT(taken, for_sides(analysis, Command::fit) / 2);
}

TEST(Memory, SomeIsSetAsideOnlyWhereRightSidesShareAPass) {
  const std::string platen = "load.push.boundary.top.displacement={z='platen'}";
  EXPECT_GT(for_sides(block_analysis({platen}), Command::solve), 0);
  EXPECT_EQ(for_sides(lattice(), Command::solve), 0);
  EXPECT_EQ(for_sides(lattice({"solver.method='direct'"}), Command::fit), 0);
}

}  // namespace
}  // namespace voxfit::test
