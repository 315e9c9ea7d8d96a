// Shapes that a case adds to a scan, or keeps of it. Lengths are mm, and centres in physical space.
#pragma once

#include <optional>
#include <vector>

#include "fem/mesh/boundary.hpp"
#include "src/base/types.hpp"

namespace voxfit {

/// A round region of interest, as long as the image.
struct Cylinder {
  Index axis = 2;
  double diameter = 0;
  std::optional<Point> centre = {};  ///< by default the middle of the cropped image
};

/// An end cap or an embedding cup: a disc or a block, wherever the scan has no solid.
struct FixtureShape {
  std::vector<fem::Side> faces = {};
  double thickness = 0;  ///< beyond the specimen's outermost plane
  double embedding = 0;  ///< from that plane inwards
  bool round = false;
  /// The diameter or the edge. By default the fixture just covers the specimen.
  std::optional<double> width = {};
  std::optional<Point> centre = {};  ///< by default the middle of the specimen's box
};

}  // namespace voxfit
