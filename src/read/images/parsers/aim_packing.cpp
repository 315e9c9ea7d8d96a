#include "src/read/images/parsers/aim_packing.hpp"

#include "src/base/errors.hpp"
#include "src/read/images/flat_array.hpp"

namespace voxfit::images {
namespace {

/// Keeps the runs in memory, where they take about a byte for each voxel of the surface.
class RunBytes : public Bytes {
 public:
  RunBytes(const Path& path, std::string packed, bool binary)
      : Bytes(path), packed_(std::move(packed)), binary_(binary) {
    Cursor cursor{binary ? 2U : 0U};
    for (std::size_t run = 0; has_run(cursor); ++run, advance(cursor)) {
      if (run % runs_a_mark == 0) marks_.push_back(cursor);
    }
    length_ = cursor.voxel;
  }

  std::size_t read(std::size_t offset, std::span<char> into) override {
    if (offset >= length_) return 0;
    const std::size_t end = std::min(offset + into.size(), length_);
    Cursor cursor = *(std::ranges::upper_bound(marks_, offset, {}, &Cursor::voxel) - 1);
    for (std::size_t next = offset; next < end;) {
      const char value = packed_[binary_ ? cursor.phase : cursor.byte];
      advance(cursor);
      for (; next < std::min(cursor.voxel, end); ++next) into[next - offset] = value;
    }
    return end - offset;
  }

  std::optional<std::size_t> known_length() const override { return length_; }

 private:
  static constexpr std::size_t runs_a_mark = 1024;

  /// The start of a run.
  struct Cursor {
    std::size_t byte = 0;
    std::size_t voxel = 0;
    std::size_t phase = 0;  ///< which of a binary image's values it has
  };

  bool has_run(const Cursor& cursor) const {
    return cursor.byte + (binary_ ? 0 : 1) < packed_.size();
  }

  void advance(Cursor& cursor) const {
    cursor.byte += binary_ ? 1 : 2;
    const auto count = static_cast<std::uint8_t>(packed_[cursor.byte - 1]);
    // In a binary image, 255 stands for 254 voxels of a value that goes on.
    const bool goes_on = binary_ && count == 255;
    cursor.voxel += goes_on ? 254 : count;
    if (!goes_on) cursor.phase = 1 - cursor.phase;
  }

  std::string packed_;
  bool binary_;
  std::vector<Cursor> marks_;
  std::size_t length_ = 0;
};

}  // namespace

SharedBytes aim_runs(Bytes& data, std::size_t offset, std::size_t length, bool wide, bool binary) {
  const std::size_t counter = wide ? 8 : 4;
  if (length < counter || length > data.length(0) || offset + length > data.length(0))
    throw InputError("{}: the file is cut off", data.file().string());
  return std::make_shared<RunBytes>(data.file(), data.text(offset + counter, length - counter),
                                    binary);
}

ImageSource open_bit_cubes(const ImageHeader& header, const SharedBytes& data, std::size_t offset) {
  ImageHeader halved;
  for (std::size_t axis = 0; axis < 3; ++axis) halved.size[axis] = (header.size[axis] + 1) / 2;
  const ImageSource cubes = open_flat(halved, data, {.offset = offset, .ends_file = false});
  const auto value = BinaryHeader(*data, offset + cubes.box().count(), 1).at<std::int8_t>(0);
  return {header, [=](const VoxelBox& box) {
            VoxelBox held;
            for (std::size_t axis = 0; axis < 3; ++axis) {
              held.first[axis] = box.first[axis] / 2;
              held.size[axis] = (box.end(axis) + 1) / 2 - held.first[axis];
            }
            const auto bits = std::get<std::vector<std::uint8_t>>(cubes.read(held));
            std::vector<std::int8_t> voxels(box.count());
            for (long z = box.first[2]; z < box.end(2); ++z) {
              for (long y = box.first[1]; y < box.end(1); ++y) {
                for (long x = box.first[0]; x < box.end(0); ++x) {
                  const long bit = z % 2 * 4 + y % 2 * 2 + x % 2;
                  if ((bits[held.place_of(x / 2, y / 2, z / 2)] >> bit & 1) != 0)
                    voxels[box.place_of(x, y, z)] = value;
                }
              }
            }
            return voxels;
          }};
}

}  // namespace voxfit::images
