// Which devices are taken, and which are passed over.

#include "src/app/devices.hpp"

#include "src/app/self_check.hpp"
#include "src/app/workload.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/on_device.hpp"
#include "tests/support/program.hpp"

namespace voxfit::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

TEST_P(OnDevice, PassesTheSelfCheck) { EXPECT_NO_THROW(self_check(device())); }

TEST(Devices, EveryGpuThatIsSoundAndLargeEnoughIsTaken) {
  const auto four_gpus = [] {
    return Gpus{{4, ""}, [](int index) {
                  return open_checking({.broken_kernel = index == 0 ? "BatchAdvance" : "",
                                        .memory = std::size_t{index == 2 ? 1U : 64U} << 24});
                }};
  };
  Warnings warnings;
  EXPECT_EQ(open_devices("cuda", 1, 1 << 25, 9, warnings, four_gpus).size(), 2);
  EXPECT_THAT(texts_of(warnings), testing::ElementsAre(testing::HasSubstr("self-check"),
                                                       testing::HasSubstr("16 MiB free")));
  EXPECT_THROW(open_devices("cuda:2", 1, 1 << 25, 9, warnings, four_gpus), GpuTooSmall);
}

std::function<Gpus()> one_gpu(const CheckingOptions& options) {
  return [=] { return Gpus{{1, ""}, [=](int) { return open_checking(options); }}; };
}

TEST(Devices, AutoTakesAGpuThatPassesItsSelfCheck) {
  Warnings warnings;
  EXPECT_EQ(open_device("auto", 1, 0, warnings, one_gpu({}))->name(), "checking");
  EXPECT_THAT(texts_of(warnings), testing::IsEmpty());
  EXPECT_THAT([&] { open_device("cuda:1", 1, 0, warnings, one_gpu({})); }, refused("no such GPU"));
  EXPECT_EQ(open_device("auto", 1, std::size_t{1} << 40, warnings, one_gpu({}))->name(), "cpu");
}

TEST(Devices, AFaultyGpuIsPassedOverByAutoAndAnErrorForCuda) {
  for (const char* kernel : {"Restrict",      "CoarseProduct",    "ProjectStiffness",
                             "ReducedMisfit", "Mutate",           "RelaxTiles",
                             "Breed",         "PeelFront",        "Accept",
                             "BatchTransfer", "ReducedReactions", "PanelKernel",
                             "FitModes",      "ChainBody",        "KrylovSecondStep",
                             "CopyCells",     "CoarsenSprings",   "Interpolate",
                             "MutualEnergy",  "AverageCopies",    "TakeEntries",
                             "Abreast",       "CentreStresses",   "SpreadFactors"}) {
    Warnings warnings;
    const auto faulty = one_gpu({.broken_kernel = kernel});
    EXPECT_EQ(open_device("auto", 1, 0, warnings, faulty)->name(), "cpu") << kernel;
    EXPECT_THAT(texts_of(warnings), Contains(HasSubstr("failed its self-check")));
  }
  Warnings warnings;
  EXPECT_THROW(open_device("cuda", 1, 0, warnings, one_gpu({.broken_kernel = "Mutate"})),
               kernels::DeviceError);
}

TEST(Devices, ADriverThatIsTooOldIsNamed) {
  Warnings warnings;
  const auto old = [] { return Gpus{{0, "driver 470.1 is too old", true}, {}}; };
  EXPECT_EQ(open_device("auto", 1, 0, warnings, old)->name(), "cpu");
  EXPECT_THAT(texts_of(warnings), testing::ElementsAre(HasSubstr("470.1")));
}

TEST(Devices, APassIsRememberedForOneCardAndAFailureForgetsIt) {
  const Scratch folder;
  setenv("XDG_CACHE_HOME", (folder / "cache").c_str(), 1);
  const auto launches_on = [](const std::string& card) {
    std::size_t launches = 0;
    self_check_once(*open_checking({.launches = &launches, .identity = card}));
    return launches;
  };
  EXPECT_GT(launches_on("first"), 0);
  EXPECT_EQ(launches_on("first"), 0);
  EXPECT_GT(launches_on("second"), 0);
  EXPECT_THROW(self_check_anew(*open_checking({.broken_kernel = "Mutate", .identity = "first"})),
               kernels::DeviceError);
  EXPECT_GT(launches_on("first"), 0);
  unsetenv("XDG_CACHE_HOME");
}

TEST(Devices, AutoLeavesOnlySmallJobsToTheCpu) {
  const auto choice = [](const std::string& device, const std::vector<std::string>& overrides) {
    return device_for(device, solving_seconds(block_analysis(overrides), Command::fit));
  };
  const kernels::HostThreads one(1);
  EXPECT_EQ(choice("auto", {}), "cpu");
  EXPECT_EQ(choice("cuda", {}), "cuda");
  EXPECT_EQ(choice("auto", {"search.evaluation='full'"}), "auto");
  EXPECT_EQ(choice("auto", {"search.population=100000"}), "auto");
}

}  // namespace
}  // namespace voxfit::test
