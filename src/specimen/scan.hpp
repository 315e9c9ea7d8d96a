// A scan with its labels and its mask, and the slab of them that falls to one rank.
#pragma once

#include "src/base/progress.hpp"
#include "src/specimen/upright_image.hpp"

namespace voxfit {

struct RecoveredSolid;

/// All are seen alike. Without a file of labels, the scan is its own.
struct Scan {
  UprightImage greys;
  UprightImage labels;
  std::optional<UprightImage> mask = {};
  /// Where a material is the brighter of two phases.
  std::shared_ptr<const RecoveredSolid> recovered = {};
};

/// Throws InputError unless the labels and the mask are on the scan's grid.
Scan upright_scan(const ImageSource& scan, const std::optional<ImageSource>& labels,
                  const ImageSpec& spec, const std::optional<ImageSource>& mask = {});

/// Who reads a scan, and how.
struct Reading {
  fem::Communicator comm = {};
  Progress progress = no_progress;
  /// Where a sample of the scan promises more, TooManyElements is thrown before the rest is read.
  double most_elements = HUGE_VAL;
};

/// The layers of elements that a rank reads. The ranks' slabs follow each other along z, and some
/// may be empty. A function that takes one is called by all ranks together.
struct Slab : Reading {
  Slab(Reading reading, const UprightImage& as_read, const ImageSpec& spec);

  /// Its voxels, which may be split. No two ranks have the same.
  VoxelBox slices_of(const UprightImage& image) const;

  Index first = 0;
  Index end = 0;
  double thickness;  ///< of a layer, in mm
};

struct ValueRange : Range {
  bool has_nan = false;
};

/// Of all slabs.
ValueRange value_range(const UprightImage& image, const Slab& slab);

}  // namespace voxfit
