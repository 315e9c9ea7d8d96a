// Passes over nodal vectors, seen as flat arrays of four values a node.
#pragma once

#include <cmath>

#include "kernels/runtime/portable.hpp"

namespace voxfit::kernels {

/// to = scale * from, between precisions.
template <class From, class To>
struct Convert {
  using Real = double;
  const From* from;
  double scale;
  To* to;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    Lanes::store(to + i, Lanes::load(from + i) * scale);
  }
};

/// to += scale * from
struct AddScaled {
  using Real = double;
  const double* from;
  double scale;
  double* to;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    Lanes::store(to + i, Lanes::load(to + i) + Lanes::load(from + i) * scale);
  }
};

/// to += scale * a * b
template <class T>
struct AddProducts {
  using Real = T;
  const T* a;
  const T* b;
  T scale;
  T* to;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    Lanes::store(to + i, Lanes::load(to + i) + scale * Lanes::load(a + i) * Lanes::load(b + i));
  }
};

/// Copies some nodes of a field to a list, or back.
template <class T>
struct CopyNodes {
  enum Direction { to_list, to_field };
  const Id* nodes;
  const Node<T>* from;
  Node<T>* to;
  Direction direction = to_list;

  VOXFIT_INLINE void operator()(Index i) const {
    to[direction == to_list ? i : nodes[i]] = from[direction == to_list ? nodes[i] : i];
  }
};

/// Sets some nodes of a field to the mean of several values each, or to their sum over the square
/// of their number.
template <class T>
struct AverageCopies {
  const Id* nodes;
  const Id* start;    ///< for each of `nodes`, in `sources`
  const Id* sources;  ///< in `values`
  const Node<T>* values;
  Node<T>* field;
  bool squares;

  VOXFIT_INLINE void operator()(Index i) const {
    Node<T> sum{};
    for (Id n = start[i]; n < start[i + 1]; ++n) sum += values[sources[n]];
    const T part = 1 / static_cast<T>(start[i + 1] - start[i]);
    field[nodes[i]] = (squares ? part * part : part) * sum;
  }
};

/// Sums a b. A packed sum returns `sums` values for index i of a column.
template <class T>
struct Dot {
  using Real = T;
  static constexpr Index sums = 1;
  const T* a;
  const T* b;

  template <class Lanes>
  VOXFIT_INLINE auto operator()(Lanes /*lanes*/, Index i, Index /*column*/) const {
    return std::array{Lanes::load(a + i) * Lanes::load(b + i)};
  }
};

/// Sums each component over the nodes, and then the squares of all.
struct MeasureForces {
  using Real = double;
  static constexpr Index sums = 4;
  const double* forces;
  const double* every_fourth;  ///< 1, 0, 0, 0, five times

  template <class Lanes>
  VOXFIT_INLINE auto operator()(Lanes /*lanes*/, Index i, Index /*column*/) const {
    const auto value = Lanes::load(forces + i);
    return std::array{value * Lanes::load(every_fourth + i % 4),
                      value * Lanes::load(every_fourth + (i + 3) % 4),
                      value * Lanes::load(every_fourth + (i + 2) % 4), value * value};
  }
};

/// vector[entries] = values, or zero without values. No entry is listed twice.
template <class T>
struct SetEntries {
  const Id* entries;
  const T* values;
  T* vector;

  VOXFIT_INLINE void operator()(Index i) const {
    vector[entries[i]] = values == nullptr ? T{0} : values[i];
  }
};

/// Moves some entries of a vector to a list, and leaves zeros.
struct TakeEntries {
  const Id* entries;
  double* vector;
  double* list;

  VOXFIT_INLINE void operator()(Index i) const {
    list[i] = vector[entries[i]];
    vector[entries[i]] = 0;
  }
};

/// springs = stiffening * diagonal[entries]
struct SupportSprings {
  const Id* entries;
  const float* diagonal;
  float stiffening;
  float* springs;

  VOXFIT_INLINE void operator()(Index i) const { springs[i] = stiffening * diagonal[entries[i]]; }
};

/// forces[entries] = springs * scale * displacements
struct PullSprings {
  const Id* entries;
  const float* springs;
  const double* displacements;
  double scale;
  float* forces;

  VOXFIT_INLINE void operator()(Index i) const {
    forces[entries[i]] = springs[i] * static_cast<float>(scale * displacements[i]);
  }
};

/// Inverts a diagonal in place. Padding stays zero.
struct InvertDiagonal {
  using Real = float;
  float* diagonal;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    for (Index j = i; j < i + Lanes::width; ++j) {
      diagonal[j] = diagonal[j] > 1e-30F ? 1 / diagonal[j] : 0;
    }
  }
};

/// The vectors of a smoother.
struct Smoothed {
  const float* inverse_diagonal;
  float* residual;
  float* step;
  float* solution;
};

