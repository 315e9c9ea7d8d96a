// Finds windows of one scan in another: by trying whole shifts, and then to a fraction of a voxel.
#pragma once

#include "kernels/images/bspline.hpp"

namespace voxfit::kernels {

/// The zero-normalised cross-correlation of each pattern at each shift, for four shifts at a time.
struct TryShifts {
  static constexpr int edge = 9;
  static constexpr int voxels = edge * edge * edge;
  SplineBox scan;
  const float* patterns;       ///< each with a mean of 0 and a norm of 1
  const Triple<int>* corners;  ///< in `scan`, at the least shift
  int shifts;                  ///< along each axis; a multiple of 4
  Float4* scores;

  VOXFIT_INLINE void operator()(Index i) const {
    const Index row = i / (shifts / 4);
    const Index pattern = row / shifts / shifts;
    const int x = corners[pattern][0] + static_cast<int>(i % (shifts / 4)) * 4;
    const int y = corners[pattern][1] + static_cast<int>(row % shifts);
    const int z = corners[pattern][2] + static_cast<int>(row / shifts % shifts);
    // Greys far from zero would cost the variance its digits.
    const Float4 base = -1.0F * four_from(scan.row(x, y, z));
    Float4 products{};
    Float4 sums{};
    Float4 squares{};
    for (int r = 0; r < edge * edge; ++r) {
      const float* greys = scan.row(x, y + r % edge, z + r / edge);
      const float* own = patterns + pattern * voxels + static_cast<Index>(r) * edge;
      Triple<Float4> part{};
      VOXFIT_UNROLL
      for (int k = 0; k < edge; ++k) {
        const Float4 four = four_from(greys + k) + base;
        part[0] += own[k] * four;
        part[1] += four;
        part[2] += four * four;
      }
      products += part[0];
      sums += part[1];
      squares += part[2];
    }
    for (Index k = 0; k < 4; ++k) {
      const float spread = squares[k] - sums[k] * sums[k] / voxels;
      products[k] = spread > 0 ? products[k] / std::sqrt(spread) : 0;
    }
    scores[i] = products;
  }
};

/// A window, with its start going in and its match coming out.
struct WindowMatch {
  Warp warp;
  Triple<int> centre;  ///< in the texture's box, or beyond it
  int voxels;          ///< that the mask leaves, and that both scans have
  float gain, offset;  ///< deformed grey = gain * reference grey + offset
  float quality;       ///< the zero-normalised cross-correlation
  float residual;      ///< rms, in the reference's greys
  float error;         ///< of a component at the centre in voxels, were the residuals independent
  bool converged;
};

/// Inverse-compositional Gauss-Newton with an affine warp W (Baker and Matthews 2004). Each step
/// regresses g(W x) on f, 1 and the gradient of f times (1, x, y, z). Those columns never change,
/// so their normal matrix is factored once. At the fixed point the noise of g meets only that of f,
/// and not itself, so that interpolating it pulls no way.
struct MatchWindows {
  static constexpr int unknowns = 14;
  static constexpr int most_steps = 30;
  static constexpr double last_step = 3e-3;  ///< in voxels; the next would be far smaller
  static constexpr double longest_step = 3;
  using Vector = std::array<double, unknowns>;
  using Matrix = std::array<Vector, unknowns>;

  const Float4* texture;
  Triple<int> size;
  SplineBox deformed;
  Bounds bounds;
  Triple<int> half;  ///< the voxels on each side of a centre
  int least_voxels;
  WindowMatch* matches;

  /// A window's voxels, about its centre.
  struct Extent {
    Triple<int> centre, low, high;
    Warp start;
    bool inside;  ///< whether all of them start within the deformed scan
    float level;  ///< one of their greys, which is taken off all to keep the digits of the sums
  };

  VOXFIT_INLINE Extent extent_of(const WindowMatch& match) const {
    Extent window{match.centre, {}, {}, match.warp, true, NAN};
    for (Index axis = 0; axis < 3; ++axis) {
      window.low[axis] = std::max(-half[axis], -match.centre[axis]);
      window.high[axis] = std::min(half[axis], size[axis] - 1 - match.centre[axis]);
    }
    for (int k = 0; k < 8; ++k) {
      const auto end = [&](int axis) {
        return (k >> axis & 1) != 0 ? window.high[axis] : window.low[axis];
      };
      window.inside &= bounds.hold(match.warp(end(0), end(1), end(2)));
    }
    return window;
  }

