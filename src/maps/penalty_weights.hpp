// How strong a map's penalty must be, so that noise alone leaves the map flat.
//
// Noise pulls at each cell, with a gradient of half the misfit. The penalty holds a flat map where
// a flux between the cells balances those pulls, and is nowhere above half a contact's tie.
#pragma once

#include "src/specimen/map_cells.hpp"

namespace voxfit {

// `gradients` has a column for each draw of the noise.

/// For each region, the root mean square of the flux per area.
Eigen::VectorXd typical_pulls(const MapCells& cells, const Eigen::MatrixXd& gradients);

/// For each contact its area, enlarged where noise pulls harder than is typical, as it does in a
/// strut that carries much of the load, or where the mesh errs at the rim of a support.
Eigen::VectorXd holding_areas(const MapCells& cells, const Eigen::MatrixXd& gradients);

/// For each region, the least tie per area that holds a draw, averaged over the draws.
Eigen::VectorXd holding_weights(const MapCells& cells, const Eigen::VectorXd& areas,
                                const Eigen::MatrixXd& gradients);

/// For each contact, a factor for its tie that is below 1 at the outlines of large features. A
/// penalty that holds all noise would take most of a faint lesion's contrast.
Eigen::VectorXd outline_reliefs(const MapCells& cells, const Eigen::VectorXd& deviations);

}  // namespace voxfit
