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

TotalVariation::TotalVariation(const MapCells& cells, const VectorXd& ties, double rounding)
    : cells_(&cells), factors_(ties), roundings_(cells.contacts.size()) {
  std::vector<double> of_region;
  of_region.reserve(cells.regions.size());
  for (const MapCells::Region& region : cells.regions)
    of_region.push_back(rounding / lattice_of(cells, region).maxCoeff());
  for (Index e = 0; const Index region : regions_of_contacts(cells))
    roundings_(e++) = of_region[region];
}

double TotalVariation::of(const VectorXd& deviations) const {
  return (factors_ *
          ((jumps(*cells_, deviations).array().square() + roundings_.square()).sqrt() - roundings_))
      .sum();
}

VectorXd TotalVariation::bound_at(const VectorXd& jumps) const {
  return factors_ / (2 * (jumps.array().square() + roundings_.square()).sqrt());
}

}  // namespace voxfit
