#include "src/homogenisation/box_strains.hpp"

#include <fmt/format.h>

#include <deque>

#include "fem/solvers/solver.hpp"

namespace voxfit {
namespace {

/// The stiffness comes from energies, whose error is of second order. The displacements are solved
/// to this times the root of the case's tolerance.
constexpr double energy_margin = 0.3;

/// Which components a strain holds on the faces across an axis.
Triple<bool> held_components(Conditions conditions, Index strain, Index axis) {
  if (conditions == Conditions::kinematic) return {true, true, true};
  // A shear holds the faces that it tilts along themselves, and the others across.
  const bool along = strain >= 3 && axis != strain - 3;
  return {along != (axis == 0), along != (axis == 1), along != (axis == 2)};
}

}  // namespace

fem::Loading holding(const fem::Mesh& mesh, Conditions conditions, Index strain) {
  std::vector<fem::Boundary> faces(3);
  for (Index axis = 0; axis < 3; ++axis) {
    for (const fem::Cell& node : mesh.nodes) {
      if (node[axis] == 0 || node[axis] == mesh.size[axis])
        faces[axis].region.nodes.push_back(node);
    }
    const Triple<bool> held = held_components(conditions, strain, axis);
    for (Index c = 0; c < 3; ++c) {
      if (held[c]) faces[axis].displacement[c] = 0;
    }
  }
  return {mesh, faces};
}

fem::Field uniform_strain(const fem::Mesh& mesh, Index component) {
  const Eigen::Matrix3d strain = Eigen::Matrix3d::NullaryExpr([&](Index c, Index d) {
    return kernels::voigt(c, d) != component ? 0 : c == d ? 1 : 0.5;
  });
  const Eigen::Vector3d centre = box_sizes(mesh) / 2;
  fem::Field field(kernels::node_capacity(mesh.node_count()));
  for (Index n = 0; n < mesh.node_count(); ++n)
    Eigen::Vector3d::Map(&field[n][0]) = strain * (to_vector(mesh.position(n)) - centre);
  return field;
}

BoxResponse held_response(const Problem& problem, const fem::Elasticity& materials,
                          Conditions conditions, kernels::Device& device, const Job& job) {
  const fem::Mesh& mesh = problem.mesh();
  const auto supports_of = [&](Index strain) {
    return conditions == Conditions::mixed && strain >= 3 ? strain : 0;
  };
  const fem::Accuracy accuracy{.tolerance = energy_margin * std::sqrt(problem.solver.tolerance),
                               .max_iterations = problem.solver.max_iterations,
                               .deadline = {job.deadline, {}, job.now}};
  fem::Solver solver(device, mesh, problem.solver.options, job.resources);
  const std::array<fem::DoubleVector, 6> no_forces;
  BoxResponse response;
  std::deque<fem::Loading> loadings;
  std::vector<fem::DoubleVector> fields;
  while (fields.size() < 6) {
    const Index first = fields.size();
    if (supports_of(first) == first)
      solver.prepare(loadings.emplace_back(holding(mesh, conditions, first)), materials);
    for (Index j = first; j < std::min<Index>(first + solver.sides_abreast(), 6) &&
                          supports_of(j) == supports_of(first);
         ++j)
      fields.emplace_back(device, uniform_strain(mesh, j));
    solver.on_iteration = [&job, last = fields.size()](const fem::Convergence& state) {
      job.progress(fmt::format("strain {} of 6: iteration {}", last, state.iterations));
    };
    const std::span own = std::span(fields).subspan(first);
    for (const fem::Convergence& state :
         solver.solve_for(std::span(no_forces).first(own.size()), own, accuracy)) {
      response.iterations += state.iterations;
      response.converged &= state.converged;
    }
  }

  // The mean stress is the forces' work on a uniform strain. On the solution for that strain, where
  // it has the same supports, they do the same work, and their error does none.
  for (Index j = 0; j < 6; ++j) {
    fem::DoubleVector reactions = solver.zero_vector();
    solver.stiffness().subtract_product(fields[j], reactions);
    for (Index i = 0; i < 6; ++i) {
      const double work =
          supports_of(i) == supports_of(j)
              ? solver.stiffness().dot(fields[i], reactions)
              : solver.stiffness().dot({device, uniform_strain(mesh, i)}, reactions);
      response.stiffness(i, j) = -work / box_sizes(mesh).prod();
    }
  }
  return response;
}

}  // namespace voxfit
