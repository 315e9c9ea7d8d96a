// An experiment as a scanner and a correlation program would save it.
#pragma once

#include "src/experiment/probes.hpp"

namespace voxfit {

/// The mean displacement in each window of a grid over the image, in voxels, and NaN where a window
/// holds little solid. The image must be upright and have cubes for voxels.
Table subvolume_means(const Specimen& specimen, const fem::Field& displacements, double window,
                      double spacing, Noise& noise);

/// With the columns of SPAM's that voxfit reads.
void write_spam(const Path& file, const Table& table);

/// Makes the folder, with a PNG for each slice of an image of bytes.
void write_slices(const Path& folder, const Image& image);

}  // namespace voxfit
