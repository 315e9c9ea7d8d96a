// The data that a case names: its tables as they were read, and its images opened.
#pragma once

#include "src/base/checksum.hpp"
#include "src/case/case.hpp"
#include "src/specimen/scan.hpp"

namespace voxfit {

struct Inputs {
  ImageSource scan;
  std::optional<ImageSource> labels;
  std::vector<Table> tables;  ///< for each load; empty without measurements
  std::optional<ImageSource> mask = {};
  Warnings warnings = {};
  std::vector<Table> noise_tables = {};       ///< for each load; empty without `noise`
  std::map<Index, UprightImage> loaded = {};  ///< by the number of each load that has a scan
  std::optional<UprightImage> repeat = {};
};

/// Keeps references to the arrays.
Inputs read_inputs(const Case& spec, const Arrays& arrays = {});

/// An input file, by the values that were read from it: an image's are those of its crop, upright.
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

Provenance provenance_of(const Case& spec, const Inputs& inputs, const Scan& scan,
                         const Slab& slab);

}  // namespace voxfit
