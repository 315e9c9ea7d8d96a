#include "src/maps/laplacian.hpp"

#include "fem/dense/algebra.hpp"
#include "fem/mesh/grouping.hpp"

namespace voxfit {
namespace {

using Eigen::VectorXd;

constexpr Index most_inverted_cells = 150;
constexpr Index most_graph_levels = 18;
/// Cells are merged across an edge that has this share of the strongest weight at both its ends, so
/// that the two sides of a step stay apart.
constexpr double strong_share = 0.1;
constexpr double jacobi_damping = 0.7;
/// Merged cells are too stiff, so their corrections fall short.
constexpr double merged_correction = 1.5;
constexpr int most_graph_steps = 12;
constexpr double graph_reduction = 1e-3;

}  // namespace

VectorXd jumps(const MapCells& cells, const VectorXd& x) {
  VectorXd all(cells.contacts.size());
  for (Index e = 0; e < cells.contacts.size(); ++e)
    all(e) = x(cells.contacts[e].first) - x(cells.contacts[e].second);
  return all;
}

void remove_means(const MapCells& cells, VectorXd& x) {
  for (const MapCells::Region& region : cells.regions) {
    const VectorXd volumes = cells.volumes(region);
    auto own = x.segment(region.first, region.count);
    own.array() -= own.dot(volumes) / volumes.sum();
  }
}

VectorXd Laplacian::Level::times(const VectorXd& x) const {
  VectorXd product = VectorXd::Zero(x.size());
  for (const auto& [first, second, weight] : edges) {
    const double flux = weight * (x(first) - x(second));
    product(first) += flux;
    product(second) -= flux;
  }
  return product;
}

Laplacian::Laplacian(const MapCells& cells, const VectorXd& weights) : cells_(&cells), levels_(1) {
  for (const MapCells::Cell& cell : cells.cells) levels_[0].places.push_back(cell.place);
  for (Index e = 0; e < cells.contacts.size(); ++e)
    levels_[0].edges.push_back({cells.contacts[e].first, cells.contacts[e].second, weights(e)});
  while (levels_.back().places.size() > most_inverted_cells && levels_.size() < most_graph_levels)
    levels_.push_back(coarsen(levels_.back()));
  for (Level& level : levels_) {
    VectorXd diagonal = VectorXd::Zero(std::ssize(level.places));
    for (const auto& [first, second, weight] : level.edges) {
      diagonal(first) += weight;
      diagonal(second) += weight;
    }
    level.inverse_diagonal = (diagonal.array() > 0).select(diagonal.cwiseInverse(), 0);
  }
  const Index size = levels_.back().places.size();
  if (size > most_inverted_cells) return;
  Eigen::MatrixXd matrix(size, size);
  for (Index j = 0; j < size; ++j) matrix.col(j) = levels_.back().times(VectorXd::Unit(size, j));
  coarsest_inverse_ = dense::invert_semidefinite(matrix);
}

/// Merges the strongly joined cells in each block of 2 x 2 x 2 places.
Laplacian::Level Laplacian::coarsen(Level& fine) {
  const auto block = [&](Index c) {
    return fem::cell_at(fine.places[c][0] / 2, fine.places[c][1] / 2, fine.places[c][2] / 2);
  };
  std::vector<double> strongest(fine.places.size());
  for (const auto& [first, second, weight] : fine.edges) {
    for (const fem::Id end : {first, second}) strongest[end] = std::max(strongest[end], weight);
  }
  fem::DisjointSets merged(fine.places.size());
  for (const auto& [first, second, weight] : fine.edges) {
    const auto [weaker, stronger] = std::minmax(strongest[first], strongest[second]);
    if (weight >= std::min(strong_share * stronger, weaker) && block(first) == block(second))
      merged.unite(first, second);
  }
  Index count = 0;
  std::tie(fine.parents, count) = std::move(merged).number();
  Level coarse{std::vector<fem::Cell>(count), {}};
  for (Index c = 0; c < fine.places.size(); ++c) coarse.places[fine.parents[c]] = block(c);

  const auto ends = [&](Index e) -> std::pair<fem::Id, fem::Id> {
    return std::minmax(fine.parents[fine.edges[e].first], fine.parents[fine.edges[e].second]);
  };
  const fem::Groups rows =
      fem::group_by(fine.edges.size(), count, [&](Index e) { return ends(e).first; });
  std::vector<Index> last_edge_to(count, SIZE_MAX);
  for (fem::Id row = 0; row < count; ++row) {
    for (const fem::Id e : rows[row]) {
      const fem::Id other = ends(e).second;
      if (other == row) continue;
      if (last_edge_to[other] == SIZE_MAX || coarse.edges[last_edge_to[other]].first != row) {
        last_edge_to[other] = coarse.edges.size();
        coarse.edges.push_back({row, other, 0});
      }
      coarse.edges[last_edge_to[other]].weight += fine.edges[e].weight;
    }
  }
  return coarse;
}

VectorXd Laplacian::cycle(Index level, const VectorXd& source) const {  // NOLINT(misc-no-recursion)
  const Level& own = levels_[level];
  const bool last = level + 1 == levels_.size();
  if (last && coarsest_inverse_.size() > 0) return coarsest_inverse_ * source;
  VectorXd x = jacobi_damping * own.inverse_diagonal.cwiseProduct(source);
  if (last) return x;
  const VectorXd residual = source - own.times(x);
  VectorXd coarse = VectorXd::Zero(std::ssize(levels_[level + 1].places));
  for (Index c = 0; c < own.parents.size(); ++c) coarse(own.parents[c]) += residual(c);
  coarse = cycle(level + 1, coarse);
  for (Index c = 0; c < own.parents.size(); ++c) x(c) += merged_correction * coarse(own.parents[c]);
  return x + jacobi_damping * own.inverse_diagonal.cwiseProduct(source - own.times(x));
}

/// Conjugate gradients around a V-cycle.
VectorXd Laplacian::solve(VectorXd source) const {
  for (const MapCells::Region& region : cells_->regions) {
    const VectorXd volumes = cells_->volumes(region);
    auto own = source.segment(region.first, region.count);
    own -= own.sum() / volumes.sum() * volumes;
  }
  VectorXd x = VectorXd::Zero(source.size());
  VectorXd direction = cycle(0, source);
  double energy = direction.dot(source);
  const double enough = graph_reduction * energy;
  for (int step = 0; step < most_graph_steps && energy > enough; ++step) {
    const VectorXd product = times(direction);
    const double length = energy / direction.dot(product);
    if (!std::isfinite(length)) break;
    x += length * direction;
    source -= length * product;
    const VectorXd next = cycle(0, source);
    const double before = std::exchange(energy, next.dot(source));
    direction = next + energy / before * direction;
  }
  remove_means(*cells_, x);
  return x;
}

}  // namespace voxfit
