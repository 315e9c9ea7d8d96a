#include "src/surface/filter.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

namespace voxfit::surface {
namespace {

/// A scanner's taps reach this many sigma, beyond which lies 0.1% of their sum.
constexpr double scanning_reach = 3.3;

Index mirrored(long index, Index size) {
  const auto period = static_cast<long>(2 * size);
  const long place = (index % period + period) % period;
  return std::min(place, period - 1 - place);
}

/// Scales weights from input `first` on to a sum of 1, and folds those beyond the ends back.
Taps folded(long first, const std::vector<double>& weights, Index inputs) {
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  Index low = inputs;
  Index high = 0;
  for (long k = 0; k < std::ssize(weights); ++k) {
    low = std::min(low, mirrored(first + k, inputs));
    high = std::max(high, mirrored(first + k, inputs));
  }
  Taps taps{low, std::vector<float>(high + 1 - low)};
  for (long k = 0; k < std::ssize(weights); ++k)
    taps.weights[mirrored(first + k, inputs) - low] += static_cast<float>(weights[k] / sum);
  return taps;
}

/// The same weights for each output, centred on its `split` inputs.
std::vector<Taps> convolution(Index outputs, const std::vector<double>& weights, Index split = 1) {
  std::vector<Taps> all;
  all.reserve(outputs);
  const auto before = static_cast<long>(weights.size() - split) / 2;
  for (Index i = 0; i < outputs; ++i)
    all.push_back(folded(static_cast<long>(i * split) - before, weights, outputs * split));
  return all;
}

/// Keys's six-point cubic (IEEE Trans. ASSP 29, 1981), which blurs far less than a linear one.
double cubic_weight(double distance) {
  const double s = std::abs(distance);
  if (s < 1) return (4.0 / 3 * s - 7.0 / 3) * s * s + 1;
  if (s < 2) return ((-7.0 / 12 * s + 3) * s - 59.0 / 12) * s + 2.5;
  return s < 3 ? ((s / 12 - 2.0 / 3) * s + 1.75) * s - 1.5 : 0;
}

/// The mean of the pieces `first` to `end` of voxels that are split by `refine`.
Taps mean_of_pieces(long first, long end, long refine, bool cubic, Index inputs) {
  const long reach = cubic ? 3 : 0;
  const long low = first / refine - reach;
  std::vector<double> weights((end - 1) / refine + reach + 1 - low);
  for (long piece = first; piece < end; ++piece) {
    const double centre = (static_cast<double>(piece) + 0.5) / static_cast<double>(refine) - 0.5;
    for (long voxel = piece / refine - reach; voxel <= piece / refine + reach; ++voxel)
      weights[voxel - low] += cubic ? cubic_weight(centre - static_cast<double>(voxel)) : 1;
  }
  return folded(low, weights, inputs);
}

void transpose(const float* in, float* out, Index m, Index n) {
  const auto from = Eigen::MatrixXf::Map(in, n, m);
  auto to = Eigen::MatrixXf::Map(out, m, n);
  if (m < 4 || n < 4) {
    to = from.transpose();
    return;
  }
  // Eigen transposes 4 x 4 values in registers. The last blocks overlap those before.
  for (Index row = 0; row < m; row += 4) {
    for (Index column = 0; column < n; column += 4) {
      const Index i = std::min(row, m - 4);
      const Index j = std::min(column, n - 4);
      Eigen::Matrix4f block = from.block<4, 4>(j, i);
      block.transposeInPlace();
      to.block<4, 4>(i, j) = block;
    }
  }
}

/// Along x and y. The pass along x needs transposed planes, so it works on the smaller ones.
Volume filter_planes(const Volume& in, const Filter& filter) {
  const auto [nx, ny, nz] = in.size;
  const Index mx = filter[0].size();
  const Index my = filter[1].size();
  Volume out{{mx, my, nz}, Eigen::ArrayXf(mx * my * nz)};
  Eigen::ArrayXf one(std::max(nx, mx) * std::max(ny, my));
  Eigen::ArrayXf other(one.size());
  const auto along_x = [&](const float* from, float* to, Index rows) {
    transpose(from, other.data(), rows, nx);
    weigh_rows(filter[0], other.data(), one.data(), rows);
    transpose(one.data(), to, mx, rows);
  };
  for (Index z = 0; z < nz; ++z) {
    const float* from = in.values.data() + z * nx * ny;
    float* to = out.values.data() + z * mx * my;
    if (my <= ny) {
      weigh_rows(filter[1], from, one.data(), nx);
      along_x(one.data(), to, my);
    } else {
      along_x(from, other.data(), ny);
      weigh_rows(filter[1], other.data(), to, mx);
    }
  }
  return out;
}

Volume filter_depth(const Volume& in, const Filter& filter) {
  Volume out{{in.size[0], in.size[1], filter[2].size()}};
  out.values.resize(count_of(out.size));
  weigh_rows(filter[2], in.values.data(), out.values.data(), in.size[0] * in.size[1]);
  return out;
}

}  // namespace

Volume filtered(const Volume& volume, const Filter& filter) {
  return filter[2].size() <= volume.size[2] ? filter_planes(filter_depth(volume, filter), filter)
                                            : filter_depth(filter_planes(volume, filter), filter);
}

std::vector<double> gaussian_weights(double sigma) {
  const long radius = std::lround(4 * sigma);
  if (radius == 0) return {1};
  std::vector<double> weights;
  for (long k = -radius; k <= radius; ++k)
    weights.push_back(std::exp(-std::pow(static_cast<double>(k) / sigma, 2) / 2));
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= sum;
  return weights;
}

Filter smoothing(const Size& size, const Point& sigma) {
  Filter filter;
  for (Index axis = 0; axis < 3; ++axis)
    filter[axis] = convolution(size[axis], gaussian_weights(sigma[axis]));
  return filter;
}

Filter scanning(const Size& size, const Point& sigma, Index split) {
  const double cell = 1 / static_cast<double>(split);
  Filter filter;
  for (Index axis = 0; axis < 3; ++axis) {
    // A cell's value is a mean already, which has the variance cell^2 / 12.
    const double rest = std::sqrt(std::max(sigma[axis] * sigma[axis] - cell * cell / 12, 1e-4));
    std::vector<double> weights(split + 2 * std::lround(scanning_reach * rest / cell));
    for (Index k = 0; k < weights.size(); ++k) {
      const double x =
          cell * (static_cast<double>(k) - static_cast<double>(weights.size() - 1) / 2);
      weights[k] = std::erf((x + 0.5) / rest / std::numbers::sqrt2) -
                   std::erf((x - 0.5) / rest / std::numbers::sqrt2);
    }
    filter[axis] = convolution(size[axis], weights, split);
  }
  return filter;
}

Filter resampling(const Size& size, const Box& part, Index refine, Index coarsen,
                  Interpolation interpolation) {
  const auto pieces = static_cast<long>(refine);
  const auto step = static_cast<long>(coarsen);
  Filter filter;
  for (Index axis = 0; axis < 3; ++axis) {
    const long end = part.end(axis) * pieces;
    for (long first = part.first[axis] * pieces; first < end; first += step) {
      filter[axis].push_back(mean_of_pieces(first, std::min(first + step, end), pieces,
                                            interpolation == Interpolation::cubic && refine > 1,
                                            size[axis]));
    }
  }
  return filter;
}

Volume dilated(const Volume& marks, const Size& radius) {
  if (!(marks.values.maxCoeff() > 0)) return marks;
  Filter filter;
  for (Index axis = 0; axis < 3; ++axis)
    filter[axis] = convolution(marks.size[axis], std::vector<double>(2 * radius[axis] + 1, 1));
  Volume spread = filtered(marks, filter);
  spread.values = (spread.values > 0).cast<float>();
  return spread;
}

}  // namespace voxfit::surface
