#include "fem/mechanics/stiffness.hpp"

#include "kernels/launch/launch.hpp"
#include "kernels/runtime/threads.hpp"

namespace voxfit::fem {
namespace {

using kernels::flat;
using kernels::flat_size;

/// The most by which `adapt` lets the factors of two energies differ. Beyond it, a preconditioner
/// that is kept costs more iterations than making a new one would.
constexpr double most_ratio_spread = 1.3;

/// One more material than the mesh has, without stiffness, stands for void and padding.
template <class T>
std::vector<kernels::Node<T>> constants_table(const Elasticity& materials, double unit) {
  static_assert(terms_per_material <= 3, "the kernels gather a material's constants as one node");
  std::vector<kernels::Node<T>> table(materials.size() + 1);
  for (Index m = 0; m < materials.size(); ++m) {
    for (Index t = 0; t < terms_per_material; ++t)
      table[m][t] = static_cast<T>(constants_of(materials[m])[t] / unit);
  }
  return table;
}

}  // namespace

DoubleVector copy_of(Device& device, const DoubleVector& vector) {
  DoubleVector copy(device, vector.size());
  for_each(device, flat_size(copy), kernels::Convert<double, double>{flat(vector), 1, flat(copy)});
  return copy;
}

VoxelSet::VoxelSet(Device& device, const VoxelList& voxels, const std::vector<Cell>& nodes,
                   const std::vector<MaterialId>& materials, Index no_material) {
  VoxelOrder order = order_voxels(device, voxels, nodes);
  schedule = std::move(order.schedule);
  edges = {device, order.edges};
  std::vector<MaterialId> by_slot(order.elements.size());
  kernels::in_parallel(by_slot.size(), [&](Index slot) {
    const Id element = order.elements[slot];
    by_slot[slot] = element == no_id ? no_material : materials[element];
  });
  slot_materials = {device, by_slot};
}

Stiffness::Stiffness(Device& device, const Mesh& mesh)
    : device_(&device),
      mesh_(&mesh),
      unit_spacing_(mesh.unit_spacing()),
      seam_(device, mesh.halo),
      all_(device, {mesh.cells, mesh.x_edges}, mesh.nodes, mesh.materials, mesh.material_count),
      single_constants_(device, mesh.material_count + 1),
      double_constants_(device, mesh.material_count + 1),
      sum_(device, 1) {
  if (!device.is_gpu())
    all_.slot_constants = {device, terms_per_material * all_.slot_materials.size()};
}

void Stiffness::update(const Coefficients& coefficients, const std::vector<Id>& held) {
  coefficients_ = coefficients;
  updated_materials_ = coefficients.materials;
  drift_ = 1;
  set_materials(updated_materials_, largest_scale(updated_materials_));
  set_inertia(coefficients.inertia);
  held_ = {*device_, held};
}

bool Stiffness::adapt(const Coefficients& coefficients) {
  if (!coefficients.inertia.empty() || !coefficients_.inertia.empty()) return false;
  const auto [low, high] = energy_ratios(updated_materials_, coefficients.materials);
  if (high > most_ratio_spread * low) return false;
  coefficients_ = coefficients;
  drift_ = std::sqrt(high / low);
  set_materials(coefficients.materials, std::sqrt(low * high) * largest_scale(updated_materials_));
  return true;
}

void Stiffness::set_materials(const Elasticity& materials, double modulus_unit) {
  unit_ = modulus_unit * mesh_->spacing[0] / unit_spacing_[0];
  single_constants_.upload(constants_table<float>(materials, modulus_unit));
  for_each(*device_, all_.slot_constants.size() / terms_per_material,
           kernels::SpreadConstants{all_.slot_materials.data(), single_constants_.data(),
                                    all_.slot_constants.data()});
}

void Stiffness::set_inertia(std::vector<double> inertia) {
  single_inertia_ = {};
  double_inertia_ = {};
  if (inertia.empty()) return;
  double_inertia_ = {*device_, lump(*mesh_, inertia)};
  for (double& value : inertia) value /= unit_;
  const DoubleVector lumps(*device_, lump(*mesh_, inertia));
  single_inertia_ = {*device_, lumps.size()};
  for_each(*device_, flat_size(lumps),
           kernels::Convert<double, float>{flat(lumps), 1, flat(single_inertia_)});
}

template <class T>
kernels::Voxels<T> Stiffness::view(const VoxelSet& voxels, const kernels::NodeBuffer<T>& constants,
                                   const Point& spacing) {
  return {voxels.edges.data(), voxels.slot_materials.data(), constants.data(),
          voxels.slot_constants.data(), kernels::VoxelShape<T>::of(spacing)};
}

void Stiffness::sum_reactions(const VoxelSet& voxels, const SingleVector& u,
                              const kernels::NodeSums<float>& sums) const {
  scatter(
      *device_, voxels.schedule,
      kernels::VoxelProduct<float>{view(voxels, single_constants_, unit_spacing_), u.data(), sums});
}

void Stiffness::subtract_product(const SingleVector& u, SingleVector& forces) const {
  sum_reactions(all_, u, added_to(forces.data()));
  for_each(*device_, flat_size(single_inertia_),
           kernels::AddProducts<float>{flat(single_inertia_), flat(u), -1, flat(forces)});
  seam_.average(forces);
}

void Stiffness::subtract_product(const DoubleVector& u, DoubleVector& forces) const {
  subtract_product(coefficients_.materials, u, forces);
  for_each(*device_, flat_size(double_inertia_),
           kernels::AddProducts<double>{flat(double_inertia_), flat(u), -1, flat(forces)});
}

void Stiffness::subtract_product(const Elasticity& materials, const DoubleVector& u,
                                 DoubleVector& forces) const {
  double_constants_.upload(constants_table<double>(materials, 1));
  scatter(*device_, all_.schedule,
          kernels::VoxelProduct<double>{view(all_, double_constants_, mesh_->spacing), u.data(),
                                        added_to(forces.data())});
}

void Stiffness::write_diagonal(SingleVector& diagonal) const {
  write_inertia(diagonal);
  scatter(*device_, all_.schedule,
          kernels::VoxelDiagonal{view(all_, single_constants_, unit_spacing_),
                                 added_to(diagonal.data())});
}

void Stiffness::write_inertia(SingleVector& diagonal) const {
  diagonal.clear();
  for_each(*device_, flat_size(single_inertia_),
           kernels::Convert<float, float>{flat(single_inertia_), 1, flat(diagonal)});
}

void Stiffness::clear_held(SingleVector& vector) const {
  for_each(*device_, held_.size(), kernels::SetEntries<float>{held_.data(), nullptr, flat(vector)});
}

void Stiffness::clear_held(DoubleVector& vector) const {
  for_each(*device_, held_.size(),
           kernels::SetEntries<double>{held_.data(), nullptr, flat(vector)});
}

DoubleVector Stiffness::zero_vector() const {
  return kernels::zero_nodes<double>(*device_, mesh_->node_count());
}

double Stiffness::dot(const DoubleVector& a, const DoubleVector& b) const {
  return comm().sum(total(*device_, flat_size(a), kernels::Dot<double>{flat(a), flat(b)}, sum_));
}

}  // namespace voxfit::fem
