// Small meshes and loads for tests.
#pragma once

#include <functional>
#include <random>

#include "fem/mechanics/elasticity.hpp"
#include "fem/mesh/boundary.hpp"

namespace voxfit::test {

using fem::Index;
using fem::Point;
using fem::Triple;

/// Gives each voxel a label: 0 for void, or a material's number from 1.
using Labeller = std::function<int(Index x, Index y, Index z)>;

fem::Solid make_solid(
    const Triple<Index>& size, const Point& spacing,
    const Labeller& label_at = [](Index, Index, Index) { return 1; });

/// The largest component of a block of three materials in which a share `fill` of the voxels is
/// solid.
fem::Solid random_solid(const Triple<Index>& size, const Point& spacing, double fill,
                        unsigned seed);

fem::Hooke lame(double modulus, double poisson);

inline constexpr std::nullopt_t free = std::nullopt;

/// `side` is as in "z+".
fem::Boundary face(const fem::Mesh& mesh, const std::string& side,
                   const Triple<std::optional<double>>& displacement, const Point& force = {});

fem::Field random_field(Index node_count, unsigned seed);

/// |a - b| / |b| over the nodes of `b`.
double relative_difference(const fem::Field& a, const fem::Field& b);

}  // namespace voxfit::test
