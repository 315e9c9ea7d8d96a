#include "tests/support/on_device.hpp"

#include <algorithm>

namespace voxfit::test {

void OnDevice::SetUp() {
  const std::string& name = GetParam();
  if (name == "checking") {
    device_ = open_checking();
  } else if (name == "cuda") {
    if (const auto gpus = kernels::survey_cuda(); gpus.count == 0) GTEST_SKIP() << gpus.why_none;
    device_ = kernels::open_cuda(0);
  } else {
    using enum kernels::InstructionSet;
    const kernels::InstructionSet set = name == "sse2" ? sse2 : name == "avx2" ? avx2 : avx512;
    if (std::ranges::count(kernels::instruction_sets(), set) == 0)
      GTEST_SKIP() << "this CPU or this build has no " << name;
    device_ = kernels::open_cpu(2, set);
  }
}

INSTANTIATE_TEST_SUITE_P(, OnDevice, testing::Values("sse2", "avx2", "avx512", "checking", "cuda"),
                         [](const auto& test) { return test.param; });

}  // namespace voxfit::test
