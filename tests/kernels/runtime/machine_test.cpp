#include "kernels/runtime/machine.hpp"

#include "tests/support/cases.hpp"

namespace voxfit::test {
namespace {

kernels::GroupLimits limits_with(const std::map<std::string, std::string>& files) {
  const Scratch root;
  for (const auto& [name, text] : files) {
    create_directories((root / name).parent_path());
    root.write(name, text);
  }
  return kernels::group_limits(root / "");
}

TEST(Machine, TheLeastOfAGroupAndThoseAboveItHolds) {
  const auto [bytes, cores] = limits_with({{"proc/self/cgroup", "0::/job/step\n"},
                                           {"sys/fs/cgroup/job/memory.max", "4000\n"},
                                           {"sys/fs/cgroup/job/cpu.max", "max 100000\n"},
                                           {"sys/fs/cgroup/job/step/memory.max", "max\n"},
                                           {"sys/fs/cgroup/job/step/cpu.max", "250000 100000\n"}});
  EXPECT_EQ(bytes, 4000);
  EXPECT_EQ(cores, 2.5);
}

TEST(Machine, AContainerOfTheFirstVersionSeesItsGroupAsTheRoot) {
  const auto [bytes, cores] =
      limits_with({{"proc/self/cgroup", "5:memory:/docker/1f\n3:cpu,cpuacct:/docker/1f\n"},
                   {"sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "150000\n"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n"}});
  EXPECT_EQ(bytes, 7000);
  EXPECT_EQ(cores, 3);
}

TEST(Machine, WithoutGroupsThereIsNoLimit) {
  EXPECT_EQ(limits_with({}).bytes, HUGE_VAL);
  EXPECT_EQ(limits_with({}).cores, HUGE_VAL);
}

}  // namespace
}  // namespace voxfit::test
