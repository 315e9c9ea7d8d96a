#include "src/maps/penalty_weights.hpp"

#include "src/base/statistics.hpp"
#include "src/maps/total_variation.hpp"

namespace voxfit {
namespace {

using Eigen::ArrayXd;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr int lawson_passes = 6;
/// Keeps an idle contact's share from vanishing, which would make the Laplacian singular.
constexpr double kept_share = 0.2;
/// Outlines are sought in the map under a Gaussian whose sigma is this share of a region's length.
constexpr double outline_blur = 1.0 / 12;
/// A tie is halved where that map changes by this much over one sigma, and by this many times its
/// median change, which is taken for noise.
constexpr double clear_outline = 0.02;
constexpr double clear_of_noise = 4;
constexpr double least_relief = 0.25;

struct Network {
  const MapCells& cells;
  std::vector<Index> regions = regions_of_contacts(cells);

  ArrayXd areas() const {
    return ArrayXd::NullaryExpr(regions.size(), [&](Index e) { return cells.contacts[e].area; });
  }

  ArrayXd sums(const ArrayXd& values) const {
    ArrayXd all = ArrayXd::Zero(std::ssize(cells.regions));
    for (Index e = 0; e < regions.size(); ++e) all(regions[e]) += values(e);
    return all;
  }

  /// For each region, by the contacts' shares.
  ArrayXd rms(const ArrayXd& values, const ArrayXd& shares) const {
    return (sums(shares * values.square()) / sums(shares)).sqrt().max(1e-100);
  }

  /// At each contact, the flux per area, in the root mean square over the gradients. Of all fluxes
  /// that balance a gradient, this has the least sum of squares by the shares.
  ArrayXd pulls(const ArrayXd& areas, const ArrayXd& shares, const MatrixXd& gradients) const {
    const Laplacian laplacian(cells, areas.square() / shares);
    ArrayXd squares = ArrayXd::Zero(areas.size());
    for (const auto& gradient : gradients.colwise())
      squares += jumps(cells, laplacian.solve(gradient)).array().square();
    return areas / shares * (squares / static_cast<double>(gradients.cols())).sqrt();
  }
};

}  // namespace

VectorXd typical_pulls(const MapCells& cells, const MatrixXd& gradients) {
  const Network network{cells};
  const ArrayXd areas = network.areas();
  return network.rms(network.pulls(areas, areas, gradients), areas);
}

VectorXd holding_areas(const MapCells& cells, const MatrixXd& gradients) {
  const Network network{cells};
  const ArrayXd areas = network.areas();
  const ArrayXd pulls = network.pulls(areas, areas, gradients);
  return areas * (pulls / network.rms(pulls, areas)(network.regions)).max(1);
}

VectorXd holding_weights(const MapCells& cells, const VectorXd& areas, const MatrixXd& gradients) {
  const Network network{cells};
  ArrayXd sum = ArrayXd::Zero(std::ssize(cells.regions));
  for (const auto& gradient : gradients.colwise()) {
    // Lawson's iteration: the shares gather at the bottlenecks, and the mean tends to the maximum.
    ArrayXd shares = areas;
    ArrayXd hardest;
    for (int pass = 0; pass < lawson_passes; ++pass) {
      const ArrayXd pulls = network.pulls(areas, shares, gradient);
      hardest = network.rms(pulls, shares);
      shares *= kept_share + pulls / hardest(network.regions);
    }
    sum += hardest;
  }
  return 2 * sum / static_cast<double>(gradients.cols());
}

VectorXd outline_reliefs(const MapCells& cells, const VectorXd& deviations) {
  const std::vector<Index> regions = regions_of_contacts(cells);
  const ArrayXd sigmas = ArrayXd::NullaryExpr(std::ssize(cells.regions), [&](Index r) {
    return std::max(outline_blur * lattice_of(cells, cells.regions[r]).maxCoeff(), 1.0);
  });
  // By diffusion, in steps that are stable among six neighbours.
  const auto steps = static_cast<Index>(std::ceil(4 * sigmas.square().maxCoeff()));
  const Laplacian diffusion(cells, sigmas(regions).square() / (2 * static_cast<double>(steps)));
  VectorXd blurred = deviations;
  for (Index step = 0; step < steps; ++step) blurred -= diffusion.times(blurred);
  const ArrayXd slopes = jumps(cells, blurred).array().abs() * sigmas(regions);
  const double clear = std::max(clear_outline, clear_of_noise * median(slopes.matrix()));
  return (1 + (slopes / clear).square().square()).inverse().max(least_relief);
}

}  // namespace voxfit
