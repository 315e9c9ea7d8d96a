// The misfit of a whole population on the reduced model.
#pragma once

#include <cmath>

#include "kernels/runtime/portable.hpp"

namespace voxfit::kernels {

/// Solves the reduced model of one load for each individual, and compares it with the data.
///
/// Coordinate 0 belongs to the prescribed displacements and is always 1; coordinates 1 to `size`
/// are the unknowns. The amounts of the supports' modes follow, which only FitModes makes other
/// than 0. A term is the A or B of one material.
struct ReducedMisfit {
  using Real = double;
  Index size;
  Index modes;
  Index terms;
  Index reaction_count;
  const double* stiffness;   ///< [row][column <= row][term], for rows 1 to size
  const double* forces;      ///< [coordinate]
  const double* comparison;  ///< [row][coordinate]: its product's norm is the displacement misfit
  const double* reactions;   ///< for each: an offset, then [coordinate][term]; in units of sigma
  const double* constants;
  double* scratch;  ///< scratch_fields() values an individual
  double* squares;  ///< blocked: the sums of squares of the displacements and of the reactions

  VOXFIT_INLINE static Index row_start(Index row) { return row * (row + 1) / 2 - 1; }
  VOXFIT_INLINE Index coordinate_count() const { return 1 + size + modes; }
  VOXFIT_INLINE Index scratch_fields() const { return row_start(size + 1) + coordinate_count(); }

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    using V = typename Lanes::Value;
    double* coordinates = coordinates_of(i);
    factorise(constants + blocked(i, 0, terms), factor_of<Lanes>(i));
    substitute(factor_of<Lanes>(i), coordinates);
    for (Index j = size + 1; j < coordinate_count(); ++j)
      Lanes::store(coordinates + j * block_size, V{});

    const Index count = coordinate_count();

    V displacement_squares{};
    for (Index row = 0; row < count; ++row) {
      const V residual = combine<Lanes>(comparison + row * count, coordinates, count);
      displacement_squares += residual * residual;
    }
    V reaction_squares{};
    for (Index r = 0; r < reaction_count; ++r) {
      const V residual = reaction<Lanes>(i, r);
      reaction_squares += residual * residual;
    }
    Lanes::store(squares + blocked(i, 0, 2), displacement_squares);
    Lanes::store(squares + blocked(i, 1, 2), reaction_squares);
  }

  template <class Lanes>
  VOXFIT_INLINE typename Lanes::Value reaction(Index i, Index r) const {
    const double* coordinates = coordinates_of(i);
    const double* own = constants + blocked(i, 0, terms);
    const double* weights = weights_of(r);
    auto sum = typename Lanes::Value{} + weights[0];
    for (Index j = 0; j < coordinate_count(); ++j)
      sum += combine<Lanes>(weights + 1 + j * terms, own, terms) * at<Lanes>(coordinates, j);
    return sum;
  }

  template <class Lanes>
  VOXFIT_INLINE static auto at(const double* fields, Index j) {
    return Lanes::load(fields + j * block_size);
  }

