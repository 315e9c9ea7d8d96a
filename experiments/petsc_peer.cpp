// The peer: PETSc's conjugate gradients with GAMG, on the mesh and the first load of a case.
// usage: voxfit-petsc CASE OUT.json RELATIVE_RESIDUAL [PETSc options]
#include <petscksp.h>

#include <bit>
#include <iostream>
#include <nlohmann/json.hpp>

#include "kernels/elasticity/coarse_element.hpp"
#include "src/base/progress.hpp"
#include "src/studies/analysis.hpp"

namespace voxfit::experiments {
namespace {

void check(PetscErrorCode code) {
  if (code != 0) throw std::runtime_error("PETSc failed with code " + std::to_string(code));
}

PetscInt row_of(fem::Id entry) { return static_cast<PetscInt>(entry / 4 * 3 + entry % 4); }

/// Exactly the blocks in each node's row, so that the assembly never reallocates.
std::vector<PetscInt> count_blocks(const fem::Mesh& mesh) {
  std::vector<std::uint32_t> neighbours(mesh.node_count());
  for (Index e = 0; e < mesh.element_count(); ++e) {
    for (Index i = 0; i < 64; ++i)
      neighbours[mesh.corner(e, i / 8)] |= 1U << kernels::moment_of(7 - i / 8, i % 8);
  }
  std::vector<PetscInt> counts(neighbours.size());
  std::transform(neighbours.begin(), neighbours.end(), counts.begin(),
                 std::popcount<std::uint32_t>);
  return counts;
}

Mat assemble(const fem::Mesh& mesh, const fem::Elasticity& materials) {
  std::vector<std::array<double, Index{24} * 24>> matrices(materials.size());
  for (Index i = 0; i < 24 * materials.size(); ++i) {
    kernels::Corners<double> unit{};
    unit[i % 24 / 3][i % 3] = 1;
    const auto forces = kernels::voxel_forces(unit, materials[i / 24].lambda, materials[i / 24].mu,
                                              kernels::VoxelShape<double>::of(mesh.spacing));
    for (Index j = 0; j < 24; ++j) matrices[i / 24][i % 24 * 24 + j] = forces[j / 3][j % 3];
  }
  const auto size = static_cast<PetscInt>(3 * mesh.node_count());
  Mat matrix = nullptr;
  check(MatCreate(PETSC_COMM_SELF, &matrix));
  check(MatSetSizes(matrix, size, size, size, size));
  check(MatSetType(matrix, MATAIJ));
  check(MatXAIJSetPreallocation(matrix, 3, count_blocks(mesh).data(), nullptr, nullptr, nullptr));
  for (Index e = 0; e < mesh.element_count(); ++e) {
    std::array<PetscInt, 8> nodes{};
    for (Index k = 0; k < 8; ++k) nodes[k] = static_cast<PetscInt>(mesh.corner(e, k));
    check(MatSetValuesBlocked(matrix, 8, nodes.data(), 8, nodes.data(),
                              matrices[mesh.materials[e]].data(), ADD_VALUES));
  }
  check(MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY));
  check(MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY));
  return matrix;
}

Vec view(std::vector<double>& values) {
  Vec vector = nullptr;
  check(VecCreateSeqWithArray(PETSC_COMM_SELF, 3, static_cast<PetscInt>(values.size()),
                              values.data(), &vector));
  return vector;
}

void add_rigid_modes(Mat matrix, const fem::Mesh& mesh) {
  std::vector<double> positions;
  positions.reserve(3 * mesh.node_count());
  for (Index i = 0; i < 3 * mesh.node_count(); ++i)
    positions.push_back(mesh.position(i / 3)[i % 3]);
  MatNullSpace modes = nullptr;
  check(MatNullSpaceCreateRigidBody(view(positions), &modes));
  check(MatSetNearNullSpace(matrix, modes));
}

nlohmann::json solve(const Path& case_file, double relative_residual) {
  Stopwatch watch;
  const Analysis analysis = read_analysis(read_case(case_file));
  const fem::Mesh& mesh = analysis.problem.mesh();
  const Experiment& load = analysis.problem.experiments[0];
  const auto materials = analysis.problem.specimen->elasticity(given_materials(analysis.spec, {}));
  const double reading = watch.lap();

  // As in voxfit, the unknowns are what the free components add to the prescribed ones.
  Mat matrix = assemble(mesh, materials);
  std::vector<double> prescribed(3 * mesh.node_count());
  std::vector<double> forces(prescribed.size());
  std::vector<double> solution(prescribed.size());
  std::vector<PetscInt> held;
  for (const fem::Id entry : load.loading.held().entries) {
    prescribed[row_of(entry)] = -load.loading.held().values[held.size()];
    held.push_back(row_of(entry));
  }
  check(MatMult(matrix, view(prescribed), view(forces)));
  const fem::Entries& applied = load.loading.forces();
  for (Index i = 0; i < applied.entries.size(); ++i)
    forces[row_of(applied.entries[i])] += applied.values[i];
  for (const PetscInt row : held) forces[row] = 0;
  check(MatZeroRowsColumns(matrix, static_cast<PetscInt>(held.size()), held.data(),
                           materials[0].mu * mesh.spacing[0], nullptr, nullptr));
  check(MatSetOption(matrix, MAT_SPD, PETSC_TRUE));
  add_rigid_modes(matrix, mesh);

  KSP solver = nullptr;
  PC preconditioner = nullptr;
  check(KSPCreate(PETSC_COMM_SELF, &solver));
  check(KSPSetOperators(solver, matrix, matrix));
  check(KSPSetType(solver, KSPCG));
  check(KSPSetNormType(solver, KSP_NORM_UNPRECONDITIONED));
  check(KSPSetTolerances(solver, relative_residual, 0, 1e12, 5000));
  check(KSPGetPC(solver, &preconditioner));
  check(PCSetType(preconditioner, PCGAMG));
  // Without this call, GAMG's set-up takes several times as long.
  check(KSPSetFromOptions(solver));
  check(KSPSetUp(solver));
  const double setup = watch.lap();
  check(KSPSolve(solver, view(forces), view(solution)));
  PetscInt iterations = 0;
  check(KSPGetIterationNumber(solver, &iterations));

  fem::Field u(mesh.node_count());
  for (Index i = 0; i < solution.size(); ++i) u[i / 3][i % 3] = solution[i] - prescribed[i];
  nlohmann::json result{
      {"work",
       {{"iterations", iterations},
        {"seconds", {{"read", reading}, {"setup", setup}, {"solve", watch.lap()}}}}}};
  const std::vector<Point> reactions = load.loading.reactions(mesh, materials, u);
  for (Index b = 0; b < reactions.size(); ++b)
    result["loads"][load.name()]["reactions"][load.boundaries[b].name] = reactions[b];
  return result;
}

}  // namespace
}  // namespace voxfit::experiments

int main(int argc, char** argv) {
  try {
    if (argc < 4) throw std::runtime_error("usage: voxfit-petsc CASE OUT.json RELATIVE_RESIDUAL");
    voxfit::experiments::check(PetscInitialize(&argc, &argv, nullptr, nullptr));
    voxfit::write_file(argv[2], voxfit::experiments::solve(argv[1], std::stod(argv[3])).dump());
    return PetscFinalize();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
