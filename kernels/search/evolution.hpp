// Evolutionary programming, fast and classical (Yao, Liu and Lin, 1999) on a population in device
// memory.
#pragma once

#include <cmath>
#include <numbers>

#include "kernels/search/philox.hpp"

namespace voxfit::kernels {

/// Random numbers as a function of seed, generation, individual and gene, so that they depend on
/// neither the device nor the order of its threads.
struct Draws {
  enum Purpose : Id { start, mutation, shared_step, opponent, mating, crossing, proposal };
  std::uint64_t seed;
  Id generation;

  /// Four independent numbers in (0, 1).
  VOXFIT_INLINE std::array<double, 4> uniform(Purpose purpose, Index individual, Index gene) const {
    const std::array<Id, 4> bits =
        philox({generation, static_cast<Id>(individual), static_cast<Id>(gene), purpose}, seed);
    std::array<double, 4> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 4; ++k) values[k] = (bits[k] + 0.5) * 0x1p-32;
    return values;
  }

  /// A normal deviate from the first two uniform ones, by Box and Muller's transform.
  VOXFIT_INLINE static double normal(const std::array<double, 4>& uniform) {
    return std::sqrt(-2 * std::log(uniform[0])) * std::cos(2 * std::numbers::pi * uniform[1]);
  }
};

/// Parents, then one child for each. Gene j of individual i is at j * 2 * parents + i, and
/// its objectives are laid out in the same way.
struct Individuals {
  Index parents;
  Index gene_count;
  Index objectives;
  double* genes;  ///< in [0, 1]
  double* steps;
  double* fitness;

  VOXFIT_INLINE Index at(Index individual, Index gene) const {
    return gene * 2 * parents + individual;
  }

  VOXFIT_INLINE void copy(Index individual, const Individuals& to, Index place) const {
    for (Index k = 0; k < objectives; ++k) to.fitness[to.at(place, k)] = fitness[at(individual, k)];
    for (Index j = 0; j < gene_count; ++j) {
      to.genes[to.at(place, j)] = genes[at(individual, j)];
      to.steps[to.at(place, j)] = steps[at(individual, j)];
    }
  }
};

struct Populate {
  Individuals individuals;
  Draws draws;
  double step;

  VOXFIT_INLINE void operator()(Index i) const {
    for (Index j = 0; j < individuals.gene_count; ++j) {
      individuals.genes[individuals.at(i, j)] = draws.uniform(Draws::start, i, j)[0];
      individuals.steps[individuals.at(i, j)] = step;
    }
  }
};

/// A Cauchy or a normal jump of each gene, and a log-normal change of its step size.
struct Mutate {
  Individuals individuals;
  Draws draws;
  double least_step;
  bool cauchy;

  VOXFIT_INLINE void operator()(Index parent) const {
    const auto n = static_cast<double>(individuals.gene_count);
    const double tau = 1 / std::sqrt(2 * std::sqrt(n));
    const double shared =
        Draws::normal(draws.uniform(Draws::shared_step, parent, 0)) / std::sqrt(2 * n);
    for (Index j = 0; j < individuals.gene_count; ++j) {
      const Index from = individuals.at(parent, j);
      const Index to = from + individuals.parents;
      const auto uniform = draws.uniform(Draws::mutation, parent, j);
      const double step = individuals.steps[from];
      const double jump = cauchy ? std::tan(std::numbers::pi * (uniform[2] - 0.5))
                                 : Draws::normal({uniform[2], uniform[3]});
      individuals.genes[to] = reflect(individuals.genes[from] + step * jump);
      const double changed = step * std::exp(shared + tau * Draws::normal(uniform));
      individuals.steps[to] = std::fmin(std::fmax(changed, least_step), 1.0);
    }
  }

  /// Folds into [0, 1]. Clamping would heap Cauchy's long jumps on the bounds.
  VOXFIT_INLINE static double reflect(double gene) {
    return std::fabs(gene - 2 * std::floor(gene / 2 + 0.5));
  }
};

inline constexpr Index opponents = 10;
inline constexpr Index score_count = opponents + 1;

/// Scores a win against each random opponent that is no better. NaN loses to every number.
struct Tournament {
  Individuals individuals;
  Draws draws;
  std::uint8_t* wins;

  VOXFIT_INLINE void operator()(Index i) const {
    const double own = individuals.fitness[i];
    const auto everyone = static_cast<double>(2 * individuals.parents);
    Index losses = 0;
    VOXFIT_UNROLL
    for (Index first = 0; first < opponents; first += 4) {
      const auto uniform = draws.uniform(Draws::opponent, i, first);
      VOXFIT_UNROLL
      for (Index k = 0; k < 4; ++k) {
        const double other = individuals.fitness[static_cast<Index>(uniform[k] * everyone)];
        if (first + k < opponents) losses += other < own ? 1 : 0;
      }
    }
    wins[i] = std::isnan(own) ? 0 : opponents - losses;
  }
};

/// Survivors are found by counting, since there are only 11 scores: groups count theirs, the
/// counts are accumulated, and each individual works out its own rank.
struct Tally {
  static constexpr Index group_size = 64;
  Index groups;
  const std::uint8_t* wins;
  Id* counts;          ///< [group <= groups][score]
  double* group_best;  ///< the lowest fitness in each group
};

struct CountScores {
  Individuals individuals;
  Tally tally;

  VOXFIT_INLINE void operator()(Index group) const {
    Id* counts = tally.counts + group * score_count;
    for (Index score = 0; score < score_count; ++score) counts[score] = 0;
    double best = HUGE_VAL;
    for (Index i = group * Tally::group_size;
         i < (group + 1) * Tally::group_size && i < 2 * individuals.parents; ++i) {
      ++counts[tally.wins[i]];
      best = std::fmin(best, individuals.fitness[i]);
    }
    tally.group_best[group] = best;
  }
};

/// Turns a score's counts into those of all earlier groups. One more index logs the best fitness.
struct AccumulateScores {
  Tally tally;
  double* best;

  VOXFIT_INLINE void operator()(Index score) const {
    if (score == score_count) {
      double lowest = HUGE_VAL;
      for (Index g = 0; g < tally.groups; ++g) lowest = std::fmin(lowest, tally.group_best[g]);
      *best = lowest;
      return;
    }
    Id before = 0;
    for (Index group = 0; group < tally.groups; ++group) {
      const Id own = tally.counts[group * score_count + score];
      tally.counts[group * score_count + score] = before;
      before += own;
    }
    tally.counts[tally.groups * score_count + score] = before;
  }
};

/// Copies an individual to the next generation, if its rank by score is among the parents'.
struct Survive {
  Individuals individuals;
  Tally tally;
  Individuals next;

  VOXFIT_INLINE void operator()(Index i) const {
    const Index group = i / Tally::group_size;
    Index rank = tally.counts[group * score_count + tally.wins[i]];
    for (Index score = tally.wins[i] + Index{1}; score < score_count; ++score) {
      rank += tally.counts[tally.groups * score_count + score];
    }
    for (Index other = group * Tally::group_size; other < i; ++other) {
      rank += tally.wins[other] == tally.wins[i] ? 1 : 0;
    }
    if (rank < individuals.parents) individuals.copy(i, next, rank);
  }
};

}  // namespace voxfit::kernels
