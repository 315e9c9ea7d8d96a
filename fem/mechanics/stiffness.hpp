// The operator A = K + s M of a mesh on a device, where s is zero in statics. No matrix is stored:
// each product works through the voxels.
#pragma once

#include <cmath>

#include "fem/mechanics/material_table.hpp"
#include "fem/mesh/fusion.hpp"
#include "fem/ranks/seam.hpp"

namespace voxfit::fem {

using kernels::Buffer;
using kernels::Device;
/// A vector at every node, on a device, in single and in double precision.
using SingleVector = kernels::NodeBuffer<float>;
using DoubleVector = kernels::NodeBuffer<double>;

struct Entries;
/// Zero elsewhere.
DoubleVector vector_of(Device& device, const Mesh& mesh, const Entries& entries);

/// Some or all of a mesh's voxels, in the order in which a device takes them.
struct VoxelSet {
  VoxelSet() = default;
  /// `materials` has one for each of the voxels. Padding gets `no_material`.
  VoxelSet(Device& device, VoxelOrder order, const std::vector<MaterialId>& materials,
           Index no_material);

  kernels::Schedule schedule;
  Buffer<Id> elements;  ///< in each slot, or no_id
  Buffer<NodeRef> edges;
  Buffer<MaterialId> slot_materials;
  Buffer<float> slot_constants;  ///< empty, or as kernels::Voxels::spread
};

/// In double precision it works in newtons and millimetres. In single precision it is divided by
/// `unit`, so that its entries are near 1 whatever the size of a voxel. Products ignore the
/// supports, which `clear_held` applies. With several ranks, vectors are as seam.hpp says.
class Stiffness {
 public:
  /// Keeps references to both.
  Stiffness(Device& device, const Mesh& mesh);
  Stiffness(const Stiffness&) = delete;
  Stiffness& operator=(const Stiffness&) = delete;

  /// `held` lists entries of a flat field.
  void update(const Coefficients& coefficients, const std::vector<Id>& held);

  /// Follows materials that are nearly a multiple of those of the last `update`, and puts the
  /// multiple into `unit`. What was derived from the single-precision operator then still fits it.
  /// Returns false, and does nothing, for other materials and where there is inertia.
  bool adapt(const Coefficients& coefficients);
  /// No energy in single precision has grown or shrunk by a larger factor since the last `update`.
  double drift() const { return drift_; }

  Device& device() const { return *device_; }
  const Mesh& mesh() const { return *mesh_; }
  const Communicator& comm() const { return mesh_->comm(); }
  const Seam& seam() const { return seam_; }
  const Coefficients& coefficients() const { return coefficients_; }
  const Buffer<Id>& held() const { return held_; }
  /// In N/mm.
  double unit() const { return unit_; }

  /// forces -= A u / unit, with the seam averaged.
  void subtract_product(const SingleVector& u, SingleVector& forces) const;
  /// The same between two passes. `before` may write a stretch of both vectors. `after` finds its
  /// forces whole, and may change its displacements.
  void subtract_product(const SingleVector& u, SingleVector& forces, const StretchPass& before,
                        const StretchPass& after) const;
  /// How many stretches `after` gets.
  Index stretch_count() const { return fusion_.last.count(); }
  /// Sums -K u / unit over some of the voxels, without inertia. The seam is not averaged.
  void sum_reactions(const VoxelSet& voxels, const SingleVector& u,
                     const kernels::NodeSums<float>& sums) const;
  const VoxelSet& all_voxels() const { return all_; }
  /// forces -= A u. The seam is not averaged, so a rank adds only its own elements' forces.
  void subtract_product(const DoubleVector& u, DoubleVector& forces) const;
  /// forces -= K u for any materials, without inertia. The seam is not averaged.
  void subtract_product(const Elasticity& materials, const DoubleVector& u,
                        DoubleVector& forces) const;
  /// forces -= (the sum of each element's factor times its matrix) u. Only isotropic elements may
  /// have a factor other than 0. The seam is not averaged.
  void subtract_weighted_product(const std::vector<float>& factors, const DoubleVector& u,
                                 DoubleVector& forces) const;

  /// As a kernel takes them in double precision, in their true size, until the next product.
  kernels::Voxels<double> true_voxels() const;

  /// Writes the diagonal of A / unit. The seam is not averaged.
  void write_diagonal(SingleVector& diagonal) const;
  /// Adds the square of each element's part of that diagonal.
  void add_squared_diagonals(SingleVector& squares) const;
  /// Writes the part of that diagonal which is s M.
  void write_inertia(SingleVector& diagonal) const;
  /// Each material's lambda and mu as the single-precision operator has them, and then zeros for
  /// void.
  const kernels::Node<float>* single_constants() const { return single_constants_.lame(); }

  /// Zeroes the held components.
  void clear_held(SingleVector& vector) const;
  void clear_held(DoubleVector& vector) const;

  DoubleVector zero_vector() const;
  /// Summed over all ranks.
  double dot(const DoubleVector& a, const DoubleVector& b) const;
  double norm(const DoubleVector& vector) const { return std::sqrt(dot(vector, vector)); }

 private:
  void set_materials(const Elasticity& materials, double modulus_unit);
  void set_inertia(std::vector<double> inertia);
  /// With a volume of 1, which makes cubes cheaper. The constants carry the true size.
  template <class T>
  kernels::Voxels<T> view(const VoxelSet& voxels, const MaterialTable<T>& constants) const;
  template <class T>
  void sum_products(const VoxelSet& set, const kernels::Voxels<T>& voxels,
                    const kernels::NodeBuffer<T>& u, const kernels::NodeSums<T>& sums,
                    const kernels::AroundTasks& around = {}) const;

  Device* device_;
  const Mesh* mesh_;
  Point unit_spacing_;
  Seam seam_;
  VoxelSet all_;
  Fusion fusion_;

  Coefficients coefficients_;
  Elasticity updated_materials_;  ///< those of the last `update`
  double unit_ = 1;
  double drift_ = 1;
  Buffer<Id> held_;
  MaterialTable<float> single_constants_;
  SingleVector single_inertia_;  ///< empty in statics
  DoubleVector double_inertia_;  ///< likewise

  // Scratch.
  mutable MaterialTable<double> double_constants_;
  mutable Buffer<double> sum_;
};

}  // namespace voxfit::fem