  VOXFIT_INLINE const Float4* row_of(const Extent& window, int y, int z) const {
    return texture +
           (static_cast<long>(window.centre[2] + z) * size[1] + window.centre[1] + y) * size[0] +
           window.centre[0];
  }

  VOXFIT_INLINE bool counts(const Extent& window, const Float4& own, int x, int y, int z) const {
    return !std::isnan(own[3]) && (window.inside || bounds.hold(window.start(x, y, z)));
  }

  /// The lower triangle. Unknown 3 a + i is component i times monomial a, and f and 1 come last.
  VOXFIT_INLINE Matrix normal_matrix(Extent& window) const {
    std::array<std::array<Triple<Float4>, 4>, 4> moments{};
    std::array<Float4, 4> sums{};
    Matrix normal{};
    for (int z = window.low[2]; z <= window.high[2]; ++z) {
      for (int y = window.low[1]; y <= window.high[1]; ++y) {
        const Float4* row = row_of(window, y, z);
        Triple<Triple<Float4>> by_power{};
        std::array<Float4, 2> plain{};
        float squares = 0;
        int count = 0;
        for (int x = window.low[0]; x <= window.high[0]; ++x) {
          if (!counts(window, row[x], x, y, z)) continue;
          if (std::isnan(window.level)) window.level = row[x][3];
          const Float4 own = row[x] + Float4{{0, 0, 0, -window.level}};
          const Triple<Float4> times{own, static_cast<float>(x) * own,
                                     static_cast<float>(x * x) * own};
          VOXFIT_UNROLL
          for (Index k = 0; k < 9; ++k) by_power[k / 3][k % 3] += row[x][k % 3] * times[k / 3];
          plain[0] += own;
          plain[1] += times[1];
          squares += own[3] * own[3];
          ++count;
        }
        if (count == 0) continue;
        // Each monomial is a power of x times a factor that the row shares.
        const std::array<Index, 4> power{0, 1, 0, 0};
        const std::array<float, 4> factor{1, 1, static_cast<float>(y), static_cast<float>(z)};
        VOXFIT_UNROLL
        for (Index a = 0; a < 4; ++a) {
          sums[a] += factor[a] * plain[power[a]];
          VOXFIT_UNROLL
          for (Index k = 0; k < 3 * (a + 1); ++k)
            moments[a][k / 3][k % 3] +=
                (factor[a] * factor[k / 3]) * by_power[power[a] + power[k / 3]][k % 3];
        }
        normal[12][12] += squares;
        normal[13][13] += count;
      }
    }
    for (Index p = 0; p < 12; ++p) {
      for (Index q = 0; q <= p; ++q) normal[p][q] = moments[p / 3][q / 3][p % 3][q % 3];
      normal[12][p] = moments[p / 3][0][p % 3][3];
      normal[13][p] = sums[p / 3][p % 3];
    }
    normal[13][12] = sums[0][3];
    return normal;
  }

  /// Cholesky's, in place. False where the texture leaves an unknown open.
  VOXFIT_INLINE static bool factor(Matrix& matrix) {
    for (int p = 0; p < unknowns; ++p) {
      for (int q = 0; q <= p; ++q) {
        double rest = matrix[p][q];
        for (int k = 0; k < q; ++k) rest -= matrix[p][k] * matrix[q][k];
        if (q == p && !(rest > 1e-5 * matrix[p][p])) return false;
        matrix[p][q] = q < p ? rest / matrix[q][q] : std::sqrt(rest);
      }
    }
    return true;
  }

  /// Divides by the factor, and returns the squared norm.
  VOXFIT_INLINE static double forward(const Matrix& lower, Vector& values) {
    double squares = 0;
    for (int p = 0; p < unknowns; ++p) {
      for (int k = 0; k < p; ++k) values[p] -= lower[p][k] * values[k];
      values[p] /= lower[p][p];
      squares += values[p] * values[p];
    }
    return squares;
  }

