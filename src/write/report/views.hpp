// Shaded views of the whole specimen, with its boundaries and its measured points.
//
// Positions are in the mesh's frame.
#pragma once

#include "src/problem/problem.hpp"

namespace voxfit {

/// Later loads have their numbers in the page, and no pictures.
inline constexpr Index most_pictured_loads = 12;

struct View {
  Eigen::Vector3d right, up;
  Eigen::Vector2d low;  ///< the lower left corner, along those two
  double pixel;         ///< in mm
  Index width, height;
  /// From the bottom up. 0 is the background; otherwise 8 times a brightness from 1 to 31, plus the
  /// material's number modulo 8.
  std::vector<std::uint8_t> pixels = {};
};

/// Some of a set of points.
struct Marks {
  Index count;
  Eigen::Matrix3Xd positions;
  std::vector<std::uint8_t> seen = {};  ///< in the first view; only for boundaries
};

struct LoadMarks {
  std::vector<Marks> boundaries;
  Marks used, missed;
};

struct SpecimenViews {
  std::vector<View> views;  ///< an oblique one, and then along x, y and z
  std::vector<LoadMarks> loads;
};

/// All ranks of the mesh call it, and the first gets the views. `refused` has, for each load,
/// points that the problem could not take.
SpecimenViews draw_views(const Problem& problem, const std::vector<Cloud>& refused = {});

}  // namespace voxfit
