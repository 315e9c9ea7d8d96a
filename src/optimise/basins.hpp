// Looks for a better basin that the reduced model may be hiding.
//
// The basis is exact where it was solved and poor far away, so a search on it can miss an optimum
// that it describes badly.
#pragma once

#include "src/problem/enrichment.hpp"

namespace voxfit {

/// The best points of a few regions far from every solve so far, the most promising first.
std::vector<Genes> distant_rivals(const Surrogate& surrogate, const std::vector<Genes>& solved,
                                  Index count);

/// Where the polish ends from starts all over the ranges, each place once.
std::vector<Genes> local_minima(const Surrogate& surrogate, Index starts = 16);

/// Solves at each rival that could beat the best, given the doubt about the reduced model there.
void scout(const Surrogate& surrogate, Enrichment& enrichment, const Trial& best);

}  // namespace voxfit
