#include "tests/support/assembled.hpp"

#include <Eigen/SparseCholesky>
#include <map>
#include <numbers>
#include <numeric>

namespace voxfit::test {
namespace {

using fem::Index;

Eigen::MatrixXd element_matrix(const fem::Point& h, const fem::Hooke& material) {
  Eigen::MatrixXd hooke = Eigen::MatrixXd::Zero(6, 6);
  hooke.topLeftCorner(3, 3).setConstant(material.lambda);
  hooke.diagonal() += material.mu * Eigen::Vector<double, 6>(2, 2, 2, 1, 1, 1);
  // This file's shears are xy, yz and zx.
  const std::array order{0, 1, 2, 5, 3, 4};
  if (material.tensor) hooke = fem::as_matrix(*material.tensor)(order, order);
  const auto sign = [](int corner, int axis) { return (corner >> axis & 1) != 0 ? 1.0 : -1.0; };

  Eigen::MatrixXd matrix = Eigen::MatrixXd::Zero(24, 24);
  for (int point = 0; point < 8; ++point) {
    Eigen::MatrixXd strain = Eigen::MatrixXd::Zero(6, 24);
    for (int k = 0; k < 8; ++k) {
      for (int d = 0; d < 3; ++d) {
        double slope = sign(k, d) / h[d];
        for (const int other : {(d + 1) % 3, (d + 2) % 3}) {
          slope *= (1 + sign(k, other) * sign(point, other) / std::numbers::sqrt3) / 2;
        }
        strain(d, 3 * k + d) = slope;
        strain(3 + d, 3 * k + (d + 1) % 3) = slope;
        strain(3 + (d + 2) % 3, 3 * k + (d + 2) % 3) = slope;
      }
    }
    matrix += strain.transpose() * hooke * strain * (h[0] * h[1] * h[2] / 8);
  }
  return matrix;
}

}  // namespace

Eigen::SparseMatrix<double> assemble(const fem::Mesh& mesh, const fem::Elasticity& materials) {
  std::map<fem::Cell, int> number;
  for (const fem::Cell& node : mesh.nodes) number.emplace(node, number.size());
  std::vector<Eigen::MatrixXd> matrices;
  matrices.reserve(materials.size());
  for (const fem::Hooke& material : materials)
    matrices.push_back(element_matrix(mesh.spacing, material));

  std::vector<Eigen::Triplet<double>> entries;
  for (Index e = 0; e < mesh.element_count(); ++e) {
    std::array<int, 24> rows{};
    for (int i = 0; i < 24; ++i) {
      const auto [x, y, z] = mesh.cells[e];
      rows[i] = 3 * number.at(fem::cell_at(x + i / 3 % 2, y + i / 6 % 2, z + i / 12)) + i % 3;
    }
    for (int i = 0; i < 24 * 24; ++i) {
      entries.emplace_back(rows[i / 24], rows[i % 24], matrices[mesh.materials[e]](i / 24, i % 24));
    }
  }
  Eigen::SparseMatrix<double> matrix(3 * mesh.node_count(), 3 * mesh.node_count());
  matrix.setFromTriplets(entries.begin(), entries.end());
  return matrix;
}

Eigen::VectorXd as_vector(const fem::Field& field, Index node_count) {
  Eigen::VectorXd vector(3 * node_count);
  for (Index i = 0; i < 3 * node_count; ++i) vector(i) = field.at(i / 3)[i % 3];
  return vector;
}

fem::Field as_field(const Eigen::VectorXd& vector) {
  fem::Field field(vector.size() / 3);
  for (Eigen::Index i = 0; i < vector.size(); ++i) field[i / 3][i % 3] = vector(i);
  return field;
}

AssembledSolution solve_assembled(const fem::Mesh& mesh, const fem::Elasticity& materials,
                                  const std::vector<fem::Boundary>& boundaries) {
  const Eigen::SparseMatrix<double> stiffness = assemble(mesh, materials);
  Eigen::VectorXd u = Eigen::VectorXd::Zero(stiffness.rows());
  Eigen::VectorXd forces = u;
  Eigen::VectorXd is_free = Eigen::VectorXd::Ones(u.size());
  for (const auto& [name, region, displacement, force, varying, pivot] : boundaries) {
    const double area = std::accumulate(region.areas.begin(), region.areas.end(), 0.0);
    for (Index i = 0; i < 3 * region.nodes.size(); ++i) {
      const Index row = 3 * Index{fem::place_of(mesh.nodes, region.nodes[i / 3]).value()} + i % 3;
      forces(row) += force[i % 3] * region.areas[i / 3] / area;
      if (displacement[i % 3])
        std::tie(u(row), is_free(row)) = std::pair(*displacement[i % 3], 0.0);
    }
  }
  Eigen::SparseMatrix<double> matrix = is_free.asDiagonal() * stiffness * is_free.asDiagonal();
  matrix.diagonal().array() += 1 - is_free.array();
  const Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>> factor(matrix);
  for (int refinement = 0; refinement < 2; ++refinement) {
    u += factor.solve(is_free.cwiseProduct(forces - stiffness * u)).eval();
  }

  const Eigen::VectorXd support = stiffness * u - forces;
  AssembledSolution solution{as_field(u), std::vector<fem::Point>(boundaries.size())};
  for (Index i = 0; i < 3 * boundaries.size(); ++i) {
    if (!boundaries[i / 3].displacement[i % 3]) continue;
    for (const fem::Cell& cell : boundaries[i / 3].region.nodes) {
      const Index node = fem::place_of(mesh.nodes, cell).value();
      solution.reactions[i / 3][i % 3] += support(3 * node + i % 3);
    }
  }
  return solution;
}

fem::Field field_of(const fem::Mesh& mesh,
                    const std::function<Eigen::Vector3d(const Eigen::Vector3d&)>& at) {
  Eigen::VectorXd values(3 * mesh.node_count());
  for (Index n = 0; n < mesh.node_count(); ++n)
    values.segment<3>(3 * n) = at(Eigen::Vector3d(mesh.position(n).data()));
  return as_field(values);
}

}  // namespace voxfit::test
