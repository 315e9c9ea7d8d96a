// Where the data leave an anisotropic material or a map partly open.
#pragma once

#include "src/inference/further_load.hpp"

namespace voxfit {

/// As in "a tension or compression along direction 1 (x)".
std::string describe(const FurtherLoad& load, const MaterialSpec& material);

/// Says which constants the loads fix, and which load would add the most.
void advise_loads(const Problem& problem, const Estimates& estimates,
                  const std::vector<FurtherLoad>& loads, Warnings& warnings);

/// Warns of a fitted material that is about to lose its definiteness.
void check_definiteness(const Problem& problem, const std::vector<Material>& materials,
                        Warnings& warnings);

/// Warns of cells without data, and of cells on a bound.
void check_maps(const Specimen& specimen, Warnings& warnings);

}  // namespace voxfit
