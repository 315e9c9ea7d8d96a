// Doubts about the shapes that a case adds to a scan, or keeps of it.
#pragma once

#include "src/experiment/experiment.hpp"

namespace voxfit {

/// Warns of a cap that touches only the tips of a rough end.
void check_fixtures(const Specimen& specimen, Warnings& warnings);

/// Warns where the region of interest cuts through a measured specimen, and no boundary holds the
/// cut.
void check_region_cut(const Experiment& load, Warnings& warnings);

}  // namespace voxfit
