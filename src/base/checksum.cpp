#include "src/base/checksum.hpp"

#include <libdeflate.h>

namespace voxfit {

Checksum extend_checksum(Checksum start, std::span<const std::byte> bytes) {
  return bytes.empty() ? start : libdeflate_crc32(start, bytes.data(), bytes.size());
}

}  // namespace voxfit
