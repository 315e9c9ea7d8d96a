#include "fem/mechanics/stiffness.hpp"

#include "fem/mechanics/loading.hpp"
#include "kernels/launch/launch.hpp"
#include "kernels/runtime/threads.hpp"

namespace voxfit::fem {
namespace {

using kernels::flat;
using kernels::flat_size;

/// The most by which `adapt` lets the factors of two energies differ. Beyond it, a preconditioner
/// that is kept costs more iterations than making a new one would.
constexpr double most_ratio_spread = 1.3;

}  // namespace

DoubleVector vector_of(Device& device, const Mesh& mesh, const Entries& entries) {
  DoubleVector vector = kernels::zero_nodes<double>(device, mesh.node_count());
  const Buffer<Id> places(device, entries.entries);
  const Buffer<double> values(device, entries.values);
  for_each(device, places.size(),
           kernels::SetEntries<double>{places.data(), values.data(), flat(vector)});
  return vector;
}

VoxelSet::VoxelSet(Device& device, VoxelOrder order, const std::vector<MaterialId>& materials,
                   Index no_material)
    : schedule(std::move(order.schedule)),
      elements(device, order.elements),
      edges(device, order.edges) {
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
      single_constants_(device, mesh.material_count),
      double_constants_(device, mesh.material_count),
      sum_(device, 1) {
  VoxelOrder order = order_voxels(device, {mesh.cells, mesh.x_edges});
  fusion_ = {order, mesh.node_count(), mesh.halo};
  all_ = {device, std::move(order), mesh.materials, mesh.material_count};
  if (!device.is_gpu())
    all_.slot_constants = {device, kernels::isotropic_entries * all_.slot_materials.size()};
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
  unit_ = modulus_unit * mesh_->voxel_length();
  single_constants_.upload(materials, modulus_unit);
  for_each(*device_, all_.slot_constants.size() / kernels::isotropic_entries,
           kernels::SpreadConstants{all_.slot_materials.data(), single_constants_.lame(),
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
kernels::Voxels<T> Stiffness::view(const VoxelSet& voxels,
                                   const MaterialTable<T>& constants) const {
  return {voxels.edges.data(),
          voxels.slot_materials.data(),
          constants.lame(),
          voxels.slot_constants.data(),
          kernels::VoxelShape<T>::of(unit_spacing_),
          constants.tensors()};
}

template <class T>
void Stiffness::sum_products(const VoxelSet& set, const kernels::Voxels<T>& voxels,
                             const kernels::NodeBuffer<T>& u, const kernels::NodeSums<T>& sums,
                             const kernels::AroundTasks& around) const {
  if (voxels.tensors.entries != nullptr)
    return scatter(*device_, set.schedule, kernels::VoxelProduct<T, true>{voxels, u.data(), sums},
                   around);
  scatter(*device_, set.schedule, kernels::VoxelProduct<T>{voxels, u.data(), sums}, around);
}

void Stiffness::sum_reactions(const VoxelSet& voxels, const SingleVector& u,
                              const kernels::NodeSums<float>& sums) const {
  sum_products(voxels, view(voxels, single_constants_), u, sums);
}

void Stiffness::subtract_product(const SingleVector& u, SingleVector& forces) const {
  const auto nothing = [](const Stretch& /*own*/) {};
  subtract_product(u, forces, nothing, nothing);
}

void Stiffness::subtract_product(const SingleVector& u, SingleVector& forces,
                                 const StretchPass& before, const StretchPass& after) const {
  const StretchPass start = [&](const Stretch& own) {
    before(own);
    if (single_inertia_.size() == 0) return;
    for_each(*device_, own.size,
             kernels::AddProducts<float>{flat(single_inertia_) + own.begin, flat(u) + own.begin, -1,
                                         flat(forces) + own.begin});
  };
  fusion_.first.of_none(start);
  sum_products(all_, view(all_, single_constants_), u, added_to(forces.data()),
               {[&](Index task) { fusion_.first.of_task(task, start); },
                [&](Index task) { fusion_.last.of_task(task, after); }});
  seam_.average(forces);
  fusion_.last.of_none(after);
}

void Stiffness::subtract_product(const DoubleVector& u, DoubleVector& forces) const {
  subtract_product(coefficients_.materials, u, forces);
  for_each(*device_, flat_size(double_inertia_),
           kernels::AddProducts<double>{flat(double_inertia_), flat(u), -1, flat(forces)});
}

void Stiffness::subtract_product(const Elasticity& materials, const DoubleVector& u,
                                 DoubleVector& forces) const {
  double_constants_.upload(materials, 1 / mesh_->voxel_length());
  sum_products(all_, view(all_, double_constants_), u, added_to(forces.data()));
}

void Stiffness::subtract_weighted_product(const std::vector<float>& factors, const DoubleVector& u,
                                          DoubleVector& forces) const {
  const Buffer<float> by_element(*device_, factors);
  Buffer<float> by_slot(*device_, all_.elements.size());
  for_each(*device_, by_slot.size(),
           kernels::SpreadFactors{all_.elements.data(), by_element.data(), by_slot.data()});
  double_constants_.upload(coefficients_.materials, 1 / mesh_->voxel_length());
  kernels::Voxels<double> voxels = view(all_, double_constants_);
  voxels.tensors = {};
  voxels.factors = by_slot.data();
  sum_products(all_, voxels, u, added_to(forces.data()));
}

kernels::Voxels<double> Stiffness::true_voxels() const {
  double_constants_.upload(coefficients_.materials, 1);
  kernels::Voxels<double> voxels = view(all_, double_constants_);
  voxels.shape = kernels::VoxelShape<double>::of(mesh_->spacing);
  return voxels;
}

void Stiffness::write_diagonal(SingleVector& diagonal) const {
  write_inertia(diagonal);
  scatter(*device_, all_.schedule,
          kernels::VoxelDiagonal{view(all_, single_constants_), added_to(diagonal.data())});
}

void Stiffness::add_squared_diagonals(SingleVector& squares) const {
  scatter(*device_, all_.schedule,
          kernels::VoxelDiagonal{view(all_, single_constants_), added_to(squares.data()), true});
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
