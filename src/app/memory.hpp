// What a run needs at the least, and what to do where that is too much.
#pragma once

#include "src/problem/problem.hpp"

namespace voxfit {

enum class Work { solve, fit, sweep };

inline const char* name_of(Work work) {
  return std::array{"solve", "fit", "sweep"}[static_cast<Index>(work)];
}

/// What a case is for, by its ranges and measurements.
Work usual_work(const Model& model);

/// An estimate of the peak in bytes, with the smallest batches and a basis of the usual size.
std::size_t memory_needed(const Model& model, Work work);

/// The most that this process has held so far, in bytes.
std::size_t peak_memory();

/// Rounded up.
inline std::size_t mebibytes(std::size_t bytes) { return (bytes + (1U << 20) - 1) >> 20; }

/// Throws InputError with the size needed, and the least `coarsen` that would fit. `limit_name` is
/// as in "this machine has".
[[noreturn]] void refuse_size(const Model& model, Work work, std::size_t limit,
                              const std::string& limit_name, const Arrays& arrays);

}  // namespace voxfit
