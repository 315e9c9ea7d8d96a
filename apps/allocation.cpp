// The program puts its large vectors in huge pages too. A library must leave that to its host.
#include <malloc.h>

#include <cstddef>

#include "kernels/runtime/huge_pages.hpp"

namespace {

/// malloc keeps freed blocks below a few huge pages, whose small pages are slow to get anew. Larger
/// ones go back at once, since their gaps would add a quarter to the peak.
[[gnu::constructor]] void keep_small_blocks() {
  mallopt(M_MMAP_THRESHOLD, 3 * voxfit::kernels::huge_page);
  mallopt(M_TRIM_THRESHOLD, 8 * voxfit::kernels::huge_page);
}

}  // namespace

void* operator new(std::size_t bytes) {
  return voxfit::kernels::allocate_on_host(bytes, alignof(std::max_align_t));
}
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return voxfit::kernels::allocate_on_host(bytes, static_cast<std::size_t>(alignment));
}

void operator delete(void* data) noexcept { std::free(data); }
void operator delete(void* data, std::size_t /*bytes*/) noexcept { std::free(data); }
void operator delete(void* data, std::align_val_t /*alignment*/) noexcept { std::free(data); }
void operator delete(void* data, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  std::free(data);
}
