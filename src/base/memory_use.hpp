// How much memory this process has taken.
#pragma once

#include <cstddef>

namespace voxfit {

/// The most that this process has held so far, in bytes.
std::size_t peak_memory();

/// Rounded up.
inline std::size_t mebibytes(std::size_t bytes) { return (bytes + (1U << 20) - 1) >> 20; }

}  // namespace voxfit
