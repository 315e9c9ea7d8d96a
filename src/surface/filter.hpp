// Separable linear filters: smoothing, a scanner's blur, and changes of the voxel size. Beyond its
// sides, a volume is taken to be its mirror image.
#pragma once

#include "kernels/launch/tuned_rows.hpp"
#include "src/surface/volume.hpp"

namespace voxfit::surface {

using kernels::Taps;

/// For each axis, the taps of each output.
using Filter = Triple<std::vector<Taps>>;

Volume filtered(const Volume& volume, const Filter& filter);

/// A sampled Gaussian from -4 to 4 sigma, whose sum is 1.
std::vector<double> gaussian_weights(double sigma);

/// A Gaussian with this sigma along each axis, in voxels.
Filter smoothing(const Size& size, const Point& sigma);
inline Filter smoothing(const Size& size, double sigma) {
  return smoothing(size, Point{sigma, sigma, sigma});
}

/// What a scanner makes of cells that are `split` times finer than its `size` voxels: a Gaussian
/// blur of `sigma` voxels, and then each voxel's mean.
Filter scanning(const Size& size, const Point& sigma, Index split);

enum class Interpolation { nearest, cubic };

/// Splits the voxels of `part` by `refine`, and takes the means over `coarsen` of the pieces.
Filter resampling(const Size& size, const Box& part, Index refine, Index coarsen,
                  Interpolation interpolation);

/// 1 within `radius` voxels along each axis of a value above 0, and 0 elsewhere.
Volume dilated(const Volume& marks, const Size& radius);

}  // namespace voxfit::surface
