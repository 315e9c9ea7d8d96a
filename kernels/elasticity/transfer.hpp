// Between a multigrid level and the next coarser one: vectors, moments and springs.
#pragma once

#include "kernels/elasticity/stiffness.hpp"

namespace voxfit::kernels {

/// For each coarse element, a list of finer items and where each lies in it.
struct Members {
  static constexpr Index lookahead = 64;  ///< `id` is this much longer

  const Id* start;
  const Id* id;
  const std::uint8_t* place;  ///< a child's octant, or one of the 27 points for a node

  /// Members are scattered in memory, so a CPU asks for a later one while it works on this one.
  VOXFIT_INLINE void prefetch([[maybe_unused]] const Node<float>* nodes,
                              [[maybe_unused]] Index n) const {
#ifndef __CUDACC__
    __builtin_prefetch(nodes + id[n + lookahead]);
#endif
  }
};

/// The weight of each corner at each of the 27 points, in device memory.
using PointWeights = std::array<std::array<float, 8>, moment_count>;

/// Every finer node is a member of exactly one coarse element.
struct Interpolation {
  const NodeRef* corners;  ///< or the targets, for a restriction
  Members nodes;
  const PointWeights* weights;
};

/// fine = scale * P coarse
struct Prolong {
  Interpolation interpolation;
  const Node<float>* coarse;
  float scale;
  Node<float>* fine;

  VOXFIT_INLINE void operator()(Index element) const {
    const auto& [corners, nodes, weights] = interpolation;
    std::array<Node<float>, 8> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) values[k] = scale * at(coarse, corners[blocked(element, k, 8)]);
    for (Index n = nodes.start[element]; n < nodes.start[element + 1]; ++n) {
      const auto& weight = (*weights)[nodes.place[n]];
      nodes.prefetch(fine, n);
      const auto pair = [&](Index k) {
        return weight[k] * values[k] + weight[k + 1] * values[k + 1];
      };
      fine[nodes.id[n]] = (pair(0) + pair(2)) + (pair(4) + pair(6));
    }
  }
};

/// coarse += P' fine
struct Restrict {
  Interpolation interpolation;
  const Node<float>* fine;
  Node<float>* coarse;

  VOXFIT_INLINE void operator()(Index element) const {
    const auto& [corners, nodes, weights] = interpolation;
    std::array<Node<float>, 8> sums{};
    for (Index n = nodes.start[element]; n < nodes.start[element + 1]; ++n) {
      const auto& weight = (*weights)[nodes.place[n]];
      nodes.prefetch(fine, n);
      const Node<float> value = fine[nodes.id[n]];
      VOXFIT_UNROLL
      for (Index k = 0; k < 8; ++k) sums[k] += weight[k] * value;
    }
    std::array<NodeRef, 8> targets;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) targets[k] = corners[blocked(element, k, 8)];
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) at(coarse, targets[k]) += sums[k];
  }
};

/// The first coarse level's moments, from the materials of each element's eight voxels, whose
/// volume is 1.
struct MomentsFromVoxels {
  using Real = float;
  const MaterialId* children;  ///< blocked, 8 fields; void has a material without stiffness
  const Node<float>* lame;
  float* coarse_moments;

  /// The integral over one half of [0, 1] of a product of two shape functions, over that half.
  VOXFIT_INLINE static constexpr float share(Index half, Index product) {
    return product == 1 ? 2.0F / 12 : product == 2 * half ? 7.0F / 12 : 1.0F / 12;
  }

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index element) const {
    using V = typename Lanes::Value;
    Corners<V> constants;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) {
      constants[k] = Lanes::gather(lame, children + blocked(element, k, 8));
    }
    VOXFIT_UNROLL
    for (Index constant = 0; constant < 2; ++constant) {
      VOXFIT_UNROLL
      for (Index m = 0; m < moment_count; ++m) {
        V sum = empty_sum<V>();
        VOXFIT_UNROLL
        for (Index k = 0; k < 8; ++k) {
          sum += constants[k][constant] *
                 (share(k & 1, m % 3) * share(k >> 1 & 1, m / 3 % 3) * share(k >> 2, m / 9));
        }
        Lanes::store(
            coarse_moments + blocked(element, constant * moment_count + m, 2 * moment_count), sum);
      }
    }
  }
};

/// The first coarse level's springs: one for each held component of the finest level.
struct SpringsFromSupports {
  Interpolation interpolation;
  const Id* elements;            ///< those that have springs
  const Node<float>* stiffness;  ///< at each fine node; zero where it is free
  Moments<Node<float>>* springs;

  VOXFIT_INLINE void operator()(Index i) const {
    const auto& [corners, nodes, weights] = interpolation;
    Moments<Node<float>> sums{};
    for (Index n = nodes.start[elements[i]]; n < nodes.start[elements[i] + 1]; ++n) {
      const auto& weight = (*weights)[nodes.place[n]];
      VOXFIT_UNROLL
      for (Index m = 0; m < moment_count; ++m) {
        // Two corners with moment_of(j, k) == m.
        const Index j = m % 3 / 2 + m / 3 % 3 / 2 * 2 + m / 18 * 4;
        const Index k = (m % 3 + 1) / 2 + (m / 3 % 3 + 1) / 2 * 2 + (m / 9 + 1) / 2 * 4;
        sums[m] += weight[j] * weight[k] * stiffness[nodes.id[n]];
      }
    }
    springs[i] = sums;
  }
};

/// The moments and springs of every further level.
struct CoarsenElements {
  CoarseElements finer;
  Members children;
  const Id* spring_of;
  float* coarse_moments;
  Moments<Node<float>>* springs;

  VOXFIT_INLINE void operator()(Index element) const {
    const auto constants = sum_children(element, false);
    for (Index m = 0; m < moment_count; ++m) {
      coarse_moments[blocked(element, m, 2 * moment_count)] = constants[m][0];
      coarse_moments[blocked(element, moment_count + m, 2 * moment_count)] = constants[m][1];
    }
    if (spring_of[element] != no_id) springs[spring_of[element]] = sum_children(element, true);
  }

  VOXFIT_INLINE Moments<Node<float>> sum_children(Index element, bool of_springs) const {
    Moments<Node<float>> sums{};
    for (Index n = children.start[element]; n < children.start[element + 1]; ++n) {
      const Index child = children.id[n];
      if (of_springs && finer.spring_of[child] == no_id) continue;
      auto moments = of_springs ? finer.springs[finer.spring_of[child]] : moments_of(child);
      lift(moments, children.place[n]);
      VOXFIT_UNROLL
      for (Index m = 0; m < moment_count; ++m) sums[m] += moments[m];
    }
    return sums;
  }

  /// Lambda and mu as the components of a node, so that they are lifted together.
  VOXFIT_INLINE Moments<Node<float>> moments_of(Index child) const {
    const auto lambda = finer.moments<Scalar<float>>(child, 0);
    const auto mu = finer.moments<Scalar<float>>(child, 1);
    Moments<Node<float>> moments;
    VOXFIT_UNROLL
    for (Index m = 0; m < moment_count; ++m) moments[m] = Node<float>{{lambda[m], mu[m], 0, 0}};
    return moments;
  }
};

}  // namespace voxfit::kernels
