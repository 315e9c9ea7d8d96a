#include "tests/support/on_device.hpp"

namespace voxfit::test {

void OnDevice::SetUp() {
  const std::string& name = GetParam();
  if (name == "checking") {
    device_ = open_checking();
  } else if (name == "cuda") {
    std::string why_none;
    if (kernels::cuda_device_count(why_none) == 0) GTEST_SKIP() << why_none;
    device_ = kernels::open_cuda(0);
  } else {
    const std::size_t set = name == "sse2" ? 0 : name == "avx2" ? 1 : 2;
    if (set >= kernels::instruction_sets().size()) GTEST_SKIP() << "this CPU has no " << name;
    device_ = kernels::open_cpu(2, kernels::instruction_sets()[set]);
  }
}

INSTANTIATE_TEST_SUITE_P(, OnDevice, testing::Values("sse2", "avx2", "avx512", "checking", "cuda"),
                         [](const auto& test) { return test.param; });

}  // namespace voxfit::test
