#include "kernels/launch/launch.hpp"

#include <numeric>

#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

using kernels::Buffer;
using kernels::Index;

TEST_P(OnDevice, SumsAreRightAtAwkwardSizes) {
  for (const Index count : {0, 16, 112, 128, 144, 8192, 8208, 300'016}) {
    std::vector<double> values(count);
    std::iota(values.begin(), values.end(), 1);
    const Buffer<double> buffer(device(), values);
    Buffer<double> sum(device(), 1);
    const Index squares = count * (count + 1) * (2 * count + 1) / 6;
    EXPECT_NEAR(total(device(), count, kernels::Dot<double>{buffer.data(), buffer.data()}, sum),
                static_cast<double>(squares), 1e-14 * static_cast<double>(squares));
  }
}

TEST_P(OnDevice, ForEachReachesEveryIndexAndNoOther) {
  for (const Index count : {1, 127, 128, 129, 5000}) {
    std::vector<kernels::Id> entries(count + 1);
    std::iota(entries.begin(), entries.end(), 0);
    const Buffer<kernels::Id> ids(device(), entries);
    Buffer<float> target(device(), std::vector<float>(count + 1, 7));
    for_each(device(), count, kernels::SetEntries<float>{ids.data(), nullptr, target.data()});
    std::vector<float> expected(count, 0);
    expected.push_back(7);
    EXPECT_EQ(target.download(), expected);
  }
}

TEST(Launch, RefusesAPartialPack) {
  const auto cpu = kernels::open_cpu();
  Buffer<float> values(*cpu, 20);
  EXPECT_THROW(for_each(*cpu, 20, kernels::InvertDiagonal{values.data()}), std::logic_error);
}

TEST(CheckingBackEnd, FreshMemoryIsNaN) {
  const auto device = open_checking();
  EXPECT_TRUE(std::isnan(Buffer<float>(*device, 3).download()[2]));
}

TEST(CheckingBackEnd, FreedMemoryServesABufferOfAnotherSize) {
  const auto device = open_checking({.memory = 10'000});
  for (const std::size_t floats : {1000U, 2000U, 1500U})
    EXPECT_EQ(Buffer<float>(*device, floats).size(), floats);
  EXPECT_EQ(device->memory(), 10'000);
  EXPECT_THROW(Buffer<float>(*device, 2500), kernels::DeviceError);
}

TEST(CheckingBackEndDeathTest, TheHostCannotTouchDeviceMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto device = open_checking();
  Buffer<float> values(*device, 16);
  EXPECT_DEATH(*static_cast<volatile float*>(values.data()) = 1, "");
}

TEST(Draws, MatchPhiloxsPublishedVector) {
  // Philox4x32-10 of a zero counter and key, from Random123's known answers.
  const auto uniform = kernels::Draws{0, 0}.uniform(kernels::Draws::start, 0, 0);
  EXPECT_EQ(uniform[0], (0x6627e8d5 + 0.5) / 4294967296.0);
  EXPECT_EQ(uniform[3], (0x9b00dbd8 + 0.5) / 4294967296.0);
}

}  // namespace
}  // namespace voxfit::test
