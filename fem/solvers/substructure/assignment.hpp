// A rank's devices, each with the subdomains that it works on.
#pragma once

#include "fem/mesh/grouping.hpp"
#include "fem/ranks/clock.hpp"
#include "kernels/runtime/device.hpp"

namespace voxfit::fem {

class DeviceAssignment {
 public:
  using Work = std::function<void(Index item)>;

  /// Deals items of these sizes so that devices of these speeds finish together.
  DeviceAssignment(std::vector<kernels::Device*> devices, const std::vector<double>& speeds,
                   const std::vector<Index>& sizes);

  kernels::Device& device_of(Index item) const { return *devices_[device_of_[item]]; }

  /// Works on all items, with all devices at once. Throws the first exception when all have
  /// stopped.
  void run(const Work& work) const;

 private:
  std::vector<kernels::Device*> devices_;
  std::vector<Id> device_of_;
  Groups items_;
};

/// How many subdomains a second each device condenses and solves, in a trial.
std::vector<double> measure_speeds(const std::vector<kernels::Device*>& devices,
                                   TimeSource now = real_time);

}  // namespace voxfit::fem
