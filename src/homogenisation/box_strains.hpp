// The six unit strains of a box, and the stiffness that its responses to them make.
#pragma once

#include "src/job/job.hpp"
#include "src/problem/problem.hpp"

namespace voxfit {

/// In the mesh's frame.
struct BoxResponse {
  fem::Voigt stiffness = fem::Voigt::Zero();
  Index iterations = 0;
  bool converged = true;
};

inline Eigen::Vector3d box_sizes(const fem::Solid& solid) {
  return Eigen::Vector3d(solid.size[0], solid.size[1], solid.size[2])
      .cwiseProduct(to_vector(solid.spacing));
}

/// The displacements of one unit strain in Voigt's order, about the box's centre.
fem::Field uniform_strain(const fem::Mesh& mesh, Index component);

/// The faces' supports for one strain, under kinematic or mixed conditions. Their values are 0, and
/// each solve starts from the right ones.
fem::Loading holding(const fem::Mesh& mesh, Conditions conditions, Index strain);

/// Under kinematic or mixed conditions. Strains that hold the same components share one set-up.
BoxResponse held_response(const Problem& problem, const fem::Elasticity& materials,
                          Conditions conditions, kernels::Device& device, const Job& job);

}  // namespace voxfit
