// The CPU's version of the kernels of panels.hpp.
#pragma once

#include "kernels/algebra/panels.hpp"
#include "kernels/runtime/device.hpp"

namespace voxfit::kernels {

template <InstructionSet Set>
void run_panel_task(PanelStep step, const PanelTasks& tasks, Index task);

}  // namespace voxfit::kernels
