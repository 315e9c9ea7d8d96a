#include "fem/solvers/multigrid/hierarchy.hpp"

#include "tests/support/assembled.hpp"
#include "tests/support/on_device.hpp"
#include "tests/support/problems.hpp"

namespace voxfit::test {
namespace {

using fem::Field;
using fem::SingleVector;

fem::Elasticity materials() { return {lame(900, 0.3), lame(20, 0.45), lame(4000, -0.2)}; }

TEST_P(OnDevice, TheFinestInverseDiagonalIsThatOfTheAssembledMatrix) {
  const fem::Mesh mesh(random_solid({13, 9, 11}, {0.3, 0.5, 0.2}, 0.6, 3));
  fem::Stiffness stiffness(device(), mesh);
  fem::Hierarchy hierarchy(stiffness);
  SingleVector scratch = kernels::zero_nodes<float>(device(), mesh.node_count());
  stiffness.update({materials()}, {});
  hierarchy.update(scratch);
  const Eigen::SparseMatrix<double> matrix = assemble(mesh, materials());
  EXPECT_LT(
      relative_difference(download_single(hierarchy.inverse_diagonal(0), 1 / stiffness.unit()),
                          as_field(matrix.diagonal().cwiseInverse())),
      1e-6);
}

void expect_galerkin_products(kernels::Device& device, const fem::Mesh& mesh) {
  fem::Stiffness stiffness(device, mesh);
  fem::Hierarchy hierarchy(stiffness);
  const auto zeros = [&](Index level) {
    return kernels::zero_nodes<float>(device, hierarchy.node_count(level));
  };
  SingleVector scratch = zeros(0);
  stiffness.update({materials()}, {});
  hierarchy.update(scratch);
  ASSERT_GE(hierarchy.level_count(), 4);

  for (Index level = 1; level < hierarchy.level_count(); ++level) {
    const SingleVector u = upload_single(device, random_field(hierarchy.node_count(level), 5));
    SingleVector direct = zeros(level);
    hierarchy.subtract_product(level, u, direct);
    SingleVector fine_u = zeros(level - 1);
    SingleVector fine_forces = zeros(level - 1);
    SingleVector restricted = zeros(level);
    hierarchy.prolong(level - 1, u, fine_u);
    hierarchy.subtract_product(level - 1, fine_u, fine_forces);
    hierarchy.restrict(level - 1, zeros(level - 1), fine_forces, restricted);
    EXPECT_LT(relative_difference(download_single(direct), download_single(restricted)), 5e-6)
        << level;
  }
}

TEST_P(OnDevice, EveryCoarseOperatorIsTheGalerkinProduct) {
  expect_galerkin_products(device(),
                           fem::Mesh(random_solid({37, 22, 27}, {0.3, 0.5, 0.2}, 0.36, 4)));
}

/// In cells of 64 voxels, a thousand fibres that meet nowhere else share a node of the plate.
TEST_P(OnDevice, ANodeMayHaveMoreElementsThanATile) {
  const auto brush = [](Index x, Index y, Index z) -> int {
    return z == 63 || (z > 63 && x % 4 == 1 && y % 4 == 1) ? 1 + (x + y) % 3 : 0;
  };
  expect_galerkin_products(device(), fem::Mesh(make_solid({128, 128, 66}, {1, 1, 1}, brush)));
}

TEST_P(OnDevice, TheCoarsestMatrixHasItsLevelsProductAndDiagonal) {
  const fem::Mesh mesh(random_solid({14, 12, 10}, {1, 1.5, 1}, 0.6, 5));
  fem::Stiffness stiffness(device(), mesh);
  fem::Hierarchy hierarchy(stiffness);
  SingleVector scratch = kernels::zero_nodes<float>(device(), mesh.node_count());
  stiffness.update({materials()}, {0, 1, 2, 41, 802, 1200});
  hierarchy.update(scratch);
  const Index last = hierarchy.level_count() - 1;
  const Index count = hierarchy.node_count(last);
  const std::vector<double> entries = hierarchy.coarsest_matrix();
  const auto matrix = Eigen::MatrixXd::Map(entries.data(), 3 * count, 3 * count);

  const Field u = random_field(count, 6);
  SingleVector forces = kernels::zero_nodes<float>(device(), count);
  hierarchy.subtract_product(last, upload_single(device(), u), forces);
  EXPECT_LT(
      relative_difference(download_single(forces, -1), as_field(matrix * as_vector(u, count))),
      2e-6);
  EXPECT_LT(relative_difference(download_single(hierarchy.inverse_diagonal(last)),
                                as_field(matrix.diagonal().cwiseInverse())),
            2e-6);
}

}  // namespace
}  // namespace voxfit::test
