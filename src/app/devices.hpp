// Choosing where to compute. A GPU is only used after it has matched the CPU on a small problem.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/runtime/device.hpp"
#include "kernels/runtime/threads.hpp"
#include "src/base/errors.hpp"
#include "src/base/warnings.hpp"

namespace voxfit {

/// The first GPU that a value of --device insists on. Throws InputError for an unknown value.
std::optional<int> named_gpu(const std::string& choice);

struct Gpus : kernels::CudaSurvey {
  std::function<std::unique_ptr<kernels::Device>(int index)> open;
};

Gpus cuda_gpus();

/// The one that falls to a rank at this place on its machine.
Gpus one_of(const Gpus& gpus, std::size_t place);

struct GpuTooSmall : InputError {
  GpuTooSmall(const kernels::Device& gpu, std::size_t needed_bytes)
      : InputError("{} MiB are needed, and {} has {} MiB free", needed_bytes >> 20, gpu.name(),
                   gpu.memory() >> 20),
        name(gpu.name()),
        free_bytes(gpu.memory()) {}

  std::string name;
  std::size_t free_bytes;
};

using Devices = std::vector<std::unique_ptr<kernels::Device>>;

/// `choice` is auto, cpu, cuda or cuda:N; auto and cuda take up to `most` GPUs. One that fails its
/// self-check or has less memory than `needed_bytes` is passed over with a warning. Where none is
/// left, auto takes the CPU, and cuda throws the last one's error.
Devices open_devices(const std::string& choice, int threads, std::size_t needed_bytes,
                     std::size_t most, Warnings& warnings,
                     const std::function<Gpus()>& find_gpus = cuda_gpus);

inline std::unique_ptr<kernels::Device> open_device(
    const std::string& choice, int threads, std::size_t needed_bytes, Warnings& warnings,
    const std::function<Gpus()>& find_gpus = cuda_gpus) {
  return std::move(open_devices(choice, threads, needed_bytes, 1, warnings, find_gpus)[0]);
}

}  // namespace voxfit
