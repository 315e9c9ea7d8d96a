// The moments and the springs of each coarse multigrid level, from those of the finer one.
#pragma once

#include "kernels/elasticity/transfer.hpp"

namespace voxfit::kernels {

/// The first coarse level's moments, from the materials of each element's eight voxels, whose
/// volume is 1.
struct MomentsFromVoxels {
  using Real = float;
  const MaterialId* children;  ///< blocked, 8 fields; void has a material without stiffness
  const Node<float>* lame;
  float* moments;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index element) const {
    Corners<typename Lanes::Value> constants;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k)
      constants[k] = Lanes::gather(lame, children + blocked(element, k, 8));
    walsh_hadamard<false>(constants);
    VOXFIT_UNROLL
    for (Index field = 0; field < Cells<OctantCell>::fields; ++field) {
      // A voxel's centre lies a quarter from the middle.
      const Index degree = (field & 1) + (field >> 1 & 1) + (field >> 2 & 1);
      Lanes::store(
          moments + blocked(element, field, Cells<OctantCell>::fields),
          constants[field % 8][field / 8] * (1.0F / static_cast<float>(bit(2 * degree + 2))));
    }
  }
};

/// The first coarse level's springs: one for each held component of the finest level.
struct SpringsFromSupports {
  Interpolation interpolation;
  const Id* elements;            ///< those that have springs
  const Node<float>* stiffness;  ///< at each fine node; zero where it is free
  SpringTable<float> springs;

  VOXFIT_INLINE void operator()(Index i) const {
    const Members& nodes = interpolation.nodes;
    Springs sums{};
    for (Index n = nodes.start[elements[i]]; n < nodes.start[elements[i] + 1]; ++n) {
      const auto& weight = interpolation.weights_of(n);
      VOXFIT_UNROLL
      for (Index m = 0; m < moment_count; ++m) {
        // Two corners with moment_of(j, k) == m.
        const Index j = m % 3 / 2 + m / 3 % 3 / 2 * 2 + m / 18 * 4;
        const Index k = (m % 3 + 1) / 2 + (m / 3 % 3 + 1) / 2 * 2 + (m / 9 + 1) / 2 * 4;
        sums[m] += weight[j] * weight[k] * stiffness[nodes.id[n]];
      }
    }
    springs.store(elements[i], sums);
  }
};

/// The moments of every further level.
template <class Finer>
struct CoarsenElements {
  Finer finer;
  Members children;
  float* moments;

  /// In its parent's unit cube.
  VOXFIT_INLINE float centre_of(Index member, Index axis) const {
    const auto half = static_cast<float>(children.place[member] >> axis & 1);
    return (half + finer.template cell<Scalar<float>>(children.id[member]).centre(axis)) / 2;
  }

  /// Of mu, which unlike lambda is never negative.
  VOXFIT_INLINE Triple<float> centroid(Index element) const {
    Triple<float> sums{};
    float mass = 0;
    for (Index n = children.start[element]; n < children.start[element + 1]; ++n) {
      const auto child = finer.template cell<Scalar<float>>(children.id[n]);
      mass += child.moment(1, 0);
      VOXFIT_UNROLL
      for (Index axis = 0; axis < 3; ++axis)
        sums[axis] +=
            child.moment(1, 0) * centre_of(n, axis) + child.moment(1, moment_stride(axis)) / 2;
    }
    return mass > 0 ? Triple<float>{sums[0] / mass, sums[1] / mass, sums[2] / mass} : sums;
  }

  VOXFIT_INLINE void operator()(Index element) const {
    const Triple<float> centre = centroid(element);
    // Lambda and mu are the components of a node here, so that they move together.
    Moments<Node<float>> sums{};
    for (Index n = children.start[element]; n < children.start[element + 1]; ++n) {
      const auto child = finer.template cell<Scalar<float>>(children.id[n]);
      Moments<Node<float>> own;
      VOXFIT_UNROLL
      for (Index m = 0; m < moment_count; ++m)
        own[m] = Node<float>{{child.moment(0, m), child.moment(1, m), 0, 0}};
      move_moments(own, {centre_of(n, 0) - centre[0], centre_of(n, 1) - centre[1],
                         centre_of(n, 2) - centre[2]});
      VOXFIT_UNROLL
      for (Index m = 0; m < moment_count; ++m) sums[m] += 0.25F * own[m];
    }
    float* first = moments + blocked(element, 0, Cells<AnyCell>::fields);
    VOXFIT_UNROLL
    for (Index m = 0; m < moment_count; ++m) {
      first[m * block_size] = sums[m][0];
      first[(moment_count + m) * block_size] = sums[m][1];
      if (m < 3) first[(2 * moment_count + m) * block_size] = centre[m];
    }
  }
};

struct CoarsenSprings {
  SpringTable<const float> finer;
  Members children;
  const Id* elements;  ///< those that have springs
  SpringTable<float> springs;

  VOXFIT_INLINE void operator()(Index i) const {
    Springs sums{};
    for (Index n = children.start[elements[i]]; n < children.start[elements[i] + 1]; ++n) {
      if (!finer.has(children.id[n])) continue;
      Springs own = finer.load(children.id[n]);
      lift(own, children.place[n]);
      VOXFIT_UNROLL
      for (Index m = 0; m < moment_count; ++m) sums[m] += own[m];
    }
    springs.store(elements[i], sums);
  }
};

/// Copies some elements of the first coarse level. Padding gets no stiffness.
struct CopyCells {
  const float* all_moments;
  SpringTable<const float> all_springs;
  const Id* sources;
  float* moments;
  SpringTable<float> springs;

  VOXFIT_INLINE void operator()(Index i) const {
    constexpr Index fields = Cells<OctantCell>::fields;
    const Id source = sources[i];
    if (source != no_id && springs.has(i)) springs.store(i, all_springs.load(source));
    for (Index field = 0; field < fields; ++field) {
      moments[blocked(i, field, fields)] =
          source == no_id ? 0 : all_moments[blocked(source, field, fields)];
    }
  }
};

}  // namespace voxfit::kernels
