#include "src/base/checksum.hpp"

#include <isa-l/crc.h>
#include <zlib.h>

namespace voxfit {

Checksum extend_checksum(Checksum start, std::span<const std::byte> bytes) {
  return crc32_gzip_refl(start, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

Digest joined(std::span<const Digest> pieces) {
  Digest whole;
  for (const auto& [sum, bytes] : pieces)
    whole = {crc32_combine(whole.sum, sum, static_cast<z_off_t>(bytes)), whole.bytes + bytes};
  return whole;
}

}  // namespace voxfit
