// Large arrays on the host lie in huge pages, which saves most of their page faults and TLB misses.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <new>

namespace voxfit::kernels {

inline constexpr std::size_t huge_page = std::size_t{2} << 20;

/// For std::free. `alignment` is that of a small array.
inline void* allocate_on_host(std::size_t bytes, std::size_t alignment) {
  // A whole page comes cheaper than half of one in small pages.
  if (bytes >= huge_page && bytes % huge_page > huge_page / 2)
    bytes += huge_page - bytes % huge_page;
  void* data = nullptr;
  if (posix_memalign(&data, bytes >= huge_page ? huge_page : std::max(alignment, sizeof data),
                     bytes) != 0)
    throw std::bad_alloc();
  if (bytes >= huge_page) madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

}  // namespace voxfit::kernels
