#include "src/maps/total_variation.hpp"

namespace voxfit {

using Eigen::VectorXd;

std::vector<Index> regions_of_contacts(const MapCells& cells) {
  std::vector<Index> numbers;
  numbers.reserve(cells.contacts.size());
  for (const MapCells::Contact& contact : cells.contacts) {
    numbers.push_back(
        std::ranges::upper_bound(cells.regions, contact.first, {}, &MapCells::Region::first) -
        cells.regions.begin() - 1);
  }
  return numbers;
}

Eigen::Array3i lattice_of(const MapCells& cells, const MapCells::Region& region) {
  Eigen::AlignedBox3i box;
  for (const MapCells::Cell& cell : std::span(cells.cells).subspan(region.first, region.count))
    box.extend(Eigen::Vector3i(cell.place[0], cell.place[1], cell.place[2]));
  return box.sizes().array() + 1;
}

TotalVariation::TotalVariation(const MapCells& cells, const VectorXd& weights, double rounding)
    : cells_(&cells), factors_(cells.contacts.size()), roundings_(cells.contacts.size()) {
  std::vector<double> of_region;
  of_region.reserve(cells.regions.size());
  for (const MapCells::Region& region : cells.regions)
    of_region.push_back(rounding / lattice_of(cells, region).maxCoeff());
  for (Index e = 0; const Index region : regions_of_contacts(cells)) {
    factors_(e) = weights(region) * cells.contacts[e].area;
    roundings_(e++) = of_region[region];
  }
}

double TotalVariation::of(const VectorXd& deviations) const {
  return (factors_ *
          ((jumps(*cells_, deviations).array().square() + roundings_.square()).sqrt() - roundings_))
      .sum();
}

VectorXd TotalVariation::bound_at(const VectorXd& jumps) const {
  return factors_ / (2 * (jumps.array().square() + roundings_.square()).sqrt());
}

VectorXd balancing_weights(const MapCells& cells, const Eigen::MatrixXd& gradients) {
  const std::vector<Index> regions = regions_of_contacts(cells);
  VectorXd conductances(regions.size());
  VectorXd volumes = VectorXd::Zero(std::ssize(cells.regions));
  for (Index e = 0; e < regions.size(); ++e) {
    conductances(e) = cells.contacts[e].area / cells.regions[regions[e]].edge;
    volumes(regions[e]) += cells.contacts[e].area * cells.regions[regions[e]].edge;
  }
  const Laplacian laplacian(cells, conductances);
  VectorXd squares = VectorXd::Zero(volumes.size());
  for (const auto& gradient : gradients.colwise()) {
    const VectorXd drops = jumps(cells, laplacian.solve(gradient));
    for (Index e = 0; e < regions.size(); ++e)
      squares(regions[e]) += conductances(e) * drops(e) * drops(e);
  }
  return 2 * (squares.array() / volumes.array() / static_cast<double>(gradients.cols())).sqrt();
}

}  // namespace voxfit
