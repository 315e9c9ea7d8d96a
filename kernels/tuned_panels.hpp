// The CPU's version of the kernels of panels.hpp.
#pragma once

#include "kernels/device.hpp"
#include "kernels/panels.hpp"

namespace voxfit::kernels {

template <InstructionSet Set>
void run_panel_task(PanelStep step, const PanelTasks& tasks, Index task);

}  // namespace voxfit::kernels
