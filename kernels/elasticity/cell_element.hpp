// The Galerkin element of a coarse multigrid level.
//
// The energy of a trilinear field in a box with any lambda(x) and mu(x), void included, depends
// only on their moments: the integrals against s_x^a s_y^b s_z^c for a, b and c up to 2. So 54
// numbers stand for the 24 x 24 matrix, and rounding them cannot make a rigid motion cost energy.
// s is the position in the unit cube from a centre of the element's own. With that at the solid's
// centroid, single precision stays accurate for a sliver in a corner of a large box. As in a voxel,
// each strain lacks some of the monomials, which saves half of the work.
//
// A `Cell` gives centre(axis) and moment(constant, m), where m = a + 3 b + 9 c.
#pragma once

#include "kernels/elasticity/coarse_element.hpp"

namespace voxfit::kernels {

/// From corner values to the coefficients of the monomials in s, or the transpose of that.
template <bool Transposed, class V, class Cell>
VOXFIT_INLINE void expand_about_centre(Corners<V>& u, const Cell& cell) {
  VOXFIT_UNROLL
  for (Index c = 0; c < 3; ++c) {
    VOXFIT_UNROLL
    for (Index axis = 0; axis < 3; ++axis) {
      VOXFIT_UNROLL
      for (Index k = 0; k < 8; ++k) {
        if ((k & bit(axis)) != 0) continue;
        V& low = u[k][c];
        V& high = u[k | bit(axis)][c];
        if constexpr (Transposed) {
          high += cell.centre(axis) * low;
          low -= high;
        } else {
          high -= low;
          low += cell.centre(axis) * high;
        }
      }
    }
  }
}

/// Adds the forces of a stress that is one constant times a sum of derivatives. `pairs` lists those
/// as {c, d} for du_c / dx_d.
template <Index Count, class V, class Cell>
VOXFIT_INLINE void add_stress(Corners<V>& forces, const Corners<V>& modes, const Cell& cell,
                              Index constant, const std::array<std::array<Index, 2>, Count>& pairs,
                              const Triple<float>& inverse_size, float factor) {
  Index absent = 0;  // no derivative leaves a monomial with all of these axes
  VOXFIT_UNROLL
  for (Index p = 0; p < Count; ++p) absent |= bit(pairs[p][1]);
  std::array<V, 8> strain;
  VOXFIT_UNROLL
  for (Index k = 0; k < 8; ++k) {
    strain[k] = empty_sum<V>();
    VOXFIT_UNROLL
    for (Index p = 0; p < Count; ++p) {
      const auto [c, d] = pairs[p];
      if ((k & bit(d)) == 0) strain[k] += modes[k | bit(d)][c] * inverse_size[d];
    }
  }
  VOXFIT_UNROLL
  for (Index j = 0; j < 8; ++j) {
    if ((j & absent) == absent) continue;
    V stress = empty_sum<V>();
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) {
      if ((k & absent) != absent) stress += cell.moment(constant, moment_of(j, k)) * strain[k];
    }
    VOXFIT_UNROLL
    for (Index p = 0; p < Count; ++p) {
      const auto [c, d] = pairs[p];
      if ((j & bit(d)) == 0) forces[j | bit(d)][c] += stress * (factor * inverse_size[d]);
    }
  }
}

/// -K u: the forces that the element puts on its corners.
template <class V, class Cell>
VOXFIT_INLINE Corners<V> cell_reactions(Corners<V> u, const Cell& cell,
                                        const Triple<float>& inverse_size) {
  expand_about_centre<false>(u, cell);
  Corners<V> forces;
  VOXFIT_UNROLL
  for (Index k = 0; k < 8; ++k) forces[k] = {empty_sum<V>(), empty_sum<V>(), empty_sum<V>()};
  add_stress<3>(forces, u, cell, 0, {{{0, 0}, {1, 1}, {2, 2}}}, inverse_size, -1);
  VOXFIT_UNROLL
  for (Index c = 0; c < 3; ++c) {
    const Index d = (c + 1) % 3;
    add_stress<1>(forces, u, cell, 1, {{{c, c}}}, inverse_size, -2);
    add_stress<2>(forces, u, cell, 1, {{{c, d}, {d, c}}}, inverse_size, -1);
  }
  expand_about_centre<true>(forces, cell);
  return forces;
}

/// The integral of a constant times the squared derivative along d of corner k's shape function.
template <class Cell>
VOXFIT_INLINE auto cell_slope(const Cell& cell, Index constant, Index k, Index d) {
  // Across d, the shape function is a product of factors (end + s) or (end - s).
  const auto times_square = [&](Index axis, const auto& moment) {
    const bool high = (k & bit(axis)) != 0;
    const auto end = high ? cell.centre(axis) : 1 - cell.centre(axis);
    const Index stride = moment_stride(axis);
    return (end * moment(0) + (high ? 2.0F : -2.0F) * moment(stride)) * end + moment(2 * stride);
  };
  return times_square((d + 1) % 3, [&](Index outer) {
    return times_square((d + 2) % 3,
                        [&](Index inner) { return cell.moment(constant, outer + inner); });
  });
}

template <class V, class Cell>
VOXFIT_INLINE Triple<V> cell_diagonal(const Cell& cell, Index k,
                                      const Triple<float>& inverse_size) {
  Triple<V> shear;
  VOXFIT_UNROLL
  for (Index d = 0; d < 3; ++d)
    shear[d] = cell_slope(cell, 1, k, d) * (inverse_size[d] * inverse_size[d]);
  Triple<V> diagonal;
  VOXFIT_UNROLL
  for (Index c = 0; c < 3; ++c) {
    diagonal[c] = shear[0] + shear[1] + shear[2] + shear[c] +
                  cell_slope(cell, 0, k, c) * (inverse_size[c] * inverse_size[c]);
  }
  return diagonal;
}

/// Turns a child's moments into its share of its parent's, whose s is half the child's plus
/// `shift`.
template <class V>
VOXFIT_INLINE void move_moments(Moments<V>& moments, const Triple<float>& shift) {
  VOXFIT_UNROLL
  for (Index axis = 0; axis < 3; ++axis) {
    const Index stride = moment_stride(axis);
    VOXFIT_UNROLL
    for (Index m = 0; m < moment_count; ++m) {
      if (m / stride % 3 != 0) continue;
      const V moved = shift[axis] * moments[m];
      moments[m + 2 * stride] =
          0.25F * moments[m + 2 * stride] + shift[axis] * (moments[m + stride] + moved);
      moments[m + stride] = 0.5F * moments[m + stride] + moved;
    }
  }
}

}  // namespace voxfit::kernels
