// Looks for other basins of the misfit.
//
// A surrogate is exact where it was solved and poor far away, so a search on it can miss an optimum
// that it describes badly.
#pragma once

#include "src/optimise/surrogate.hpp"

namespace voxfit {

/// Where the polish ends from starts all over the ranges, each place once.
std::vector<Genes> local_minima(const Surrogate& surrogate, Index starts = 16);

/// Takes the best points of a few regions far from all that were `solved`, and solves at each that
/// could beat the incumbent, given the surrogate's error there.
void scout(const Surrogate& surrogate, Enrichment& enrichment, const Genes& incumbent,
           const std::vector<Genes>& solved);

}  // namespace voxfit
