// The variation of a real-coded genetic algorithm, which NSGA-II shares.
#pragma once

#include "kernels/search/evolution.hpp"

namespace voxfit::kernels {

/// Makes one child: binary tournaments choose its parents, and crossover and polynomial mutation
/// its genes.
///
/// Simulated binary crossover works gene by gene, and so cannot follow a narrow valley that runs
/// across the axes. The other crossover can: it moves one parent by the difference of two more.
struct Breed {
  static constexpr double crossover_index = 15;
  static constexpr double mutation_index = 20;
  Individuals individuals;
  Draws draws;
  bool ranked;           ///< whether parents are stored best first; if not, fitness decides
  double by_difference;  ///< the share of children that three parents make
  double mutations;      ///< expected in a child

  VOXFIT_INLINE void operator()(Index child) const {
    const auto mates = draws.uniform(Draws::mating, child, 0);
    const auto choices = draws.uniform(Draws::mating, child, 1);
    const Index first = winner(mates[0], mates[1]);
    const Index second = winner(mates[2], mates[3]);
    const Index third = anyone(choices[0]);
    for (Index j = 0; j < individuals.gene_count; ++j) {
      const auto uniform = draws.uniform(Draws::crossing, child, j);
      const double own = individuals.genes[individuals.at(first, j)];
      const double other = individuals.genes[individuals.at(second, j)];
      double gene = own;
      if (choices[1] < by_difference) {
        gene += (0.4 + 0.5 * choices[2]) * (other - individuals.genes[individuals.at(third, j)]);
      } else if (uniform[0] < 0.5) {
        const double side = uniform[0] < 0.25 ? 1 : -1;
        gene = (own + other + side * spread(uniform[1]) * (own - other)) / 2;
      }
      if (uniform[2] * static_cast<double>(individuals.gene_count) < mutations)
        gene += polynomial(uniform[3]);
      // Half way to a bound that it crossed: clamping would end all variety there.
      const Index to = individuals.at(individuals.parents + child, j);
      individuals.genes[to] = gene < 0 ? own / 2 : gene > 1 ? (1 + own) / 2 : gene;
      individuals.steps[to] = 0;
    }
  }

  VOXFIT_INLINE Index anyone(double uniform) const {
    return static_cast<Index>(uniform * static_cast<double>(individuals.parents));
  }

  VOXFIT_INLINE Index winner(double one, double another) const {
    const Index a = anyone(one);
    const Index b = anyone(another);
    if (ranked) return a < b ? a : b;
    return individuals.fitness[a] <= individuals.fitness[b] || std::isnan(individuals.fitness[b])
               ? a
               : b;
  }

  VOXFIT_INLINE static double spread(double uniform) {
    return std::pow(uniform < 0.5 ? 2 * uniform : 0.5 / (1 - uniform), 1 / (crossover_index + 1));
  }

  VOXFIT_INLINE static double polynomial(double uniform) {
    const double size = 1 - std::pow(2 * std::fmin(uniform, 1 - uniform), 1 / (mutation_index + 1));
    return uniform < 0.5 ? -size : size;
  }
};

}  // namespace voxfit::kernels
