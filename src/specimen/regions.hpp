// Boxes around a mesh and around points, and the nodes that a boundary selects.
#pragma once

#include <span>

#include "kernels/elasticity/genes.hpp"
#include "src/case/case.hpp"
#include "src/specimen/frame.hpp"

namespace voxfit {

Eigen::AlignedBox3d box_of(const Eigen::Matrix3Xd& points);
/// Of the whole model, in the mesh's frame.
Eigen::AlignedBox3d box_of(const fem::Mesh& mesh);

/// As in "x 0 to 3.9, y 0 to 3.9, z 0 to 2 mm", without the axis across a `surface`.
std::string describe_box(const Eigen::AlignedBox3d& box, std::optional<fem::Side> surface = {});
/// The same of a mesh, in physical space.
std::string describe_extent(const fem::Mesh& mesh, const Frame& frame);

/// `phases` tell what the solid's materials are made of, where they are not the case's own. Throws
/// InputError where the boundary holds no node. All ranks call it, and `depth_of`, with their
/// shares.
fem::Region select_region(const BoundarySpec& spec, const fem::Solid& solid,
                          const fem::Communicator& comm, const Frame& frame,
                          std::span<const kernels::Phase> phases = {});

/// To which a boundary holds its face, in voxels.
struct Depth {
  Index layers;
  Index play;  ///< as in Contact
};

Depth depth_of(const BoundarySpec& spec, const fem::Solid& solid, const fem::Communicator& comm,
               const Frame& frame);

}  // namespace voxfit
