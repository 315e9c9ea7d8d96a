#include "src/maps/resolution.hpp"

#include "fem/dense/algebra.hpp"
#include "src/inference/estimates.hpp"

namespace voxfit {
namespace {

using Eigen::ArrayXd;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// The largest blocks are this share of a region's length, and each size is this much smaller than
/// the last.
constexpr double largest_block = 1.0 / 3;
constexpr double block_ratio = 1.3;
/// With less of a region resolved by any size, the map has no resolution at all.
constexpr double least_resolved_share = 0.05;

/// Far from the points, a block changes only the three forces and three moments that reach them.
/// More neighbours than that can mimic it.
constexpr Eigen::Index mimics = 7;

/// The nearest first.
const auto steps_to_neighbours = [] {
  std::array<Eigen::Vector3i, 26> steps;
  for (int i = 0; i < 26; ++i) {
    const int place = i + (i < 13 ? 0 : 1);
    steps[i] = {place % 3 - 1, place / 3 % 3 - 1, place / 9 - 1};
  }
  std::ranges::stable_sort(steps, {},
                           [](const Eigen::Vector3i& step) { return step.squaredNorm(); });
  return steps;
}();

/// For each cell of a region, what holds for the block that it lies in.
struct BlockErrors {
  ArrayXd volume, error, scatter;
};

struct BlockMeter {
  const MapCells& cells;
  const MapCells::Region& region;
  MatrixXd gradients;  ///< a column for each of the region's cells
  double noise_factor;
  const VectorXd& ties;
  VectorXd deviations;

  /// Of blocks of `size` cells, on a lattice that is moved by half of that along the axes in
  /// `shift`.
  BlockErrors on_lattice(Index size, Index shift) const {
    std::vector<fem::Cell> places(region.count);
    for (Index c = 0; c < region.count; ++c) {
      // From 1, so that every block has a place before it.
      for (Index axis = 0; axis < 3; ++axis)
        places[c][axis] =
            1 +
            (cells.cells[region.first + c].place[axis] + (shift >> axis & 1) * (size / 2)) / size;
    }
    std::vector<fem::Cell> blocks = places;
    fem::make_set(blocks);
    std::vector<Eigen::Index> block_of;
    MatrixXd sums = MatrixXd::Zero(gradients.rows(), std::ssize(blocks));
    Eigen::Array3Xd moments = Eigen::Array3Xd::Zero(3, sums.cols());
    for (Index c = 0; c < region.count; ++c) {
      block_of.push_back(fem::place_of(blocks, places[c]).value());
      sums.col(block_of[c]) += gradients.col(c);
      moments.col(block_of[c]) += cells.cells[region.first + c].volume *
                                  Eigen::Array3d(1, deviations(c), deviations(c) * deviations(c));
    }
    ArrayXd holds = ArrayXd::Zero(sums.cols());
    for (Index e = 0; e < cells.contacts.size(); ++e) {
      const auto& [first, second, area] = cells.contacts[e];
      if (cells.cells[first].material != region.material) continue;
      const std::array ends{block_of[first - region.first], block_of[second - region.first]};
      for (const Eigen::Index end : ends) holds(end) += ends[0] == ends[1] ? 0 : ties(e);
    }
    const ArrayXd information =
        ArrayXd::NullaryExpr(sums.cols(), [&](Index b) { return information_of(blocks, sums, b); });
    const ArrayXd errors =
        (noise_factor * noise_factor / information + (holds / (2 * information)).square()).sqrt();
    const ArrayXd volumes = moments.row(0);
    const ArrayXd variances =
        moments.row(2).transpose() / volumes - (moments.row(1).transpose() / volumes).square();
    return {volumes(block_of), errors(block_of), ArrayXd(variances.max(0).sqrt())(block_of)};
  }

  static double information_of(const std::vector<fem::Cell>& blocks, const MatrixXd& sums,
                               Index block) {
    MatrixXd basis(sums.rows(), mimics);
    Eigen::Index count = 0;
    const auto beyond = [&](Index other) {
      VectorXd rest = sums.col(other);
      for (Eigen::Index k = 0; k < count; ++k) rest -= basis.col(k).dot(rest) * basis.col(k);
      return rest;
    };
    for (const Eigen::Vector3i& step : steps_to_neighbours) {
      fem::Cell place = blocks[block];
      for (int axis = 0; axis < 3; ++axis) place[axis] += step(axis);
      if (const auto other = fem::place_of(blocks, place); other && count < mimics) {
        const VectorXd rest = beyond(*other);
        basis.col(count++) = rest.normalized();
      }
    }
    return std::max(beyond(block).squaredNorm() / static_cast<double>(sums.rows() - count), 1e-100);
  }

  /// Each cell takes the fullest of its blocks, so that a sliver at the surface does not count.
  BlockErrors of_size(Index size) const {
    BlockErrors best = on_lattice(size, 0);
    for (Index shift = 1; shift < 8 && size > 1; ++shift) {
      const BlockErrors own = on_lattice(size, shift);
      const auto fuller = (own.volume > best.volume * (1 + 1e-9)).eval();
      best = {fuller.select(own.volume, best.volume), fuller.select(own.error, best.error),
              fuller.select(own.scatter, best.scatter)};
    }
    return best;
  }
};

}  // namespace

RegionErrors region_errors(const MapCells& cells, const MapCells::Region& region,
                           const MatrixXd& gradients, double noise_factor, const VectorXd& ties,
                           const VectorXd& deviations) {
  const BlockMeter meter{
      cells,        region, gradients.middleRows(region.first, region.count).transpose(),
      noise_factor, ties,   deviations.segment(region.first, region.count)};
  const ArrayXd volumes = cells.volumes(region);
  const auto resolved_volume = [&](const BlockErrors& blocks) {
    return (blocks.error <= resolved_error).select(volumes, 0).sum();
  };
  Index size = std::max(std::lround(largest_block * lattice_of(cells, region).maxCoeff()), 1L);
  BlockErrors blocks = meter.of_size(size);
  const double within_reach = resolved_volume(blocks);
  const bool resolves = within_reach >= least_resolved_share * volumes.sum();
  while (resolves && size > 1) {
    const Index smaller =
        std::min<Index>(size - 1, std::lround(static_cast<double>(size) / block_ratio));
    BlockErrors finer = meter.of_size(smaller);
    if (resolved_volume(finer) < within_reach / 2) break;
    size = smaller;
    blocks = std::move(finer);
  }
  RegionErrors found{resolves ? static_cast<double>(size) * region.edge : HUGE_VAL,
                     (blocks.error.square() + blocks.scatter.square()).sqrt(),
                     {}};
  for (const double error : blocks.error) found.resolved.push_back(error <= loosest_error);
  return found;
}

}  // namespace voxfit
