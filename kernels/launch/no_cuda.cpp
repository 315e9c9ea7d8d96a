// Stands in for cuda_device.cu where there is no CUDA compiler.
#include "kernels/runtime/device.hpp"

namespace voxfit::kernels {

CudaSurvey survey_cuda() { return {0, "this build has no CUDA"}; }

bool may_have_cuda() { return false; }

std::unique_ptr<Device> open_cuda(int /*index*/) { throw DeviceError("this build has no CUDA"); }

}  // namespace voxfit::kernels
