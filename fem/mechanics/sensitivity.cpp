#include "fem/mechanics/sensitivity.hpp"

#include <numeric>

#include "fem/mesh/grouping.hpp"
#include "kernels/runtime/threads.hpp"

namespace voxfit::fem {
namespace {

using Gradient = kernels::Tensor<double>;

/// stress(a) : b, where the strains that involve an axis of `released` take whatever values leave
/// their stresses zero.
inline double released_density(const Lame& material, const Gradient& a, const Gradient& b,
                               Index released) {
  double lambda = material.lambda;
  std::array<double, 2> traces{};
  double products = 0;
  for (Index c = 0; c < 3; ++c) {
    if ((released & kernels::bit(c)) != 0) {
      lambda *= 2 * material.mu / (lambda + 2 * material.mu);
      continue;
    }
    traces[0] += a[c][c];
    traces[1] += b[c][c];
    products += 2 * a[c][c] * b[c][c];
    const Index d = (c + 1) % 3;
    if ((released & kernels::bit(d)) == 0) products += (a[c][d] + a[d][c]) * (b[c][d] + b[d][c]);
  }
  return lambda * traces[0] * traces[1] + material.mu * products;
}

/// Of some of the eight voxels around a node.
struct Around {
  double count = 0;
  double moduli = 0;  ///< their sum

  Around operator+(const Around& other) const {
    return {count + other.count, moduli + other.moduli};
  }
};

void count_around(const Mesh& mesh, const Elasticity& materials, std::span<const Id> elements,
                  std::vector<Around>& nodes) {
  for (const Id e : elements) {
    const Around one{1, scale_of(materials[mesh.materials[e]])};
    for (Index k = 0; k < 8; ++k) nodes[mesh.corner(e, k)] = nodes[mesh.corner(e, k)] + one;
  }
  std::vector<Around> shared;
  for (const Id node : mesh.halo.nodes()) shared.push_back(nodes[node]);
  mesh.halo.add_up(std::span(shared));
  for (Index i = 0; i < shared.size(); ++i) nodes[mesh.halo.nodes()[i]] = shared[i];
}

/// A node whose voxels a body fills by the share s stands for 4 s (1 - s) voxel faces of its
/// surface. That is right to 8% for a plane in any direction, where counting the faces of the steps
/// gives up to 73% too much. The body's voxels there share that area.
double surface_share(const Around& own, const Around& all) {
  if (own.count == 8) return 0;
  const double filled = own.count / 8;
  const double inside = own.moduli / own.count;
  const double outside = (all.moduli - own.moduli) / (8 - own.count);
  // With this contrast, both sides together give the jump of the energy across an interface,
  // whether they are loaded side by side or in series.
  return 4 * filled * (1 - filled) / own.count * std::abs(inside - outside) / (inside + outside);
}

}  // namespace

MutualEnergies mutual_energies(const Mesh& mesh, const Elasticity& materials, const Field& u,
                               const Field& v) {
  const auto shape = kernels::VoxelShape<double>::of(mesh.spacing);
  MutualEnergies energies{std::vector<double>(mesh.element_count())};
  std::vector<double> locked(mesh.element_count());
  kernels::in_parallel(mesh.element_count(), [&](Index e) {
    const Lame& material = materials[mesh.materials[e]];
    auto first = corner_values(mesh, u, e);
    auto second = corner_values(mesh, v, e);
    kernels::walsh_hadamard<false>(first);
    kernels::walsh_hadamard<false>(second);
    VOXFIT_UNROLL
    for (Index monomial = 0; monomial < 7; ++monomial) {
      const Gradient a = kernels::gradient_term(first, monomial, shape);
      const Gradient b = kernels::gradient_term(second, monomial, shape);
      const double whole = released_density(material, a, b, 0);
      energies.of_elements[e] += shape.weight_of(monomial) * whole;
      locked[e] += shape.weight_of(monomial) * (whole - released_density(material, a, b, monomial));
    }
  });
  energies.locked = mesh.comm().sum(std::accumulate(locked.begin(), locked.end(), 0.0));
  return energies;
}

std::vector<double> surface_weights(const Mesh& mesh, const Elasticity& materials,
                                    const std::vector<Index>& body_of,
                                    const std::vector<bool>& pinned) {
  const Groups bodies = group_by(mesh.element_count(), std::ranges::max(body_of) + 1,
                                 [&](Index e) { return body_of[mesh.materials[e]]; });
  std::vector<Id> elements(mesh.element_count());
  std::iota(elements.begin(), elements.end(), 0);
  std::vector<Around> all(mesh.node_count());
  count_around(mesh, materials, elements, all);

  std::vector<double> weights(mesh.element_count());
  std::vector<Around> own(mesh.node_count());
  for (Index body = 0; body < bodies.size(); ++body) {
    count_around(mesh, materials, bodies[body], own);
    for (const Id e : bodies[body]) {
      for (Index k = 0; k < 8; ++k) {
        const Id node = mesh.corner(e, k);
        if (!pinned[node]) weights[e] += surface_share(own[node], all[node]) / mesh.voxel_length();
      }
    }
    for (const Id e : bodies[body]) {
      for (Index k = 0; k < 8; ++k) own[mesh.corner(e, k)] = {};
    }
    for (const Id node : mesh.halo.nodes()) own[node] = {};
  }
  return weights;
}

}  // namespace voxfit::fem
