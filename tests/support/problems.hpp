// Small problems that are hard to solve, and a solve of one.
#pragma once

#include "fem/solvers/solver.hpp"
#include "tests/support/blocks.hpp"

namespace voxfit::test {

struct Problem {
  fem::Mesh mesh;
  fem::Elasticity materials;
  std::vector<fem::Boundary> boundaries;
};

/// Three materials, scattered in a porous block. The seed runs through contrasts from 1 to 1e6,
/// Poisson ratios up to 0.499, and pushing by force and by displacement.
Problem hard_problem(unsigned seed);

/// A block between frictionless platens, with one voxel that hinges on an edge and one that hangs
/// on a corner.
Problem hinged_problem();

struct Solved {
  fem::Field u;
  std::vector<Point> reactions;
  fem::Convergence convergence;
};

/// Without its free motions.
Solved solve(kernels::Device& device, const fem::Mesh& mesh, const fem::Loading& loading,
             const fem::Elasticity& materials, const fem::Accuracy& accuracy,
             const fem::SolverOptions& options, const fem::Resources& resources = {});

inline Solved solve(kernels::Device& device, const fem::Mesh& mesh,
                    const fem::Elasticity& materials, const std::vector<fem::Boundary>& boundaries,
                    const fem::Accuracy& accuracy = {}, const fem::SolverOptions& options = {}) {
  return solve(device, mesh, fem::Loading(mesh, boundaries), materials, accuracy, options);
}

inline constexpr fem::Accuracy tight{.tolerance = 1e-7, .max_iterations = 20000};

/// A field, rounded to single precision on a device.
fem::SingleVector upload_single(kernels::Device& device, const fem::Field& field);
/// `scale` times the vector.
fem::Field download_single(const fem::SingleVector& vector, double scale = 1);

/// |a - b| / |b|
double relative_difference(const Point& a, const Point& b);

}  // namespace voxfit::test
