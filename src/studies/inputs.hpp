// The data that a case names, as they were read.
#pragma once

#include "src/base/checksum.hpp"
#include "src/case/case.hpp"

namespace voxfit {

struct Inputs {
  Image scan;
  std::optional<Image> labels;
  std::vector<Table> tables;  ///< for each load; empty without measurements
  std::optional<Image> mask = {};
  Warnings warnings = {};
  std::vector<Table> noise_tables = {};  ///< for each load; empty without `noise`
};

Inputs read_inputs(const Case& spec, const Arrays& arrays = {});

/// An input file, by the values that were read from it.
struct Source {
  Path file;
  Checksum checksum;
};

/// Where a problem came from.
struct Provenance {
  std::vector<Source> sources;
  /// Of the case's whole text after its overrides, and of all that was read.
  Checksum checksum = 0;
};

Provenance provenance_of(const Case& spec, const Inputs& inputs);

}  // namespace voxfit
