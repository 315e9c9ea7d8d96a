#include "fem/mechanics/sensitivity.hpp"

#include <numeric>

#include "fem/mesh/grouping.hpp"
#include "kernels/launch/launch.hpp"
#include "kernels/runtime/threads.hpp"

namespace voxfit::fem {
namespace {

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
  mesh.halo.combine_at_nodes(nodes, std::plus());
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

EnergyProbe::EnergyProbe(Device& device, const Mesh& mesh, const Elasticity& materials,
                         const Field& u)
    : device_(&device),
      mesh_(&mesh),
      edges_(device, blocked_edges(mesh.x_edges, in_own_order(mesh.element_count()))),
      constants_(device, materials.size()),
      u_(device, u) {
  std::vector<MaterialId> own = mesh.materials;
  own.resize(kernels::padded(own.size()), static_cast<MaterialId>(mesh.material_count));
  materials_ = {device, own};
  // Padding has no stiffness that counts, and yet some to divide by.
  constants_.upload(materials, 1, 1e-100);
}

MutualEnergies EnergyProbe::with(const DoubleVector& v) const {
  Buffer<float> energies(*device_, materials_.size());
  Buffer<double> sum(*device_, 1);
  const double locked = total(
      *device_, energies.size(),
      kernels::MutualEnergy{edges_.data(), materials_.data(), constants_.lame(),
                            constants_.tensors(), kernels::VoxelShape<double>::of(mesh_->spacing),
                            u_.data(), v.data(), energies.data()},
      sum);
  return {energies.download(0, mesh_->element_count()), mesh_->comm().sum(locked)};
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

  const double length = mesh.voxel_length();
  std::vector<double> weights(mesh.element_count());
  std::vector<Around> own(mesh.node_count());
  std::vector<double> shares(mesh.node_count());
  for (Index body = 0; body < bodies.size(); ++body) {
    count_around(mesh, materials, bodies[body], own);
    for (const Id e : bodies[body]) {
      for (Index k = 0; k < 8; ++k) {
        const Id node = mesh.corner(e, k);
        // The first of its elements finds a node's share, and clears its count for the next body.
        if (const Around around = std::exchange(own[node], {}); around.count > 0)
          shares[node] = pinned[node] ? 0 : surface_share(around, all[node]) / length;
        weights[e] += shares[node];
      }
    }
    for (const Id node : mesh.halo.nodes()) own[node] = {};
  }
  return weights;
}

}  // namespace voxfit::fem
