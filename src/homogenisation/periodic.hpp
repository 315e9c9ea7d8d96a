// The box as one cell of a periodic solid: u = strain x + w, where w is the same on opposite faces.
//
// Conjugate gradients find w. Their preconditioner is the ordinary solver on the box with a margin
// of its periodic copies, held at the outside. A smooth window shares each force among its copies:
// an overlapping Schwarz method whose one subdomain overlaps itself.
#pragma once

#include "src/homogenisation/box_strains.hpp"

namespace voxfit {

BoxResponse periodic_response(const Problem& problem, const fem::Elasticity& materials,
                              kernels::Device& device, const Job& job);

/// The cells along each axis of that margin.
Triple<Index> periodic_margins(const fem::Solid& solid);

}  // namespace voxfit
