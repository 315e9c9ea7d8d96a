// How a scanner sees two phases, and the way back:
//
//   grey = void + (solid - void) K u + noise,
//
// where u is 1 in the solid and 0 in the void, and K is a Gaussian blur and then each voxel's mean.
#pragma once

#include "src/surface/volume.hpp"

namespace voxfit::surface {

struct ScanModel {
  double void_grey = 0;
  double solid_grey = 1;
  double blur = 0;  ///< the Gaussian's sigma, in mm
  /// Smoothed greys that lie this share of the contrast below the void's are of a third phase.
  double darkest = 1;

  double contrast() const { return solid_grey - void_grey; }
  /// Along each axis, in voxels.
  Point blur_in(const Point& spacing) const {
    return {blur / spacing[0], blur / spacing[1], blur / spacing[2]};
  }
  /// 0 for the void's grey and 1 for the solid's.
  Volume levels_of(const Volume& greys) const;
};

/// A box of a scan.
struct Piece {
  /// Those of a third phase are moved between the void's and the solid's.
  Volume greys;
  /// 1 for the voxels that tell where the surface is: those of the core that lie near it, and not
  /// near a third phase. Leaving out the rest keeps a drift of the greys from adding up.
  Volume counted;
  /// The voxels of the core that the surface crosses, and those of them that count.
  Index edges = 0;
  Index counted_edges = 0;
  Index third_phase = 0;  ///< the voxels of the core that are neither solid nor void
};

/// `core` is counted from the first voxel of `box`, and "near" means within `band` voxels.
Piece read_piece(const GreySource& source, const Box& box, const Box& core, const ScanModel& model,
                 const Size& band);

/// The share of solid in each voxel. It is left unclipped in the last step, so that it can be
/// interpolated and has no ties.
Volume deblurred(const Volume& levels, const Point& blur);

/// A threshold on deblurred levels stays this far from 0 and 1, where it would only pick noise.
inline constexpr double least_level = 0.25;

/// K u, for the solid whose surface is found between the voxels and keeps the `counted` volume.
Volume rescanned(const Volume& levels, const Volume& counted, const Point& blur);

}  // namespace voxfit::surface
