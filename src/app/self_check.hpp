#pragma once

#include "kernels/runtime/device.hpp"

namespace voxfit {

/// Runs the solvers, the projection and the searches on the device and on the plainest CPU path.
/// Throws kernels::DeviceError where they differ.
void self_check(kernels::Device& device);

/// The same, unless this build has passed on this card and driver before. A pass is remembered in
/// the user's cache folder, where that can be written.
void self_check_once(kernels::Device& device);
/// Forgets any such pass first.
void self_check_anew(kernels::Device& device);

}  // namespace voxfit
