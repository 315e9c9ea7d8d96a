// A halo, for vectors on a device.
//
// Each rank has the whole displacement of a shared node, and an equal part of its force, of its
// diagonal and of its mass. Products then stay local, and a sum of forces times displacements over
// all ranks counts each node once. A product leaves the parts unequal, until they are averaged.
#pragma once

#include "fem/ranks/halo.hpp"
#include "kernels/launch/launch.hpp"

namespace voxfit::fem {

class Seam {
 public:
  Seam() = default;
  Seam(kernels::Device& device, Halo halo)
      : device_(&device),
        halo_(std::move(halo)),
        nodes_(device, halo_.nodes()),
        lists_(kernels::NodeBuffer<float>(device, nodes_.size()),
               kernels::NodeBuffer<double>(device, nodes_.size())) {}

  const Communicator& comm() const { return halo_.comm(); }

  template <class T>
  void average(kernels::NodeBuffer<T>& field) const {
    share_out(field, false);
  }
  /// For a sum of squares, of which a rank's part goes with the square of its part of the sum.
  void average_squares(kernels::NodeBuffer<float>& field) const { share_out(field, true); }

 private:
  template <class T>
  void share_out(kernels::NodeBuffer<T>& field, bool squares) const {
    if (nodes_.size() == 0) return;
    auto& list = std::get<kernels::NodeBuffer<T>>(lists_);
    using Copy = kernels::CopyNodes<T>;
    for_each(*device_, nodes_.size(), Copy{nodes_.data(), field.data(), list.data()});
    std::vector<kernels::Node<T>> values = list.download();
    halo_.add_up(std::span(values));
    for (Index i = 0; i < values.size(); ++i) {
      const T part = 1 / static_cast<T>(halo_.copies(i));
      values[i] = (squares ? part * part : part) * values[i];
    }
    list.upload(values);
    for_each(*device_, nodes_.size(),
             Copy{nodes_.data(), list.data(), field.data(), Copy::to_field});
  }

  kernels::Device* device_ = nullptr;
  Halo halo_;
  kernels::Buffer<Id> nodes_;
  mutable std::pair<kernels::NodeBuffer<float>, kernels::NodeBuffer<double>> lists_;
};

}  // namespace voxfit::fem
