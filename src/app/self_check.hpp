#pragma once

#include "kernels/runtime/device.hpp"

namespace voxfit {

/// Runs the solvers, the projection and the searches on the device and on the plainest CPU path.
/// Throws kernels::DeviceError where they differ.
void self_check(kernels::Device& device);

}  // namespace voxfit
