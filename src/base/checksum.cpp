#include "src/base/checksum.hpp"

#include <libdeflate.h>
#include <zlib.h>

namespace voxfit {

Checksum extend_checksum(Checksum start, std::span<const std::byte> bytes) {
  return bytes.empty() ? start : libdeflate_crc32(start, bytes.data(), bytes.size());
}

Digest joined(std::span<const Digest> pieces) {
  Digest whole;
  for (const auto& [sum, bytes] : pieces)
    whole = {crc32_combine(whole.sum, sum, static_cast<z_off_t>(bytes)), whole.bytes + bytes};
  return whole;
}

}  // namespace voxfit
