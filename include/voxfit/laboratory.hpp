// The instruments of a virtual experiment. Each member is a flag of `voxfit simulate`.
#pragma once

#include "voxfit/data.hpp"

namespace voxfit {

/// "Voxel" is always the scan's. Each noise is a standard deviation. What is drawn follows from
/// Options::seed.
struct Laboratory {
  using Vector = Image::Vector;

  // The scanner.
  std::optional<double> voxel = {};   ///< in mm; twice the specimen's where left out
  std::optional<Vector> offset = {};  ///< of the grid, from 0 to 1 voxel; drawn where left out
  int margin = 6;                     ///< voxels of air on each side
  std::optional<double> blur = {};    ///< a Gaussian's sigma in mm; 0.7 voxel where left out
  double void_grey = 9000;
  double solid_grey = 31000;
  std::map<std::string, double> greys = {};  ///< by material, in place of `solid_grey`
  double grey_noise = 0.05;                  ///< relative to `solid_grey` - `void_grey`
  double grey_noise_length = 0;  ///< the sigma in mm of a Gaussian that correlates the noise

  // The solid's grey varies smoothly, and its modulus does not.
  double mineralisation = 0;  ///< a standard deviation, relative to the contrast with the void
  /// The sigma in mm of the Gaussian that smooths it; 5 voxels where left out.
  std::optional<double> mineralisation_length = {};

  // The rigid motion from the unloaded scan to a later one. Where left out, each scan draws its
  // own.
  std::optional<Vector> shift = {};  ///< in mm
  std::optional<Vector> turn = {};   ///< a rotation vector in degrees, about the specimen's centre

  // The tables of displacements, and the load cell.
  std::size_t points = 3000;               ///< at random in the solid, unless Options has probes
  std::optional<double> point_noise = {};  ///< in mm; 0.02 voxel where left out
  double force_noise = 0.005;              ///< relative
};

}  // namespace voxfit
