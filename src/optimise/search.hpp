// Evolution and the polish, with their log.
#pragma once

#include "src/problem/enrichment.hpp"

namespace voxfit {

/// With one objective for each measured load where the algorithm takes several.
ea::Options population_options(const Model& model);

/// Evolves on the surrogate as it is now, as one step of the job.
std::vector<double> evolve_on(const Surrogate& surrogate, ea::Population& population,
                              Index generations, kernels::Device& device, const Job& job);

class Search {
 public:
  /// Keeps references to all.
  Search(Surrogate& surrogate, FullModel& full, kernels::Device& device, const Job& job,
         Result& log);

  /// The best that the present reduced model offers; `incumbent` where nothing beats it. After an
  /// evolution on full solves, it only polishes.
  Genes improve(const Genes& incumbent);

  /// Evolves with a full solve for every individual, and returns the best.
  Genes evolve_in_full();

  /// Puts the final population in the log.
  void record() const;

 private:
  Genes fittest() const;
  Genes finish(const Genes& genes) const;
  Genes settle(Genes genes);
  void close_round(const Genes& best, double deviance);

  SearchSpec spec_;
  Surrogate* surrogate_;
  FullModel* full_;
  kernels::Device* device_;
  const Job* job_;
  Result* log_;
  ea::Population population_;
};

}  // namespace voxfit