  VOXFIT_INLINE static void backward(const Matrix& lower, Vector& values) {
    for (int p = unknowns - 1; p >= 0; --p) {
      for (int k = p + 1; k < unknowns; ++k) values[p] -= lower[k][p] * values[k];
      values[p] /= lower[p][p];
    }
  }

  /// The residuals' products with each column. Returns their sum of squares.
  VOXFIT_INLINE double project(const Extent& window, const WindowMatch& match,
                               Vector& products) const {
    const Warp warp = match.warp;
    const Float4 shift{{0, 0, 0, -window.level}};
    std::array<Float4, 4> sums{};
    double total = 0;
    double squares = 0;
    for (int z = window.low[2]; z <= window.high[2]; ++z) {
      for (int y = window.low[1]; y <= window.high[1]; ++y) {
        const Float4* row = row_of(window, y, z);
        const Float4 middle = warp(0, y, z);
        Float4 plain{};
        Float4 by_x{};
        float sum = 0;
        float square = 0;
        for (int x = window.low[0]; x <= window.high[0]; ++x) {
          if (!counts(window, row[x], x, y, z)) continue;
          const auto along = static_cast<float>(x);
          const float residual =
              deformed.at(middle + along * warp.steps[0]) - (match.gain * row[x][3] + match.offset);
          const Float4 term = residual * (row[x] + shift);
          plain += term;
          by_x += along * term;
          sum += residual;
          square += residual * residual;
        }
        sums[0] += plain;
        sums[1] += by_x;
        sums[2] += static_cast<float>(y) * plain;
        sums[3] += static_cast<float>(z) * plain;
        total += sum;
        squares += square;
      }
    }
    for (Index p = 0; p < 12; ++p) products[p] = sums[p / 3][p % 3];
    products[12] = sums[0][3];
    products[13] = total;
    return squares;
  }

  VOXFIT_INLINE void refine(WindowMatch& match) const {
    Extent window = extent_of(match);
    Matrix lower = normal_matrix(window);
    const double count = lower[13][13];
    const double contrast = lower[12][12] - lower[13][12] * lower[13][12] / count;
    const double steepness = (lower[0][0] + lower[1][1] + lower[2][2]) / 3;
    match.voxels = static_cast<int>(count);
    if (match.voxels < least_voxels || !factor(lower)) return;

    double left = 0;
    for (int step = 0; step < most_steps && !match.converged; ++step) {
      Vector change{};
      left = project(window, match, change);
      left = std::max(left - forward(lower, change), 0.0);
      backward(lower, change);
      match.gain += static_cast<float>(change[12]);
      match.offset += static_cast<float>(change[13] - change[12] * window.level);
      // The length of a step is the shift that changes the greys as much.
      double moved = 0;
      for (int q = 0; q < unknowns; ++q) {
        double sum = 0;
        for (int p = q; p < 12; ++p) sum += lower[p][q] * change[p];
        moved += sum * sum;
      }
      const double length = std::sqrt(moved / steepness) / match.gain;
      if (!(length >= 0 && length < longest_step)) return;
      const Warp before = match.warp;
      for (Index p = 0; p < 12; ++p) {
        (p < 3 ? match.warp.centre : match.warp.steps[p / 3 - 1]) +=
            static_cast<float>(-change[p] / match.gain) * before.steps[p % 3];
      }
      match.converged = length < last_step;
    }
    double variance = 0;
    for (Index axis = 0; axis < 3; ++axis) {
      Vector unit{};
      unit[axis] = 1;
      variance += forward(lower, unit) / 3;
    }
    left /= match.gain * match.gain;
    match.quality = static_cast<float>(std::sqrt(contrast / (contrast + left)));
    match.residual = static_cast<float>(std::sqrt(left / (count - unknowns)));
    match.error = static_cast<float>(match.residual * std::sqrt(variance));
  }

  VOXFIT_INLINE void operator()(Index i) const {
    WindowMatch match = matches[i];
    refine(match);
    matches[i] = match;
  }
};

}  // namespace voxfit::kernels
