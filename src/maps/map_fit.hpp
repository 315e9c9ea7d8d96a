// Fits a modulus to each cell of the maps, from the fit of the uniform model.
//
// It minimises chi2 plus the total variation, by Gauss-Newton. The other parameters and the modes
// of the boundaries are fitted along with the cells. A round's weight is the one that would just
// keep its residuals from showing in the map if they were noise, so it falls as the map explains
// them.
#pragma once

#include "src/base/warnings.hpp"
#include "src/maps/map_setting.hpp"

namespace voxfit {

struct MapFit : Solution {
  Genes genes;
  /// Its phases follow the map.
  std::shared_ptr<Specimen> specimen;
  MapEstimate estimate;             ///< without the common errors
  Linearisations linearisations;    ///< at a fixed shape of the map
  Eigen::MatrixXd gene_covariance;  ///< where that shape is free too
};

/// `uniform` is the solution at `optimum`. Fails the verdict where the map did not settle.
MapFit fit_map(const ReducedProblem& reduced, const Genes& optimum, const Solution& uniform,
               Verdict& verdict);

}  // namespace voxfit