  template <class Lanes>
  VOXFIT_INLINE static auto combine(const double* weights, const double* fields, Index count) {
    // A density law has hundreds of terms, and a single sum would wait for itself.
    std::array<typename Lanes::Value, 4> sums{};
    Index j = 0;
    for (; j + 4 <= count; j += 4) {
      VOXFIT_UNROLL
      for (Index k = 0; k < 4; ++k) sums[k] += weights[j + k] * at<Lanes>(fields, j + k);
    }
    for (; j < count; ++j) sums[0] += weights[j] * at<Lanes>(fields, j);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  VOXFIT_INLINE const double* weights_of(Index reaction) const {
    return reactions + reaction * (1 + coordinate_count() * terms);
  }

  /// The coordinates follow the factors of a block.
  VOXFIT_INLINE double* coordinates_of(Index i) const {
    return scratch + blocked(i, row_start(size + 1), scratch_fields());
  }

  /// Row r holds the substituted force, the row of L, and 1 / D.
  template <class Lanes>
  struct Factor {
    /// Threads side by side coalesce, while a pack needs its cache lines to itself.
    static constexpr Index stride = Lanes::width == 1 ? block_size : Lanes::width;
    double* entries;

    VOXFIT_INLINE auto operator()(Index row, Index column) const {
      return Lanes::load(entries + (row_start(row) + column) * stride);
    }
    VOXFIT_INLINE void set(Index row, Index column, const typename Lanes::Value& value) const {
      Lanes::store(entries + (row_start(row) + column) * stride, value);
    }
  };

  template <class Lanes>
  VOXFIT_INLINE Factor<Lanes> factor_of(Index i) const {
    const Index lane = i % Factor<Lanes>::stride;
    const Index before = i % block_size - lane;
    return {scratch + blocked(i - before, 0, scratch_fields()) + before * row_start(size + 1)};
  }

  /// The stiffness in one column of `Rows` rows.
  template <class Lanes, Index Rows = 1>
  VOXFIT_INLINE auto assemble(const double* own, Index row, Index column) const {
    const double* by_term = stiffness + column * terms;
    std::array<typename Lanes::Value, Rows> sums{};
    if constexpr (Rows == 1) {
      sums[0] = combine<Lanes>(by_term + row_start(row) * terms, own, terms);
    } else {
      for (Index t = 0; t < terms; ++t) {
        const auto constant = at<Lanes>(own, t);
        VOXFIT_UNROLL
        for (Index r = 0; r < Rows; ++r)
          sums[r] += by_term[row_start(row + r) * terms + t] * constant;
      }
    }
    return sums;
  }

  /// L D L' row by row, with the forward substitution. Rows go in groups where they can, which
  /// read the factor once and do not wait for each other's sums.
  template <class Lanes>
  VOXFIT_INLINE void factorise(const double* own, Factor<Lanes> factor) const {
    constexpr Index group = 6;
    for (Index row = 1, done = 1; row <= size; ++row) {
      if ((size + 1 - row) % group == 0) {
        eliminate<group>(own, factor, row, 1, row);
        done = row;
      }
      eliminate<1>(own, factor, row, done, row);
      divide(own, factor, row);
    }
  }

  /// Leaves L D in some columns of `Rows` rows.
  template <Index Rows, class Lanes>
  VOXFIT_INLINE void eliminate(const double* own, Factor<Lanes> factor, Index row, Index begin,
                               Index end) const {
    for (Index column = begin; column < end; ++column) {
      auto sums = assemble<Lanes, Rows>(own, row, column);
      for (Index k = 1; k < column; ++k) {
        const auto above = factor(column, k);
        VOXFIT_UNROLL
        for (Index r = 0; r < Rows; ++r) sums[r] -= factor(row + r, k) * above;
      }
      VOXFIT_UNROLL
      for (Index r = 0; r < Rows; ++r) factor.set(row + r, column, sums[r]);
    }
  }

  /// Turns a row of L D into that of the factor.
  template <class Lanes>
  VOXFIT_INLINE void divide(const double* own, Factor<Lanes> factor, Index row) const {
    auto force = forces[row] - assemble<Lanes>(own, row, 0)[0];
    auto pivot = assemble<Lanes>(own, row, row)[0];
    for (Index column = 1; column < row; ++column) {
      const auto multiplier = factor(row, column) * factor(column, column);
      pivot -= factor(row, column) * multiplier;
      force -= multiplier * factor(column, 0);
      factor.set(row, column, multiplier);
    }
    factor.set(row, 0, force);
    factor.set(row, row, 1.0 / pivot);
  }

  template <class Lanes>
  VOXFIT_INLINE void substitute(Factor<Lanes> factor, double* coordinates) const {
    for (Index j = size; j >= 1; --j) {
      auto value = factor(j, 0) * factor(j, j);
      for (Index row = j + 1; row <= size; ++row)
        value -= factor(row, j) * at<Lanes>(coordinates, row);
      Lanes::store(coordinates + j * block_size, value);
    }
    Lanes::store(coordinates, typename Lanes::Value{} + 1.0);
  }
};

/// Every reaction of a load, from the coordinates that ReducedMisfit left in its scratch.
struct ReducedReactions {
  using Real = double;
  ReducedMisfit solved;  ///< whose `reactions` are those wanted here, in newtons
  Index stride;
  double* values;  ///< [reaction][individual]

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    for (Index r = 0; r < solved.reaction_count; ++r)
      Lanes::store(values + r * stride + i, solved.reaction<Lanes>(i, r));
  }
};

/// Turns a sum of squares into -2 log likelihood, up to a constant. With a known sigma that is the
/// sum itself. An unknown sigma takes its best value for each individual.
struct NoiseModel {
  double freedom;  ///< the residuals' degrees of freedom; 0 for a known sigma
  double floor;    ///< the least sum of squares that the noise is believed to have

  VOXFIT_INLINE double deviance(double squares) const {
    return freedom > 0 ? freedom * std::log((squares + floor) / freedom) : squares;
  }
};

/// Adds one load's misfit to the fitness, or starts it.
struct AddMisfit {
  NoiseModel noise;
  const double* squares;
  bool first;
  double* fitness;

  VOXFIT_INLINE void operator()(Index i) const {
    fitness[i] = (first ? 0 : fitness[i]) + noise.deviance(squares[blocked(i, 0, 2)]) +
                 squares[blocked(i, 1, 2)];
  }
};

}  // namespace voxfit::kernels
