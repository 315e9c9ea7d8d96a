// A scan's noise: measured where only one phase is seen, and drawn anew.
#pragma once

#include "src/surface/volume.hpp"

namespace voxfit::surface {

struct Noise {
  double sigma = 0;
  /// Along each axis, the sigma in voxels of the Gaussian that would correlate white noise alike.
  Point grain = {};
};

/// From the differences between the residuals of near voxels, which a drift of the greys leaves
/// alone. `model` is the blurred solid, from 0 to 1.
Noise measure_noise(const Volume& residuals, const Volume& model, const Volume& counted);

/// Normal numbers with a sigma of 1, the same on every machine.
Volume white_noise(const Size& size, unsigned seed);

Volume coloured(const Volume& white, const Noise& noise);

}  // namespace voxfit::surface