/// The first Chebyshev step, from a zero solution. `forces` may be the residual itself.
struct SmoothFirst {
  using Real = float;
  Smoothed vectors;
  const float* forces;
  float gain;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    const auto force = Lanes::load(forces + i);
    const auto step = gain * Lanes::load(vectors.inverse_diagonal + i) * force;
    Lanes::store(vectors.residual + i, force);
    Lanes::store(vectors.step + i, step);
    Lanes::store(vectors.solution + i, step);
  }
};

/// A further Chebyshev step. `pending` is 1 where the last step, a coarse correction, has not yet
/// been added to the solution.
struct SmoothNext {
  using Real = float;
  Smoothed vectors;
  float momentum;
  float gain;
  float pending;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    const auto last = Lanes::load(vectors.step + i);
    const auto step = momentum * last + gain * Lanes::load(vectors.inverse_diagonal + i) *
                                            Lanes::load(vectors.residual + i);
    Lanes::store(vectors.step + i, step);
    Lanes::store(vectors.solution + i, Lanes::load(vectors.solution + i) + pending * last + step);
  }
};

/// Forces that excite every mode of the diagonally scaled stiffness alike.
struct RandomForces {
  const float* inverse_diagonal;
  float* forces;

  VOXFIT_INLINE void operator()(Index i) const {
    // Two rounds of multiplicative hashing: a Lanczos start needs no better.
    std::uint64_t hash = (i + 1) * 0x9E3779B97F4A7C15ULL;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93ULL;
    const float uniform = static_cast<float>(hash >> 40) / (1 << 24) - 0.5F;
    forces[i] = inverse_diagonal[i] > 0 ? uniform / std::sqrt(inverse_diagonal[i]) : 0;
  }
};

/// Lanczos: next += shift * current; scaled = D^-1 next. Sums next * scaled.
struct LanczosOrthogonalise {
  using Real = float;
  static constexpr Index sums = 1;
  const float* inverse_diagonal;
  const float* current;
  float shift;
  float* next;
  float* scaled;

  template <class Lanes>
  VOXFIT_INLINE auto operator()(Lanes /*lanes*/, Index i, Index /*column*/) const {
    const auto value = Lanes::load(next + i) + shift * Lanes::load(current + i);
    const auto weighted = value * Lanes::load(inverse_diagonal + i);
    Lanes::store(next + i, value);
    Lanes::store(scaled + i, weighted);
    return std::array{value * weighted};
  }
};

/// The sums of one iteration of conjugate gradients, which stay on the device between kernels.
/// r is the residual, z its preconditioned image, p the direction, q = -K p and x the solution.
struct CgSums {
  double rz = 0, zz = 0, zq = 0;
  double pr = 0, pq = 0;
  double xx = 0;
};

/// Sums r z, z z and z q.
struct CgMeasure {
  using Real = float;
  static constexpr Index sums = 3;
  const float* r;
  const float* z;
  const float* q;

  template <class Lanes>
  VOXFIT_INLINE auto operator()(Lanes /*lanes*/, Index i, Index /*column*/) const {
    const auto value = Lanes::load(z + i);
    return std::array{value * Lanes::load(r + i), value * value, value * Lanes::load(q + i)};
  }
};

/// Makes z conjugate to the last direction, and clears q for the product.
struct CgDirection {
  using Real = float;
  const float* z;
  const float* last;  ///< may be `p`
  float beta;
  float* p;
  float* q;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    Lanes::store(p + i, Lanes::load(z + i) + beta * Lanes::load(last + i));
    Lanes::store(q + i, typename Lanes::Value{});
  }
};

/// Sums p r and p q.
struct CgCurvature {
  using Real = float;
  static constexpr Index sums = 2;
  const float* p;
  const float* r;
  const float* q;

  template <class Lanes>
  VOXFIT_INLINE auto operator()(Lanes /*lanes*/, Index i, Index /*column*/) const {
    const auto value = Lanes::load(p + i);
    return std::array{value * Lanes::load(r + i), value * Lanes::load(q + i)};
  }
};

/// Steps to the minimum along p. Sums the squared solution.
struct CgAdvance {
  using Real = double;
  static constexpr Index sums = 1;
  const CgSums* state;
  const float* p;
  const float* q;
  double unit;  ///< the displacement that 1 in p stands for
  float* r;
  double* x;

  template <class Lanes>
  VOXFIT_INLINE auto operator()(Lanes /*lanes*/, Index i, Index /*column*/) const {
    const double alpha = state->pq < 0 ? -state->pr / state->pq : 0;
    const auto moved = Lanes::load(x + i) + alpha * unit * Lanes::load(p + i);
    Lanes::store(x + i, moved);
    Lanes::store(r + i, Lanes::load(r + i) + alpha * Lanes::load(q + i));
    return std::array{moved * moved};
  }
};

}  // namespace voxfit::kernels
