// Where the data do not fix what was fitted, or fix it otherwise in different places.
#pragma once

#include "src/diagnostics/yardstick.hpp"
#include "src/inference/halves.hpp"
#include "src/inference/indices.hpp"
#include "src/inference/posterior.hpp"

namespace voxfit {

/// Warns of values that are open or on a bound, and of open combinations.
void check_estimates(const Problem& problem, const Genes& optimum, const Estimates& estimates,
                     const Covariance& covariance, Warnings& warnings);

/// Warns of moduli that the noise would leave fixed, and the rest of the budget does not.
void check_totals(const Parameters& parameters, const Estimates& estimates, const Budget& budget,
                  Warnings& warnings);

void check_halves(const Parameters& parameters, const std::vector<Halves>& all,
                  const Yardstick& yardstick, Warnings& warnings);

/// Warns of each density law that gives nearly all of its voxels one modulus. All ranks call it.
void check_laws(const Specimen& specimen, const std::vector<Material>& materials,
                Warnings& warnings);

void check_posterior(const Parameters& parameters, const Posterior& posterior, Verdict& verdict);

void check_indices(const std::vector<Influence>& influences, Warnings& warnings);

}  // namespace voxfit
