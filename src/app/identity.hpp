// The checksum that tells whether a checkpoint is that of this run.
#pragma once

#include "src/studies/analysis.hpp"
#include "src/studies/design.hpp"
#include "voxfit/options.hpp"

namespace voxfit {

struct Identity {
  /// Of the whole case, all data that it names, and the options that decide the answer.
  Checksum checksum;
  /// What release 1 stored for the same run.
  Checksum of_release_1;
};

/// All ranks of the mesh call it. `design` is that of a sweep, and null for a fit.
Identity identity_of(const Analysis& analysis, const Options& options,
                     const Design* design = nullptr);

}  // namespace voxfit
