// The solid of a whole scan: deblurred, brought to the elements' size, and cut at the level that
// keeps its volume. Blur keeps the sum of the greys, so that sum gives the volume.
#pragma once

#include <array>
#include <cstdint>

#include "fem/ranks/communicator.hpp"
#include "src/surface/scan_model.hpp"
#include "voxfit/options.hpp"

namespace voxfit::surface {

/// From the scan's voxels to elements. They are smoothed, then split, and then merged.
struct Regridding {
  double smooth = 0;  ///< a Gaussian's sigma, in voxels
  Index refine = 1;
  Index coarsen = 1;
};

/// The deblurred share of solid in each element.
struct LevelImage {
  static constexpr int full = 255;

  Box box{};                              ///< of the elements that it has
  std::vector<std::uint8_t> levels = {};  ///< from 0 to `full`; x runs fastest
  int threshold = (full + 1) / 2;         ///< the least level of the solid

  bool is_solid(Index x, Index y, Index z) const {
    return levels[((z - box.first[2]) * box.size[1] + y) * box.size[0] + x] >= threshold;
  }
};

/// The least share of solid that has this level.
inline double share_at(int level) { return level / (LevelImage::full + 1.0); }

/// Volumes are in the scan's voxels, and of the voxels near the surface alone.
struct Recovery {
  LevelImage image;
  std::array<double, LevelImage::full + 1> volume_by_level = {};
  double volume = 0;        ///< of all those voxels
  double solid_volume = 0;  ///< by the sum of their greys
  Index third_phase = 0;    ///< the voxels that are neither solid nor void

  Index edges = 0;  ///< as in Piece
  Index counted_edges = 0;

  /// From 0 to 1: how far the counted surface can stand for the whole.
  double coverage() const;
  /// Of the elements at or above a level.
  double volume_from(int level) const;
};

/// The layers of elements that one rank needs. Those of all ranks follow each other.
struct Layers {
  Index first = 0;
  Index end = SIZE_MAX;
  fem::Communicator comm = {};
  Progress progress = [](const std::string&) {};
};

/// The image has at least those layers, and the volumes are the whole scan's.
Recovery recover_solid(const GreySource& source, const ScanModel& model, const Regridding& grid,
                       const Layers& layers = {});

/// Calls take(box, greys) on all threads, for boxes that cover `slices` of the crop after `smooth`
/// and `refine`. They may reach beyond those.
void regrid_greys(const GreySource& source, const Regridding& grid, const Box& slices,
                  const std::function<void(const Box&, const Volume&)>& take);

}  // namespace voxfit::surface
