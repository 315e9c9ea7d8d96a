// A Metropolis step of many Markov chains, with proposals by differential evolution (ter Braak,
// 2006). Half of the chains move at a time, along differences within the half that stands still.
#pragma once

#include "kernels/search/evolution.hpp"

namespace voxfit::kernels {

/// Gene j of chain i is at j * 2 * half + i, and that of its proposal at j * half + i % half.
struct ChainMove {
  Index half;
  Index gene_count;
  Index first;  ///< of the chains that move: 0 or `half`
  Draws draws;
  double* genes;
  double* deviance;
  double* proposed_genes;
  double* proposed_deviance;
};

struct Propose {
  ChainMove move;

  VOXFIT_INLINE void operator()(Index i) const {
    const auto uniform = move.draws.uniform(Draws::proposal, move.first + i, 0);
    const auto still = [&](double draw) {
      return move.half - move.first + static_cast<Index>(draw * static_cast<double>(move.half));
    };
    // One proposal in ten takes the whole difference, which leaps between basins. Of the others,
    // half take ter Braak's usual scale, and half down to a hundredth of it, to follow a curved
    // ridge.
    const double usual = 2.38 / std::sqrt(2 * static_cast<double>(move.gene_count));
    const double scale =
        uniform[2] < 0.1 ? 1 : usual * std::pow(100, std::fmin(1 - 2 * uniform[3], 0.0));
    bool inside = true;
    for (Index j = 0; j < move.gene_count; ++j) {
      const double* gene = move.genes + j * 2 * move.half;
      const double jitter =
          1e-9 * (move.draws.uniform(Draws::mutation, move.first + i, j)[0] - 0.5);
      const double proposed = gene[move.first + i] +
                              scale * (gene[still(uniform[0])] - gene[still(uniform[1])]) + jitter;
      move.proposed_genes[j * move.half + i] = proposed;
      inside = inside && proposed >= 0 && proposed <= 1;
    }
    // The prior refuses a proposal outside the unit cube. The objective must not see it, so the
    // chain proposes to stay.
    for (Index j = 0; j < move.gene_count && !inside; ++j)
      move.proposed_genes[j * move.half + i] = move.genes[j * 2 * move.half + move.first + i];
  }
};

/// The Metropolis rule, for a density of exp(-sharpness * deviance / 2).
struct Accept {
  ChainMove move;
  double sharpness;

  VOXFIT_INLINE void operator()(Index i) const {
    const Index chain = move.first + i;
    const double chance = move.draws.uniform(Draws::opponent, chain, 0)[0];
    const double loss = move.proposed_deviance[i] - move.deviance[chain];
    if (!(sharpness * loss < -2 * std::log(chance))) return;
    move.deviance[chain] = move.proposed_deviance[i];
    for (Index j = 0; j < move.gene_count; ++j)
      move.genes[j * 2 * move.half + chain] = move.proposed_genes[j * move.half + i];
  }
};

}  // namespace voxfit::kernels
