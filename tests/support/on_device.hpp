// A fixture for tests that run on every back end. One that this machine lacks is skipped.
#pragma once

#include <gtest/gtest.h>

#include "tests/support/checking_device.hpp"

namespace voxfit::test {

class OnDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  kernels::Device& device() { return *device_; }

 private:
  std::unique_ptr<kernels::Device> device_;
};

}  // namespace voxfit::test
