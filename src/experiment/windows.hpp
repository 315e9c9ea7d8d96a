// The windows of a volume correlation, and what it reports of each.
//
// A correlation that strains its window reports an affine fit at the window's centre. One that only
// shifts it reports the mean over its solid, which belongs to the solid's centroid. The two differ
// wherever the solid fills a window unevenly.
#pragma once

#include "fem/mesh/sampler.hpp"
#include "src/experiment/placement.hpp"

namespace voxfit {

/// Makes the sampler for the windows around a cloud's points, and returns the numbers of those that
/// it has. It lacks those with too little solid, and those that cross a cut of the crop, which were
/// measured on solid that the mesh lacks.
std::vector<Index> sample_windows(const MeasuredSpec& spec, const Cloud& cloud,
                                  const fem::Mesh& mesh, const Frame& frame, fem::Sampler& sampler);

/// How many times noisier each affine fit is than the median one, and at least 1. The variance of a
/// fit is its leverage over its solid's volume. Empty for means.
Eigen::VectorXd noise_factors_of(const fem::Sampler& sampler);

}  // namespace voxfit
