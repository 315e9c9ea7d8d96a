#include "fem/solvers/multigrid/hierarchy.hpp"

#include "tests/support/assembled.hpp"
#include "tests/support/blocks.hpp"
#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

using fem::Field;
using fem::Vector;

fem::Elasticity materials() { return {lame(900, 0.3), lame(20, 0.45), lame(4000, -0.2)}; }

Vector upload(kernels::Device& device, const Field& field) {
  std::vector<kernels::Node<float>> nodes(field.size());
  for (Index i = 0; i < 3 * field.size(); ++i)
    nodes[i / 3][i % 3] = static_cast<float>(field[i / 3][i % 3]);
  return {device, nodes};
}

Field download(const Vector& vector, double scale = 1) {
  const auto nodes = vector.download();
  Field field(nodes.size());
  for (Index i = 0; i < 3 * field.size(); ++i) field[i / 3][i % 3] = scale * nodes[i / 3][i % 3];
  return field;
}

TEST_P(OnDevice, TheFineProductIsTheAssembledMatrix) {
  const fem::Mesh mesh(random_solid({13, 9, 11}, {0.3, 0.5, 0.2}, 0.6, 3));
  const Index count = mesh.node_count();
  const Field u = random_field(count, 1);
  const Eigen::SparseMatrix<double> stiffness = assemble(mesh, materials());
  const Field expected = as_field(-(stiffness * as_vector(u, count)));

  fem::Hierarchy hierarchy(device(), mesh);
  Vector forces = kernels::zero_nodes<float>(device(), count);
  hierarchy.update({materials()}, {}, forces);
  const double unit = hierarchy.stiffness_unit();
  forces.clear();
  hierarchy.subtract_product(0, upload(device(), u), forces);
  EXPECT_LT(relative_difference(download(forces, unit), expected), 1e-6);
  EXPECT_LT(relative_difference(download(hierarchy.inverse_diagonal(0), 1 / unit),
                                as_field(stiffness.diagonal().cwiseInverse())),
            1e-6);

  fem::DoubleVector exact = kernels::zero_nodes<double>(device(), count);
  hierarchy.subtract_product(materials(), {device(), u}, exact);
  EXPECT_LT(relative_difference(exact.download(), expected), 1e-14);
}

TEST_P(OnDevice, EveryCoarseOperatorIsTheGalerkinProduct) {
  const fem::Mesh mesh(random_solid({37, 22, 27}, {0.3, 0.5, 0.2}, 0.36, 4));
  fem::Hierarchy hierarchy(device(), mesh);
  const auto zeros = [&](Index level) {
    return kernels::zero_nodes<float>(device(), hierarchy.node_count(level));
  };
  Vector scratch = zeros(0);
  hierarchy.update({materials()}, {}, scratch);
  ASSERT_GE(hierarchy.level_count(), 4);

  for (Index level = 1; level < hierarchy.level_count(); ++level) {
    const Vector u = upload(device(), random_field(hierarchy.node_count(level), 5));
    Vector direct = zeros(level);
    hierarchy.subtract_product(level, u, direct);
    Vector fine_u = zeros(level - 1);
    Vector fine_forces = zeros(level - 1);
    Vector restricted = zeros(level);
    hierarchy.prolong(level - 1, u, fine_u);
    hierarchy.subtract_product(level - 1, fine_u, fine_forces);
    hierarchy.restrict(level - 1, fine_forces, restricted);
    EXPECT_LT(relative_difference(download(direct), download(restricted)), 5e-6) << level;
  }
}

TEST_P(OnDevice, TheCoarsestMatrixHasItsLevelsProductAndDiagonal) {
  const fem::Mesh mesh(random_solid({14, 12, 10}, {1, 1.5, 1}, 0.6, 5));
  fem::Hierarchy hierarchy(device(), mesh);
  Vector scratch = kernels::zero_nodes<float>(device(), mesh.node_count());
  hierarchy.update({materials()}, {0, 1, 2, 41, 802, 1200}, scratch);
  const Index last = hierarchy.level_count() - 1;
  const Index count = hierarchy.node_count(last);
  const std::vector<double> entries = hierarchy.coarsest_matrix();
  const auto matrix = Eigen::MatrixXd::Map(entries.data(), 3 * count, 3 * count);

  const Field u = random_field(count, 6);
  Vector forces = kernels::zero_nodes<float>(device(), count);
  hierarchy.subtract_product(last, upload(device(), u), forces);
  EXPECT_LT(relative_difference(download(forces, -1), as_field(matrix * as_vector(u, count))),
            2e-6);
  EXPECT_LT(relative_difference(download(hierarchy.inverse_diagonal(last)),
                                as_field(matrix.diagonal().cwiseInverse())),
            2e-6);
}

}  // namespace
}  // namespace voxfit::test
