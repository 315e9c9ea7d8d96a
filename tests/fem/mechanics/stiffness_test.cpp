#include "fem/mechanics/stiffness.hpp"

#include "kernels/launch/launch.hpp"
#include "tests/support/assembled.hpp"
#include "tests/support/on_device.hpp"
#include "tests/support/problems.hpp"

namespace voxfit::test {
namespace {

TEST_P(OnDevice, AStiffnessAloneIsTheAssembledMatrix) {
  const fem::Mesh mesh(random_solid({13, 9, 11}, {0.3, 0.5, 0.2}, 0.6, 3));
  const fem::Elasticity materials{lame(900, 0.3), lame(20, 0.45), lame(4000, -0.2)};
  const Index count = mesh.node_count();
  const fem::Field u = random_field(count, 1);
  fem::Stiffness stiffness(device(), mesh);

  for (const std::vector<double>& inertia : {std::vector<double>{}, {3e4, 5e3, 1e5}}) {
    Eigen::SparseMatrix<double> matrix = assemble(mesh, materials);
    if (!inertia.empty()) matrix.diagonal() += as_vector(lump(mesh, inertia), count);
    const fem::Field expected = as_field(-(matrix * as_vector(u, count)));
    stiffness.update({materials, inertia}, {});

    fem::SingleVector single = kernels::zero_nodes<float>(device(), count);
    stiffness.subtract_product(upload_single(device(), u), single);
    EXPECT_LT(relative_difference(download_single(single, stiffness.unit()), expected), 1e-6);
    stiffness.write_diagonal(single);
    EXPECT_LT(
        relative_difference(download_single(single, stiffness.unit()), as_field(matrix.diagonal())),
        1e-6);
    fem::DoubleVector forces = stiffness.zero_vector();
    stiffness.subtract_product({device(), u}, forces);
    EXPECT_LT(relative_difference(forces.download(), expected), 1e-14);
  }
}

/// Rows of every length up to many streams' worth, in cubes, which have a loop of their own.
TEST_P(OnDevice, RowsOfAnyLengthGiveTheAssembledProduct) {
  const auto rows = [](Index x, Index y, Index z) -> int {
    return y % 2 == 0 && z % 2 == 0 && x % (2 + y / 2 + 6 * z) > 0 ? 1 + (x / 3 + z) % 3 : 0;
  };
  const fem::Mesh mesh(make_solid({150, 23, 9}, {2, 2, 2}, rows));
  const fem::Elasticity materials{lame(900, 0.3), lame(20, 0.45), lame(4000, -0.2)};
  const Index count = mesh.node_count();
  const fem::Field u = random_field(count, 2);
  const fem::Field expected = as_field(-(assemble(mesh, materials) * as_vector(u, count)));
  fem::Stiffness stiffness(device(), mesh);
  stiffness.update({materials}, {});

  fem::SingleVector single = kernels::zero_nodes<float>(device(), count);
  stiffness.subtract_product(upload_single(device(), u), single);
  EXPECT_LT(relative_difference(download_single(single, stiffness.unit()), expected), 1e-6);
}

/// Both vectors are spoilt before a stretch is started and after it is copied, which would show if
/// a pass came late, early or twice.
TEST_P(OnDevice, AProductCallsItsPassesJustOnceAroundEachStretch) {
  for (const auto size : {Triple<Index>{40, 30, 35}, {2000, 5, 3}, {3, 150, 60}, {1, 1, 1}}) {
    const fem::Mesh mesh(random_solid(size, {1, 1, 1}, size[0] > 1 ? 0.6 : 1, 4));
    const Index count = mesh.node_count();
    fem::Stiffness stiffness(device(), mesh);
    stiffness.update({{lame(900, 0.3), lame(20, 0.45), lame(4000, -0.2)}}, {});
    fem::SingleVector u = upload_single(device(), random_field(count, 3));
    fem::SingleVector whole = kernels::zero_nodes<float>(device(), count);
    stiffness.subtract_product(u, whole);

    const fem::SingleVector given = upload_single(device(), random_field(count, 3));
    u = upload_single(device(), random_field(count, 4));
    fem::SingleVector forces = upload_single(device(), random_field(count, 5));
    fem::SingleVector copied = kernels::zero_nodes<float>(device(), count);
    const auto copy = [&](const fem::Stretch& own, const fem::SingleVector& from, double scale,
                          fem::SingleVector& to) {
      for_each(device(), own.size,
               kernels::Convert<float, float>{flat(from) + own.begin, scale, flat(to) + own.begin});
    };
    std::vector<int> calls(stiffness.stretch_count());
    const auto before = [&](const fem::Stretch& own) {
      copy(own, given, 1, u);
      copy(own, given, 0, forces);
    };
    const auto after = [&](const fem::Stretch& own) {
      ++calls.at(own.number);
      copy(own, forces, 1, copied);
      copy(own, forces, 7, forces);
      copy(own, u, 7, u);
    };
    stiffness.subtract_product(u, forces, before, after);
    EXPECT_EQ(calls, std::vector(calls.size(), 1));
    EXPECT_EQ(relative_difference(download_single(copied), download_single(whole)), 0);
  }
}

TEST_P(OnDevice, AStiffnessAdaptsOnlyToNearlyAMultipleOfItsMaterials) {
  const fem::Mesh mesh(random_solid({5, 4, 6}, {1, 2, 1}, 0.8, 2));
  const Index count = mesh.node_count();
  const fem::Elasticity nearby{lame(110, 0.3), lame(200, 0.3), lame(300, 0.3)};
  fem::Stiffness stiffness(device(), mesh);
  stiffness.update({{lame(1, 0.3), lame(2, 0.3), lame(3, 0.3)}}, {});
  EXPECT_TRUE(stiffness.adapt({nearby}));
  EXPECT_FALSE(stiffness.adapt({{lame(2, 0.3), lame(2, 0.3), lame(3, 0.3)}}));
  EXPECT_FALSE(stiffness.adapt({{lame(1, 0.49), lame(2, 0.3), lame(3, 0.3)}}));
  EXPECT_FALSE(stiffness.adapt({nearby, {1, 1, 1}}));
  EXPECT_NEAR(stiffness.drift(), std::sqrt(1.1), 1e-12);

  const fem::Field u = random_field(count, 1);
  fem::SingleVector forces = kernels::zero_nodes<float>(device(), count);
  stiffness.subtract_product(upload_single(device(), u), forces);
  EXPECT_LT(relative_difference(download_single(forces, -stiffness.unit()),
                                as_field(assemble(mesh, nearby) * as_vector(u, count))),
            1e-6);
}

}  // namespace
}  // namespace voxfit::test
