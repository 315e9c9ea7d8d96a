// A few boxes of a scan that are rich in surface, and a first guess at its greys. Their size is
// bounded, so a large scan costs no more than a small one.
#pragma once

#include <optional>

#include "src/surface/scan_model.hpp"

namespace voxfit::surface {

/// The greys and the blur that the user knows.
struct Known {
  std::optional<double> void_grey = {};
  std::optional<double> solid_grey = {};
  std::optional<double> blur = {};
};

struct Block {
  Box box;
  Box core;  ///< within the box, and far enough from its sides for filters not to feel them
  Piece piece;
};

struct Sample {
  ScanModel guess;
  /// The richest first. Empty where the scan has no edges that stand out from its noise.
  std::vector<Block> blocks = {};
};

/// The two phases are those that meet at most of the scan's edges.
Sample draw_sample(const GreySource& source, const Known& known, Index most_blocks);

}  // namespace voxfit::surface
