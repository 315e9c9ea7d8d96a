// Refuses a model that cannot fit as early as that is certain, and says what would.
#pragma once

#include "kernels/runtime/machine.hpp"
#include "src/app/memory.hpp"

namespace voxfit {

struct MemoryLimit {
  std::size_t bytes;  ///< for one rank
  std::string name;   ///< as in "this machine has"
  bool of_gpu = false;
};

inline MemoryLimit allowed_by(const Options& options) {
  return {options.memory.value(), "--memory allows"};
}

/// For a command that solves nothing. A mesh alone needs a sixth of what a solve does.
inline MemoryLimit limit_of_mesh(const Options& options) {
  return options.memory ? allowed_by(options)
                        : MemoryLimit{6 * kernels::usable_memory(), "this machine can mesh one of"};
}

/// Each refusal is an InputError.
class Admission {
 public:
  /// Keeps references to the case and the arrays. `ranks` may split the model.
  Admission(const Case& spec, Command command, const Arrays& arrays, Index ranks = 1)
      : spec_(&spec), command_(command), arrays_(&arrays), ranks_(ranks) {}

  /// Refuses by a sample of the scan, and then by the count of its elements.
  Segmented segment(const Inputs& inputs, Reading reading, const MemoryLimit& limit) const;

  /// Refuses by all that the command will need.
  void require(const Analysis& analysis, const MemoryLimit& limit) const;

 private:
  std::size_t bytes_for(const Analysis& analysis, const MemoryLimit& limit) const {
    return limit.of_gpu ? gpu_memory_needed(analysis, command_) : memory_needed(analysis, command_);
  }
  /// `needed` is for one rank, and `porous` what a like model might need with thinner struts.
  [[noreturn]] void refuse(const char* about, double needed, double porous,
                           const MemoryLimit& limit) const;
  std::optional<Index> coarsen_that_fits(const Inputs& inputs, const MemoryLimit& limit) const;

  const Case* spec_;
  Command command_;
  const Arrays* arrays_;
  Index ranks_;
};

}  // namespace voxfit
