#include "src/read/images/promise.hpp"

#include "kernels/runtime/machine.hpp"
#include "src/base/errors.hpp"

namespace voxfit::images {

void require_size(const Path& file, const ImageFacts& header) {
  constexpr std::size_t most_voxels_a_side = 65534;
  for (const std::size_t count : header.size) {
    if (count >= 1 && count <= most_voxels_a_side) continue;
    throw InputError("{}: has {} voxels along an axis, and 1 to {} are allowed", file.string(),
                     static_cast<long>(count), most_voxels_a_side);
  }
  if (header.channels < 1 || header.channels > 4)
    throw InputError("{}: has {} values a voxel", file.string(), header.channels);
}

std::size_t promised_bytes(const ImageFacts& header) {
  return VoxelBox{{}, header.size}.count() * header.channels * bytes_of(header.type);
}

void require_plausible(const Path& file, double promised) {
  // Deflate packs at most 1,032 to 1, and a picture of one bit a pixel may then grow 24 times.
  if (promised <= 3e4 * static_cast<double>(file_size(file)) + 1e8) return;
  throw InputError(
      "{}: the file is cut off or damaged: its header promises {:.0f} bytes of voxels, and it has "
      "{} in all",
      file.string(), promised, file_size(file));
}

void require_room(const Path& file, const ImageFacts& header) {
  if (promised_bytes(header) <= kernels::usable_memory()) return;
  throw InputError("{}: its header promises {} GiB of voxels, more than this machine's memory",
                   file.string(), promised_bytes(header) >> 30);
}

}  // namespace voxfit::images
