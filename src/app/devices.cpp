#include "src/app/devices.hpp"

#include <charconv>

#include "src/app/self_check.hpp"

namespace voxfit {
namespace {

using kernels::Device;

std::unique_ptr<Device> open_checked(const Gpus& gpus, int index, std::size_t needed_bytes) {
  std::unique_ptr<Device> gpu = gpus.open(index);
  if (gpu->memory() < needed_bytes) throw GpuTooSmall(*gpu, needed_bytes);
  self_check_once(*gpu);
  return gpu;
}

}  // namespace

std::optional<int> named_gpu(const std::string& choice) {
  if (choice == "auto" || choice == "cpu") return std::nullopt;
  if (choice == "cuda") return 0;
  int index = -1;
  const char* end = choice.data() + choice.size();
  if (!choice.starts_with("cuda:") || std::from_chars(choice.data() + 5, end, index).ptr != end ||
      index < 0) {
    throw InputError("--device {}: must be auto, cpu, cuda or cuda:N", choice);
  }
  return index;
}

Gpus cuda_gpus() { return {kernels::survey_cuda(), kernels::open_cuda}; }

Gpus one_of(const Gpus& gpus, std::size_t place) {
  if (gpus.count == 0) return gpus;
  return {{1, {}}, [=](int) { return gpus.open(static_cast<int>(place) % gpus.count); }};
}

Devices open_devices(const std::string& choice, int threads, std::size_t needed_bytes,
                     std::size_t most, Warnings& warnings, const std::function<Gpus()>& find_gpus) {
  const std::optional<int> named = named_gpu(choice);
  const bool insists = named.has_value();
  const int first = named.value_or(0);
  const Gpus gpus = choice == "cpu" ? Gpus{} : find_gpus();
  if (insists && first >= gpus.count) {
    throw InputError(
        "--device {}: there is no such GPU: {}", choice,
        gpus.count == 0 ? gpus.why_none : fmt::format("the last is cuda:{}", gpus.count - 1));
  }
  if (gpus.faulty) warn(warnings, code::gpu_not_used, "no GPU is used: {}", gpus.why_none);
  const int end = choice.starts_with("cuda:") ? first + 1 : gpus.count;
  Devices devices;
  for (int index = first; index < end && devices.size() < most; ++index) {
    try {
      devices.push_back(open_checked(gpus, index, needed_bytes));
    } catch (const std::exception& error) {
      if (insists && devices.empty() && index + 1 == end) throw;
      warn(warnings, code::gpu_not_used, "GPU {} is not used: {}", index, error.what());
    }
  }
  if (devices.empty()) devices.push_back(kernels::open_cpu(threads));
  return devices;
}

}  // namespace voxfit
