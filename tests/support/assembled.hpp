// The textbook method, which shares no code with the kernels: B'DB by Gauss quadrature, a sparse
// matrix and a direct solve. Nodes are found by their coordinates, not by the mesh's connectivity.
#pragma once

#include <Eigen/SparseCore>

#include "fem/mechanics/elasticity.hpp"
#include "fem/mesh/boundary.hpp"

namespace voxfit::test {

/// Three rows a node.
Eigen::SparseMatrix<double> assemble(const fem::Mesh& mesh, const fem::Elasticity& materials);

Eigen::VectorXd as_vector(const fem::Field& field, fem::Index node_count);
fem::Field as_field(const Eigen::VectorXd& vector);

struct AssembledSolution {
  fem::Field displacements;
  std::vector<fem::Point> reactions;
};

/// The supports must fix every motion, and no two may hold the same component of a node.
AssembledSolution solve_assembled(const fem::Mesh& mesh, const fem::Elasticity& materials,
                                  const std::vector<fem::Boundary>& boundaries);

fem::Field field_of(const fem::Mesh& mesh,
                    const std::function<Eigen::Vector3d(const Eigen::Vector3d&)>& at);

}  // namespace voxfit::test
