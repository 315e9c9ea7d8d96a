#pragma once

#include <cstddef>
#include <functional>

namespace voxfit {

/// Calls work(0) to work(count - 1) on all threads, and throws the first exception afterwards.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace voxfit
