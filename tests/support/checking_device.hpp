// A back end that runs the GPU's launch shapes on the CPU, and is hard on mistakes that a GPU
// would punish: blocks and threads run in shuffled order, fresh memory is NaN, writes past a
// buffer are caught, and the host cannot touch device memory between launches.
#pragma once

#include <chrono>
#include <memory>
#include <set>
#include <string>

#include "kernels/runtime/device.hpp"

namespace voxfit::test {

struct CheckingOptions {
  unsigned shuffle_seed = 1;
  /// Launches whose type has this in its name are dropped, as by a faulty GPU.
  std::string broken_kernel = {};
  std::size_t memory = std::size_t{2} << 30;
  std::chrono::microseconds launch_time{1};  ///< that each launch takes on the FakeClock
  std::size_t* launches = nullptr;           ///< counts them
  /// The allocation and the launch that fail, counted from 1.
  std::size_t failing_allocation = 0;
  std::size_t failing_launch = 0;
  std::set<std::string>* launched = nullptr;  ///< gets the type name of each launch
  std::string identity = {};
  std::size_t* downloaded = nullptr;  ///< counts bytes
};

std::unique_ptr<kernels::Device> open_checking(const CheckingOptions& options = {});

}  // namespace voxfit::test
