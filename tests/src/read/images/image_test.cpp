#include <cstring>

#include "src/read/images/promise.hpp"
#include "tests/support/cases.hpp"

namespace voxfit::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

Image noisy_image() {
  std::mt19937 random(1);
  std::vector<std::int16_t> values(Index{20} * 30 * 25);
  for (auto& value : values) value = static_cast<std::int16_t>(random());
  return {
      .size = {20, 30, 25}, .spacing = Point{0.5, 0.25, 2}, .origin = {1, -2, 3}, .voxels = values};
}

TEST(Image, EveryFormatKeepsVoxelsAndGeometry) {
  const Scratch folder;
  const Image image = noisy_image();
  for (const char* name : {"a.mha", "a.mhd", "a.nii", "a.nii.gz", "a.nrrd", "a.nhdr", "a.mrc"}) {
    write_image(folder / name, image);
    const Image read = read_image(folder / name);
    EXPECT_EQ(read.size, image.size) << name;
    EXPECT_TRUE(read.voxels == image.voxels) << name;
    EXPECT_THAT(read.spacing.value(), Pointwise(DoubleNear(1e-6), *image.spacing)) << name;
    EXPECT_THAT(read.origin, Pointwise(DoubleNear(1e-6), image.origin)) << name;
  }
}

TEST(Image, ACutOffFileIsRefusedInEveryFormat) {
  const Scratch folder;
  for (const std::string name : {"a.mha", "a.nii", "a.nii.gz", "a.nrrd", "a.mrc"}) {
    write_image(folder / name, noisy_image());
    const std::string whole = folder.read(name);
    for (const std::size_t size :
         {std::size_t{0}, std::size_t{60}, whole.size() / 2, whole.size() - 40}) {
      folder.write(name, whole.substr(0, size));
      EXPECT_THAT([&] { read_image(folder / name); }, refused(name + ": ")) << size;
    }
  }
}

std::string meta_image(const std::string& keys, const std::string& data) {
  return "ObjectType = Image\nNDims = 3\n" + keys + "\nElementDataFile = LOCAL\n" + data;
}

TEST(Image, HandWrittenHeadersAreReadOrRefused) {
  const Scratch folder;
  const auto read = [&](const std::string& text) {
    return read_image(folder.write("B.MHA", text));
  };
  const Image swapped = read(meta_image(
      "DimSize = 2 1 1\nElementType = MET_USHORT\nElementByteOrderMSB = True", "\1\2\3\4"));
  EXPECT_THAT(std::get<std::vector<std::uint16_t>>(swapped.voxels),
              testing::ElementsAre(0x102, 0x304));
  EXPECT_FALSE(swapped.spacing);
  EXPECT_THAT([&] { read(meta_image("DimSize = 2 2 2\nElementType = MET_UCHAR", "1234567")); },
              refused("cut off"));
  EXPECT_THAT(
      [&] { read(meta_image("DimSize = 60000 60000 60000\nElementType = MET_UCHAR", "1")); },
      refused("promises 216000000000000 bytes"));
  EXPECT_THAT([] { images::require_room("B", {.size = {60000, 60000, 60000}}); }, refused("GiB"));
  EXPECT_THAT(
      [&] {
        read(meta_image("DimSize = 1 1 1\nElementNumberOfChannels = 3\nElementType = MET_UCHAR",
                        "123"));
      },
      refused("3 values a voxel"));
  EXPECT_THAT([&] { read_image(folder / "none.mha"); }, refused("none.mha: cannot be read"));
  EXPECT_THAT([&] { read_image(folder.write("a.jpg", "x")); }, refused("must end in"));
}

TEST(Image, CompressedDataThatEndEarlyAreRefused) {
  const Scratch folder;
  write_image(folder / "a.mha", noisy_image());
  std::string text = folder.read("a.mha");
  text.replace(text.find("20 30 25"), 8, "20 30 26");
  EXPECT_THAT([&] { read_image(folder.write("a.mha", text)); }, refused("cut off"));
}

TEST(Image, AMissingVoxelSizeIsNeverTakenForOne) {
  const Scratch folder;
  write_image(folder / "a.mrc", noisy_image());
  const Image image =
      read_image(folder.write("a.mrc", folder.read("a.mrc").replace(40, 12, 12, '\0')));
  EXPECT_THAT(
      [&] { plain_analysis(image, "load.a.boundary.b = { face = 'z-', force = [0, 0, 0] }"); },
      refused("gives no voxel size"));
  EXPECT_FALSE(
      read_image(
          folder.write("a.nrrd",
                       "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 1 1 1\nencoding: raw\n\n1"))
          .spacing);
}

}  // namespace
}  // namespace voxfit::test
