#include "src/inference/indices.hpp"

#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

constexpr std::size_t first_blocks = 8;
constexpr std::size_t most_blocks = 128;

/// Means over a block of points, with each output taken about a value near its mean.
struct BlockMeans {
  Eigen::ArrayXd values, squares;
  Eigen::ArrayXXd variances;  ///< that each input causes alone, and then those in total
};

/// The first block sets the `centre`.
BlockMeans average_block(const std::function<Eigen::MatrixXd(const Eigen::MatrixXd&)>& function,
                         const Eigen::MatrixXd& both, Eigen::ArrayXd& centre) {
  const Eigen::Index inputs = both.rows() / 2;
  const Eigen::ArrayXXd a = function(both.topRows(inputs));
  Eigen::ArrayXXd b = function(both.bottomRows(inputs));
  if (centre.size() == 0) centre = b.rowwise().mean();
  b.colwise() -= centre;
  BlockMeans means{(a.colwise() - centre + b).rowwise().mean() / 2,
                   ((a.colwise() - centre).square() + b.square()).rowwise().mean() / 2,
                   Eigen::ArrayXXd(a.rows(), 2 * inputs)};
  for (Eigen::Index j = 0; j < inputs; ++j) {
    Eigen::MatrixXd mixed = both.topRows(inputs);
    mixed.row(j) = both.row(inputs + j);
    const Eigen::ArrayXXd change = function(mixed).array() - a;
    means.variances.col(j) = (b * change).rowwise().mean();
    means.variances.col(inputs + j) = change.square().rowwise().mean() / 2;
  }
  return means;
}

SobolIndices pool(const std::vector<BlockMeans>& blocks, const Eigen::ArrayXd& centre) {
  const auto count = static_cast<double>(blocks.size());
  const auto mean_of = [&](const auto& part) {
    Eigen::ArrayXXd sum = part(blocks[0]);
    for (std::size_t k = 1; k < blocks.size(); ++k) sum += part(blocks[k]);
    return Eigen::ArrayXXd(sum / count);
  };
  const Eigen::ArrayXd mean = mean_of(std::mem_fn(&BlockMeans::values));
  const Eigen::ArrayXd variance = mean_of(std::mem_fn(&BlockMeans::squares)) - mean.square();
  const Eigen::ArrayXXd shares = mean_of(std::mem_fn(&BlockMeans::variances)).colwise() / variance;
  const Eigen::ArrayXXd scatter = mean_of([&](const BlockMeans& own) -> Eigen::ArrayXXd {
    return (own.variances - shares.colwise() * (own.squares - mean.square())).square();
  });
  const Eigen::ArrayXXd indices = shares.max(0).min(1);
  return {centre + mean,
          variance.max(0).sqrt(),
          indices.leftCols(indices.cols() / 2),
          indices.rightCols(indices.cols() / 2),
          (scatter.rowwise().maxCoeff() / (count - 1)).sqrt() / variance,
          0};
}

}  // namespace

SobolIndices sobol_indices(const std::function<Eigen::MatrixXd(const Eigen::MatrixXd&)>& function,
                           std::size_t inputs,
                           const std::function<bool(const SobolIndices&)>& enough) {
  const std::size_t points = inputs <= 10 ? 1024 : 256;
  std::vector<BlockMeans> blocks;
  Eigen::ArrayXd centre;
  for (std::size_t count = first_blocks;; count *= 2) {
    while (blocks.size() < count) {
      // Boost's sequence leaves out the origin, so an evenly spread block starts one early.
      const std::size_t first = (first_blocks + blocks.size()) * points - 1;
      blocks.push_back(average_block(function, sobol_points(2 * inputs, first, points), centre));
    }
    SobolIndices indices = pool(blocks, centre);
    indices.evaluations = (inputs + 2) * points * count;
    if (count == most_blocks || enough(indices)) return indices;
  }
}

}  // namespace voxfit
