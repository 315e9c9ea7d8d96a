// The parameters that a case gives as ranges, with their errors.
#pragma once

#include "src/inference/budget.hpp"
#include "src/inference/further_load.hpp"
#include "src/inference/halves.hpp"
#include "src/inference/landscape.hpp"
#include "src/inference/load_fits.hpp"
#include "src/inference/posterior.hpp"
#include "src/studies/cameras.hpp"
#include "src/studies/record.hpp"

namespace voxfit {

/// Its solution is that at the optimum.
struct FitResult : Record, Solution, Estimates {
  Genes optimum;
  SearchLog search;
  Covariance covariance;
  Budget budget;
  std::vector<CameraOffset> cameras;
  std::vector<Halves> halves;
  std::vector<LoadFit> load_fits;
  std::vector<MisfitSection> landscape;
  std::optional<Posterior> posterior;
  /// With the chi2 of each load that has measurements as its objectives.
  std::vector<ea::Individual> front;
  std::vector<FurtherLoad> further_loads;
  /// Where maps were fitted: the specimen that follows them, which the solution is of.
  SharedSpecimen mapped;
};

/// Throws InputError where a fit could not fix anything.
void require_fittable(const Problem& problem);

FitResult fit(const Analysis& analysis, kernels::Device& device, const Job& job = {});

}  // namespace voxfit
