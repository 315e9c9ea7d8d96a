// Evolution and the polish, with their log.
#pragma once

#include "src/case/search_spec.hpp"
#include "src/job/job.hpp"
#include "src/optimise/surrogate.hpp"

namespace voxfit {

/// `objectives` only counts where the algorithm takes several.
ea::Options population_options(const SearchSpec& spec, Index objectives);

/// Evolves on the surrogate as it is now, as one step of the job. Returns each generation's best.
std::vector<double> evolve_on(const Surrogate& surrogate, ea::Population& population,
                              Index generations, const Job& job);

class Search {
 public:
  /// Keeps references to the surrogate and the job.
  Search(Surrogate& surrogate, const SearchSpec& spec, kernels::Device& device, const Job& job);

  const Surrogate& surrogate() const { return *surrogate_; }

  /// One round: the best that the surrogate now offers, or `incumbent` where nothing beats it.
  /// After an evolution on full solves, it only polishes.
  Genes improve(const Genes& incumbent);

  /// Evolves on an objective that solves in full, and returns the best. Every few generations it
  /// calls `renew` with the best so far, which returns by how much that has changed the objective.
  Genes evolve_in_full(const ea::Objective& objective,
                       const std::function<double(const Genes&)>& renew);

  Index evaluations() const { return population_.evaluations(); }
  /// With the population as it is now.
  SearchLog log() const;

 private:
  Genes fittest() const;
  Genes polished(const Genes& genes) const;
  Genes settle_weights(Genes genes);
  void close_round(const Genes& best, double deviance);

  SearchSpec spec_;
  Surrogate* surrogate_;
  const Job* job_;
  SearchLog log_;
  ea::Population population_;
};

}  // namespace voxfit
