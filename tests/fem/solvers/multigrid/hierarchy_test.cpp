#include "fem/solvers/multigrid/hierarchy.hpp"

#include "fem/solvers/multigrid/tuning.hpp"
#include "tests/support/assembled.hpp"
#include "tests/support/on_device.hpp"
#include "tests/support/problems.hpp"

namespace voxfit::test {
namespace {

using fem::Field;
using fem::SingleVector;

fem::Elasticity materials() { return {lame(900, 0.3), lame(20, 0.45), lame(4000, -0.2)}; }

void update(fem::Stiffness& stiffness, fem::Hierarchy& hierarchy, const fem::Elasticity& elasticity,
            const std::vector<fem::Id>& held = {}) {
  SingleVector scratch = kernels::zero_nodes<float>(stiffness.device(), hierarchy.node_count(0));
  stiffness.update({elasticity}, held);
  hierarchy.update(scratch);
}

TEST_P(OnDevice, TheFinestDiagonalIsTheAssembledOneAndAShareOfATypicalVoxel) {
  const fem::Mesh mesh(random_solid({13, 9, 11}, {0.3, 0.5, 0.2}, 0.6, 3));
  const fem::Mesh voxel(make_solid({1, 1, 1}, mesh.spacing, [](Index, Index, Index) { return 1; }));
  fem::Stiffness stiffness(device(), mesh);
  fem::Hierarchy hierarchy(stiffness);
  update(stiffness, hierarchy, materials());

  const Eigen::ArrayXd sums = assemble(mesh, materials()).diagonal();
  Eigen::ArrayXd squares = Eigen::ArrayXd::Zero(sums.size());
  for (Index m = 0; m < materials().size(); ++m) {
    fem::Elasticity only(materials().size(), fem::Hooke{0, 0});
    only[m] = materials()[m];
    const Eigen::ArrayXd part = assemble(voxel, {only[m]}).diagonal();
    squares += Eigen::ArrayXd(assemble(mesh, only).diagonal()) *
               part.head(3).replicate(sums.size() / 3, 1);
  }
  EXPECT_LT(
      relative_difference(download_single(hierarchy.inverse_diagonal(0), 1 / stiffness.unit()),
                          as_field((sums + 0.8 * squares / sums).inverse())),
      1e-6);
}

TEST(VoxelEigenvalues, AreThoseOfDilationAndOfPlanesThatMoveInTurn) {
  const fem::Hooke material = lame(900, 0.3);
  const double diagonal = (material.lambda + 4 * material.mu) / 9;
  const auto [alone, in_solid] = fem::highest_voxel_eigenvalues({material}, {2, 2, 2});
  EXPECT_NEAR(alone, (3 * material.lambda + 2 * material.mu) / 2 / diagonal, 1e-12);
  EXPECT_NEAR(in_solid, (material.lambda + 2 * material.mu) / 2 / diagonal, 1e-12);
}

/// By power iteration, and so from below.
double highest_eigenvalue(kernels::Device& device, const fem::Hierarchy& hierarchy, Index level) {
  const Index count = hierarchy.node_count(level);
  const Eigen::VectorXd inverse =
      as_vector(download_single(hierarchy.inverse_diagonal(level)), count);
  Eigen::VectorXd u = as_vector(random_field(count, 5), count);
  for (int step = 0; step < 150; ++step) {
    SingleVector forces = kernels::zero_nodes<float>(device, count);
    hierarchy.subtract_product(level, upload_single(device, as_field(u.normalized())), forces);
    u = inverse.cwiseProduct(as_vector(download_single(forces), count));
  }
  return u.norm();
}

TEST(KnownEigenvalues, AreNearThoseOfRandomVoxels) {
  const auto cpu = kernels::open_cpu(1);
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    const double ratio = std::array{0.0, 0.2, 0.3, 0.45}[seed % 4];
    const double contrast = seed < 6 ? 1 : fem::single_cycle.most_contrast;
    const fem::Elasticity elasticity{lame(1, ratio), lame(contrast, ratio), lame(1, ratio)};
    const Point spacing = seed % 3 == 0 ? Point{1, 1, 2} : Point{1, 1, 1};
    const fem::Mesh mesh(random_solid({18, 16, 14}, spacing, 0.4 + 0.05 * seed, seed));
    fem::Stiffness stiffness(*cpu, mesh);
    fem::Hierarchy hierarchy(stiffness);
    update(stiffness, hierarchy, elasticity);
    const auto known =
        fem::single_cycle.eigenvalues(fem::highest_voxel_eigenvalues(elasticity, spacing));
    for (Index level = 0; level < known.size(); ++level) {
      const double share = highest_eigenvalue(*cpu, hierarchy, level) / known[level];
      EXPECT_LT(share, 1.1) << level;
      EXPECT_GT(share, 0.6) << level;
    }
  }
}

/// All of x-, z at z+, and a few components anywhere.
std::vector<fem::Id> scattered_supports(const fem::Mesh& mesh) {
  std::vector<fem::Id> held;
  for (Index i = 0; i < 3 * mesh.node_count(); ++i) {
    const fem::Cell& node = mesh.nodes[i / 3];
    if (node[0] == 0 || (i % 3 == 2 && node[2] == mesh.size[2]) || i % 997 == 0)
      held.push_back(fem::entry_of(i / 3, i % 3));
  }
  return held;
}

void expect_galerkin_products(kernels::Device& device, const fem::Mesh& mesh,
                              const std::vector<fem::Id>& held = {}) {
  fem::Stiffness stiffness(device, mesh);
  fem::Hierarchy hierarchy(stiffness);
  const auto zeros = [&](Index level) {
    return kernels::zero_nodes<float>(device, hierarchy.node_count(level));
  };
  update(stiffness, hierarchy, materials(), held);
  ASSERT_GE(hierarchy.level_count(), 4);
  const auto pulls_of_supports = [&](const Field& u) {
    const Field diagonal = as_field(assemble(mesh, materials()).diagonal() / stiffness.unit());
    Field pulls(u.size());
    for (const fem::Id entry : held)
      fem::at_entry(pulls, entry) = -12 * fem::at_entry(diagonal, entry) * fem::at_entry(u, entry);
    return upload_single(device, pulls);
  };

  for (Index level = 1; level < hierarchy.level_count(); ++level) {
    const SingleVector u = upload_single(device, random_field(hierarchy.node_count(level), 5));
    SingleVector direct = zeros(level);
    hierarchy.subtract_product(level, u, direct);
    SingleVector fine_u = zeros(level - 1);
    SingleVector fine_forces = zeros(level - 1);
    SingleVector restricted = zeros(level);
    hierarchy.prolong(level - 1, u, fine_u);
    if (level == 1 && !held.empty()) fine_forces = pulls_of_supports(download_single(fine_u));
    hierarchy.subtract_product(level - 1, fine_u, fine_forces);
    hierarchy.restrict(level - 1, fine_forces, restricted);
    EXPECT_LT(relative_difference(download_single(direct), download_single(restricted)), 5e-6)
        << level;
  }
}

TEST_P(OnDevice, EveryCoarseOperatorIsTheGalerkinProduct) {
  const fem::Mesh mesh(random_solid({37, 22, 27}, {0.3, 0.5, 0.2}, 0.36, 4));
  expect_galerkin_products(device(), mesh);
  expect_galerkin_products(device(), mesh, scattered_supports(mesh));
}

TEST_P(OnDevice, ThinCellsHaveTheirLevelsProductWithinTheirRim) {
  const fem::Mesh mesh(random_solid({37, 22, 27}, {1, 1, 1}, 0.36, 4));
  fem::Stiffness stiffness(device(), mesh);
  fem::Hierarchy hierarchy(stiffness);
  update(stiffness, hierarchy, materials(), scattered_supports(mesh));
  const Field u = random_field(hierarchy.node_count(1), 5);
  SingleVector all = kernels::zero_nodes<float>(device(), hierarchy.node_count(1));
  hierarchy.subtract_product(1, upload_single(device(), u), all);

  const std::vector<fem::Id> nodes = hierarchy.thin(1).nodes.download();
  ASSERT_GT(nodes.size(), 100);
  const auto thin_part = [&](const Field& whole) {
    Field part(kernels::node_capacity(nodes.size()));
    for (Index i = 0; i < nodes.size(); ++i) part[i] = whole[nodes[i]];
    return part;
  };
  SingleVector thin = kernels::zero_nodes<float>(device(), nodes.size());
  hierarchy.sum_reactions(1, fem::Hierarchy::Elements::thin, upload_single(device(), thin_part(u)),
                          kernels::added_to(thin.data()));
  Field found = download_single(thin);
  Field expected = thin_part(download_single(all));
  for (const fem::Id entry : hierarchy.thin(1).rim.download())
    fem::at_entry(found, entry) = fem::at_entry(expected, entry) = 0;
  EXPECT_LT(relative_difference(found, expected), 1e-6);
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
  update(stiffness, hierarchy, materials(), {0, 1, 2, 41, 802, 1200});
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

  const auto smoothers_diagonal = [&]() -> Eigen::ArrayXd {
    return as_vector(download_single(hierarchy.inverse_diagonal(last)), count).cwiseInverse();
  };
  const Eigen::ArrayXd supported = smoothers_diagonal();
  update(stiffness, hierarchy, materials());
  const std::vector<double> free_entries = hierarchy.coarsest_matrix();
  const auto unsupported = Eigen::MatrixXd::Map(free_entries.data(), 3 * count, 3 * count);
  const Eigen::ArrayXd sums = unsupported.diagonal();
  // A node has from one to eight elements' parts.
  const Eigen::ArrayXd typical = (smoothers_diagonal() - sums) / 0.8;
  EXPECT_NEAR((typical / sums).maxCoeff(), 1, 1e-4);
  EXPECT_GT((typical / sums).minCoeff(), 1.0 / 8 - 1e-4);

  const Eigen::ArrayXd with_springs =
      sums + 4.0 / 9 * (matrix - unsupported).rowwise().sum().array();
  EXPECT_GT((with_springs / sums).maxCoeff(), 2);
  EXPECT_LT(((with_springs + 0.8 * typical * sums / with_springs) / supported - 1).abs().maxCoeff(),
            1e-5);
}

}  // namespace
}  // namespace voxfit::test
