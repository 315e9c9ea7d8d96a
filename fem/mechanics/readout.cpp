#include "fem/mechanics/readout.hpp"

namespace voxfit::fem {

Readout::Readout(Device& device, const Mesh& mesh, const Loading& loading, const Sampler& sampler)
    : device_(&device), mesh_(&mesh), sampler_(&sampler), nodes_(device, loading.boundary_nodes()) {
  std::vector<kernels::SamplePoint> points;
  points.reserve(sampler.locations().size());
  for (const Id p : sampler.by_element(mesh)) {
    const auto& [element, local] = sampler.locations()[p];
    const std::array nowhere{no_id, no_id, no_id, no_id};
    points.push_back({element == no_id ? nowhere : mesh.x_edges[element], local, p});
  }
  points_ = {device, points};
}

BoundaryValues Readout::boundary_values(const DoubleVector& u) const {
  DoubleVector list(*device_, nodes_.size());
  for_each(*device_, nodes_.size(),
           kernels::CopyNodes<double>{nodes_.data(), u.data(), list.data()});
  return {list.download()};
}

Eigen::Matrix3Xd Readout::samples(const DoubleVector& u) const {
  if (sampler_->size() == 0) return {};
  if (points_.size() == 0) return sampler_->sample(*mesh_, u.download());
  Buffer<Point> values(*device_, points_.size());
  for_each(*device_, points_.size(), kernels::Interpolate{points_.data(), u.data(), values.data()});
  Eigen::Matrix3Xd samples(3, values.size());
  device_->download(samples.data(), values.data(), values.size() * sizeof(Point));
  return summed(mesh_->comm(), std::move(samples));
}

}  // namespace voxfit::fem
