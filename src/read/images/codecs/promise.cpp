#include "src/read/images/codecs/promise.hpp"

#include <algorithm>

#include "src/base/errors.hpp"

namespace voxfit::images {

void require_length(const Path& file, double data_bytes, const Promise& promise) {
  const double surplus = data_bytes - promise.bytes();
  // A wrong size in the header leaves at least one layer over. A line's end or padding leaves less.
  const double layer = promise.bytes() / static_cast<double>(std::ranges::max(promise.size));
  if (surplus >= 0 && surplus < std::max(layer, 8.0)) return;
  throw InputError("{}: {}: its header promises {:.0f} bytes of voxels, and it has {:.0f}",
                   file.string(),
                   surplus > 0 ? "has more data than it describes" : "the file is cut off",
                   promise.bytes(), std::max(data_bytes, 0.0));
}

void require_plausible(const Path& file, const Promise& promise) {
  // Deflate packs at most 1,032 to 1, and a picture of one bit a pixel may then grow 24 times.
  if (promise.bytes() <= 3e4 * static_cast<double>(file_size(file)) + 1e8) return;
  throw InputError(
      "{}: the file is cut off or damaged: its header promises {:.0f} bytes of voxels, and it has "
      "{} in all",
      file.string(), promise.bytes(), file_size(file));
}

}  // namespace voxfit::images
