// The best amounts of the supports' modes, for a whole population on the reduced model.
#pragma once

#include "kernels/elasticity/reduced.hpp"

namespace voxfit::kernels {

/// Follows ReducedMisfit, whose factors it uses, and whose coordinates and squares it replaces. The
/// residuals are linear in the amounts, so modified Gram-Schmidt on the modes' responses finds the
/// best. The squares of the modes' priors count among those of the reactions.
struct FitModes {
  using Real = double;

  ReducedMisfit solved;
  const double* coupling;  ///< [mode][row 1 to size][term]
  const double* priors;    ///< for each mode, 1 over the standard deviation of its amount
  double weight;           ///< of the displacements' residuals: 1 over an unknown sigma
  double* work;            ///< work_fields() values an individual

  /// A response is its residuals (of displacements, reactions and priors), then its coordinates.
  VOXFIT_INLINE Index residual_count() const {
    return solved.coordinate_count() + solved.reaction_count + solved.modes;
  }
  VOXFIT_INLINE Index response_fields() const {
    return residual_count() + solved.coordinate_count();
  }
  /// The modes' responses, the solution's, and each reaction's derivative by each coordinate.
  VOXFIT_INLINE Index work_fields() const {
    return (solved.modes + 1) * response_fields() +
           solved.reaction_count * solved.coordinate_count();
  }
  VOXFIT_INLINE double* response(Index i, Index mode) const {
    return work + blocked(i, mode * response_fields(), work_fields());
  }

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    using V = typename Lanes::Value;
    const Index count = solved.coordinate_count();
    const Index coordinates = residual_count() * block_size;
    double* solution = response(i, solved.modes);
    differentiate_reactions<Lanes>(i);
    for (Index j = 0; j < count; ++j)
      set<Lanes>(solution + coordinates, j, get<Lanes>(solved.coordinates_of(i), j));

    for (Index mode = 0; mode <= solved.modes; ++mode) {
      double* own = response(i, mode);
      if (mode < solved.modes) solve_mode<Lanes>(i, mode, own + coordinates);
      find_residuals<Lanes>(i, own + coordinates, own);
    }
    for (Index mode = 0; mode < solved.modes; ++mode) {
      const double* own = response(i, mode);
      const V inverse = 1.0 / dot<Lanes>(own, own, residual_count());
      for (Index later = mode + 1; later <= solved.modes; ++later) {
        double* other = response(i, later);
        const V share = dot<Lanes>(own, other, residual_count()) * inverse;
        for (Index k = 0; k < response_fields(); ++k)
          set<Lanes>(other, k, get<Lanes>(other, k) - share * get<Lanes>(own, k));
      }
    }

    for (Index j = 0; j < count; ++j)
      set<Lanes>(solved.coordinates_of(i), j, get<Lanes>(solution + coordinates, j));
    const double* others = solution + count * block_size;
    Lanes::store(solved.squares + blocked(i, 0, 2),
                 dot<Lanes>(solution, solution, count) * (1 / (weight * weight)));
    Lanes::store(solved.squares + blocked(i, 1, 2),
                 dot<Lanes>(others, others, residual_count() - count));
  }

  template <class Lanes>
  VOXFIT_INLINE static typename Lanes::Value get(const double* fields, Index j) {
    return Lanes::load(fields + j * block_size);
  }

  template <class Lanes>
  VOXFIT_INLINE static void set(double* fields, Index j, const typename Lanes::Value& value) {
    Lanes::store(fields + j * block_size, value);
  }

  template <class Lanes>
  VOXFIT_INLINE static typename Lanes::Value dot(const double* a, const double* b, Index count) {
    typename Lanes::Value sum{};
    for (Index j = 0; j < count; ++j) sum += get<Lanes>(a, j) * get<Lanes>(b, j);
    return sum;
  }

  /// The sum over the terms of these weights times the individual's constants.
  template <class Lanes>
  VOXFIT_INLINE typename Lanes::Value assemble(Index i, const double* by_term) const {
    return ReducedMisfit::combine<Lanes>(by_term, solved.constants + blocked(i, 0, solved.terms),
                                         solved.terms);
  }

  /// A reaction's offset goes with coordinate 0, which is 0 in a mode's response.
  template <class Lanes>
  VOXFIT_INLINE void differentiate_reactions(Index i) const {
    const Index count = solved.coordinate_count();
    for (Index r = 0; r < solved.reaction_count; ++r) {
      const double* weights = solved.weights_of(r);
      for (Index j = 0; j < count; ++j) {
        set<Lanes>(response(i, solved.modes + 1), r * count + j,
                   assemble<Lanes>(i, weights + 1 + j * solved.terms) + (j == 0 ? weights[0] : 0));
      }
    }
  }

  template <class Lanes>
  VOXFIT_INLINE void solve_mode(Index i, Index mode, double* coordinates) const {
    using V = typename Lanes::Value;
    const Index size = solved.size;
    const auto factor = solved.factor_of<Lanes>(i);
    for (Index j = 0; j < solved.coordinate_count(); ++j)
      set<Lanes>(coordinates, j, V{} + (j == 1 + size + mode ? 1.0 : 0.0));
    for (Index row = 1; row <= size; ++row) {
      V value = V{} - assemble<Lanes>(i, coupling + (mode * size + row - 1) * solved.terms);
      for (Index k = 1; k < row; ++k) value -= factor(row, k) * get<Lanes>(coordinates, k);
      set<Lanes>(coordinates, row, value);
    }
    for (Index j = size; j >= 1; --j) {
      V value = get<Lanes>(coordinates, j) * factor(j, j);
      for (Index row = j + 1; row <= size; ++row)
        value -= factor(row, j) * get<Lanes>(coordinates, row);
      set<Lanes>(coordinates, j, value);
    }
  }

  template <class Lanes>
  VOXFIT_INLINE void find_residuals(Index i, const double* coordinates, double* residuals) const {
    const Index count = solved.coordinate_count();
    for (Index row = 0; row < count; ++row) {
      set<Lanes>(residuals, row,
                 weight * ReducedMisfit::combine<Lanes>(solved.comparison + row * count,
                                                        coordinates, count));
    }
    for (Index r = 0; r < solved.reaction_count; ++r) {
      const double* derivatives = response(i, solved.modes + 1) + r * count * block_size;
      set<Lanes>(residuals, count + r, dot<Lanes>(derivatives, coordinates, count));
    }
    for (Index mode = 0; mode < solved.modes; ++mode) {
      set<Lanes>(residuals, count + solved.reaction_count + mode,
                 priors[mode] * get<Lanes>(coordinates, 1 + solved.size + mode));
    }
  }
};

}  // namespace voxfit::kernels
