// What a load's misfit needs of a field, read where the field lies. The field stays on its device.
#pragma once

#include "fem/mechanics/loading.hpp"
#include "fem/mechanics/stiffness.hpp"
#include "fem/mesh/sampler.hpp"

namespace voxfit::fem {

class Readout {
 public:
  /// Keeps references to the mesh and the sampler.
  Readout(Device& device, const Mesh& mesh, const Loading& loading, const Sampler& sampler);

  BoundaryValues boundary_values(const DoubleVector& u) const;
  /// As Sampler::sample. Only points are read on the device; windows need the field on the host.
  Eigen::Matrix3Xd samples(const DoubleVector& u) const;

 private:
  Device* device_;
  const Mesh* mesh_;
  const Sampler* sampler_;
  Buffer<Id> nodes_;
  Buffer<kernels::SamplePoint> points_;
};

}  // namespace voxfit::fem
