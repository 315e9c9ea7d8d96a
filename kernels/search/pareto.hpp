// The survival of NSGA-II (Deb, Pratap, Agarwal and Meyarivan, 2002), by comparing all pairs and
// with no sort.
#pragma once

#include "kernels/search/evolution.hpp"

namespace voxfit::kernels {

/// A set of individuals has a bit for each.
using Bits = std::uint64_t;

struct Ranking {
  Individuals individuals;
  Bits* dominators;  ///< [word][individual]
  Bits* unranked;    ///< [word]
  Id* front;         ///< no_id until it is known
  double* crowding;

  VOXFIT_INLINE Index everyone() const { return 2 * individuals.parents; }
  VOXFIT_INLINE Index words() const { return (everyone() + 63) / 64; }

  /// NaN counts as the worst value.
  VOXFIT_INLINE double objective(Index i, Index k) const {
    const double value = individuals.fitness[individuals.at(i, k)];
    return value < 1e300 ? value : 1e300;
  }
};

/// Finds who dominates each individual. An index is one word of that set.
struct FindDominators {
  Ranking ranking;

  VOXFIT_INLINE void operator()(Index index) const {
    const Index i = index % ranking.everyone();
    const Index first = index / ranking.everyone() * 64;
    const Index count = ranking.everyone() - first < 64 ? ranking.everyone() - first : 64;
    Bits better = 0;
    Bits worse = 0;
    for (Index k = 0; k < ranking.individuals.objectives; ++k) {
      const double own = ranking.objective(i, k);
      for (Index place = 0; place < count; ++place) {
        const double other = ranking.objective(first + place, k);
        better |= static_cast<Bits>(other < own) << place;
        worse |= static_cast<Bits>(other > own) << place;
      }
    }
    ranking.dominators[index] = better & ~worse;
    if (first == 0) ranking.front[i] = no_id;
  }
};

struct ListUnranked {
  Ranking ranking;

  VOXFIT_INLINE void operator()(Index word) const {
    Bits members = 0;
    for (Index i = 64 * word; i < 64 * (word + 1) && i < ranking.everyone(); ++i)
      members |= static_cast<Bits>(ranking.front[i] == no_id) << i % 64;
    ranking.unranked[word] = members;
  }
};

/// The next front is those that nobody unranked dominates.
struct PeelFront {
  Ranking ranking;
  Id front;

  VOXFIT_INLINE void operator()(Index i) const {
    if (ranking.front[i] != no_id) return;
    for (Index word = 0; word < ranking.words(); ++word) {
      if ((ranking.dominators[word * ranking.everyone() + i] & ranking.unranked[word]) != 0) return;
    }
    ranking.front[i] = front;
  }
};

/// For each objective, the gap between an individual's two neighbours in its front, over the
/// front's extent.
struct MeasureCrowding {
  Ranking ranking;

  VOXFIT_INLINE void operator()(Index i) const {
    double distance = 0;
    for (Index k = 0; k < ranking.individuals.objectives && ranking.front[i] != no_id; ++k)
      distance += gap(i, k);
    ranking.crowding[i] = distance;
  }

  VOXFIT_INLINE double gap(Index i, Index k) const {
    const double own = ranking.objective(i, k);
    double below = -HUGE_VAL;
    double above = HUGE_VAL;
    double lowest = own;
    double highest = own;
    for (Index j = 0; j < ranking.everyone(); ++j) {
      if (ranking.front[j] != ranking.front[i] || j == i) continue;
      const double other = ranking.objective(j, k);
      lowest = other < lowest ? other : lowest;
      highest = other > highest ? other : highest;
      if (other < own || (other == own && j < i)) {
        below = other > below ? other : below;
      } else {
        above = other < above ? other : above;
      }
    }
    return highest > lowest ? (above - below) / (highest - lowest) : 0;
  }
};

/// An individual's place is the number of those in an earlier front, or less crowded in its own.
struct SurviveByRank {
  Ranking ranking;
  Individuals next;

  VOXFIT_INLINE void operator()(Index i) const {
    const Id front = ranking.front[i];
    if (front == no_id) return;
    const double room = ranking.crowding[i];
    Index place = 0;
    for (Index j = 0; j < ranking.everyone(); ++j) {
      const bool roomier = ranking.crowding[j] > room || (ranking.crowding[j] == room && j < i);
      place += ranking.front[j] < front || (ranking.front[j] == front && roomier) ? 1 : 0;
    }
    if (place < next.parents) ranking.individuals.copy(i, next, place);
  }
};

/// Logs the lowest sum of objectives among the parents. It has one index.
struct LowestSum {
  Individuals individuals;
  double* lowest;

  VOXFIT_INLINE void operator()(Index /*only*/) const {
    double best = HUGE_VAL;
    for (Index i = 0; i < individuals.parents; ++i) {
      double sum = 0;
      for (Index k = 0; k < individuals.objectives; ++k)
        sum += individuals.fitness[individuals.at(i, k)];
      best = std::fmin(best, sum);
    }
    *lowest = best;
  }
};

}  // namespace voxfit::kernels
