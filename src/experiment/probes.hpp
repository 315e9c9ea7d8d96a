// Displacements at chosen points: a virtual experiment.
#pragma once

#include <boost/random/mersenne_twister.hpp>

#include "src/specimen/regions.hpp"
#include "src/specimen/specimen.hpp"

namespace voxfit {

/// Points in physical space.
using Probes = std::vector<Eigen::Vector3d>;

Probes read_probes(const Path& file, const Arrays& arrays);

/// The points in the solid of a grid that is centred on it and has this spacing in mm.
Probes grid_probes(const Specimen& specimen, double spacing);

/// Independent normal noise.
class Noise {
 public:
  Noise(double sigma, std::uint64_t seed) : sigma_(sigma), engine_(seed) {}
  double draw();

 private:
  double sigma_;
  boost::random::mt19937_64 engine_;
};

/// Columns x, y, z, ux, uy and uz, with NaN for the displacement of a point outside the solid.
Table probe(const Specimen& specimen, const fem::Field& displacements, const Probes& probes,
            Noise& noise);

}  // namespace voxfit
