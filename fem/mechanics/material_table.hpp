// The materials of a mesh on a device. One more, without stiffness, stands for void and padding.
#pragma once

#include "fem/mechanics/elasticity.hpp"
#include "kernels/elasticity/stiffness.hpp"
#include "kernels/runtime/device.hpp"

namespace voxfit::fem {

template <class T>
class MaterialTable {
 public:
  MaterialTable(kernels::Device& device, Index materials)
      : device_(&device), lame_(device, materials + 1) {}

  /// Divided by `unit`. Void gets `void_mu`.
  void upload(const Elasticity& materials, double unit, T void_mu = 0) {
    const auto real = [&](double value) { return static_cast<T>(value / unit); };
    const Index count = lame_.size();
    std::vector<kernels::Node<T>> table(count);
    for (Index m = 0; m < materials.size(); ++m) {
      table[m][0] = real(materials[m].lambda);
      table[m][1] = real(materials[m].mu);
    }
    table.back()[1] = void_mu;
    lame_.upload(table);

    anisotropic_ = !is_isotropic(materials);
    if (!anisotropic_) return;
    table.assign(kernels::TensorTable<T>::nodes * count, kernels::Node<T>{});
    for (Index m = 0; m < materials.size(); ++m) {
      const TensorEntries entries = materials[m].entries();
      for (Index t = 0; t < entries.size(); ++t) table[t / 3 * count + m][t % 3] = real(entries[t]);
    }
    if (tensors_.size() == 0) tensors_ = {*device_, table.size()};
    tensors_.upload(table);
  }

  /// Each material's lambda and mu.
  const kernels::Node<T>* lame() const { return lame_.data(); }
  kernels::TensorTable<T> tensors() const {
    return {anisotropic_ ? tensors_.data() : nullptr, lame_.size()};
  }

 private:
  kernels::Device* device_;
  kernels::NodeBuffer<T> lame_;
  kernels::NodeBuffer<T> tensors_;
  bool anisotropic_ = false;
};

}  // namespace voxfit::fem
