// Stands in for cuda_device.cu where there is no CUDA compiler.
#include "kernels/runtime/device.hpp"

namespace voxfit::kernels {

int cuda_device_count(std::string& why_none) {
  why_none = "this build has no CUDA";
  return 0;
}

std::unique_ptr<Device> open_cuda(int /*index*/) { throw DeviceError("this build has no CUDA"); }

}  // namespace voxfit::kernels
