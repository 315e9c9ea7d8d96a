// Choosing where to compute. A GPU is only used after it has matched the CPU on a small problem.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kernels/device.hpp"

namespace voxfit {

/// Runs the solver, the projection and the search on the device and on the plainest CPU path.
/// Throws kernels::DeviceError where they differ.
void self_check(kernels::Device& device);

/// For the work that the host does whatever the device. 0 leaves the default.
void limit_host_threads(int threads);

struct Gpus {
  int count = 0;
  std::string why_none;
  std::function<std::unique_ptr<kernels::Device>(int index)> open;
};

Gpus cuda_gpus();

/// `choice` is auto, cpu, cuda or cuda:N. Where a GPU fails its self-check or has less memory than
/// `needed_bytes`, auto adds a warning and moves on, and cuda is an error.
std::unique_ptr<kernels::Device> open_device(const std::string& choice, int threads,
                                             std::size_t needed_bytes,
                                             std::vector<std::string>& warnings,
                                             const std::function<Gpus()>& find_gpus = cuda_gpus);

}  // namespace voxfit
