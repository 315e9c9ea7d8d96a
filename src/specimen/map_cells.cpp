#include "src/specimen/map_cells.hpp"

#include "fem/mesh/shares.hpp"
#include "kernels/runtime/threads.hpp"
#include "src/base/errors.hpp"

namespace voxfit {
namespace {

constexpr Index most_map_cells = 1'000'000;
constexpr double most_sampled_greys = 1.1e6;
/// Neighbouring cells whose solids do not touch are still likely to be alike. They count as
/// touching over this share of the smaller one's cross-section.
constexpr double least_contact = 0.05;

std::uint64_t key_of(Index material, const fem::Cell& place) {
  return material << 48 | fem::sort_key(place);
}

GreySample sample_greys(const UprightImage& image, const Frame& frame, const Slab& slab) {
  Index step = 1;
  GreySample sample{image.size(), {}, {}};
  while (static_cast<double>(VoxelBox{{}, sample.size}.count()) > most_sampled_greys) {
    ++step;
    for (Index axis = 0; axis < 3; ++axis)
      sample.size[axis] = (image.size()[axis] + step - 1) / step;
  }
  sample.first = frame.crop_box.min() + to_vector(image.spacing()) / 2;
  sample.step = static_cast<double>(step) * to_vector(image.spacing());
  const VoxelBox own = slab.slices_of(image);
  std::vector<double> row(image.size()[0]);
  for (Index z = (own.first[2] + step - 1) / step * step; std::cmp_less(z, own.end(2)); z += step) {
    for (Index y = 0; y < image.size()[1]; y += step) {
      image.read_row(y, z, row);
      for (Index x = 0; x < row.size(); x += step)
        sample.greys.push_back(static_cast<float>(row[x]));
    }
  }
  sample.greys = slab.comm.gather(std::move(sample.greys));
  return sample;
}

}  // namespace

MapCells::MapCells(const Case& spec, const PreparedScan& prepared, const WholeSpecimen& whole,
                   const fem::Solid& solid, Eigen::Vector3i moved, const Slab& slab)
    : greys(sample_greys(prepared.plain.greys, whole.frame, slab)), shift_(std::move(moved)) {
  const Eigen::Array3d spacing = to_vector(solid.spacing);
  for (const MaterialSpec& material : spec.materials)
    scales_.emplace_back((spacing / (material.map ? material.map->edge : HUGE_VAL)).min(1));
  add_cells(spec, prepared.scan, whole, solid, slab.comm);
  for (Index first = 0; first < size(); first += regions.back().count) {
    const Index m = cells[first].material;
    const Index count = std::ranges::count(cells, m, &Cell::material);
    regions.push_back({m, first, count, std::max(spec.materials[m].map->edge, spacing.minCoeff())});
    if (count > 1) continue;
    throw InputError("{}: a map with cells of {:g} mm has only one; lengths are mm",
                     spec.materials[m].where, regions.back().edge);
  }
  add_contacts(whole, solid, slab.comm);
  join_loose_cells();
}

fem::Cell MapCells::place_of(Index material, const fem::Cell& voxel) const {
  fem::Cell place{};
  for (Index axis = 0; axis < 3; ++axis)
    place[axis] =
        static_cast<std::uint16_t>((voxel[axis] - shift_(axis) + 0.5) * scales_[material](axis));
  return place;
}

fem::Id MapCells::find(Index material, const fem::Cell& place) const {
  const auto found = std::ranges::lower_bound(keys_, key_of(material, place));
  return found != keys_.end() && *found == key_of(material, place) ? found - keys_.begin()
                                                                   : fem::no_id;
}

fem::Id MapCells::cell_of(Index material, const fem::Cell& voxel) const {
  return scales_[material](0) == 0 ? fem::no_id : find(material, place_of(material, voxel));
}

std::vector<fem::Id> MapCells::of_elements(const WholeSpecimen& whole,
                                           const fem::Solid& solid) const {
  std::vector<fem::Id> numbers(solid.element_count());
  kernels::in_parallel(numbers.size(), [&](Index e) {
    numbers[e] = cell_of(whole.phases[solid.materials[e]].material, solid.cells[e]);
  });
  return numbers;
}

Eigen::VectorXd MapCells::volumes(const Region& region) const {
  return Eigen::VectorXd::NullaryExpr(region.count,
                                      [&](Index i) { return cells[region.first + i].volume; });
}

void MapCells::add_cells(const Case& spec, const Scan& scan, const WholeSpecimen& whole,
                         const fem::Solid& solid, const fem::Communicator& comm) {
  const auto material_of = [&](Index e) { return whole.phases[solid.materials[e]].material; };
  std::vector<fem::Id> mapped;
  for (fem::Id e = 0; e < solid.element_count(); ++e) {
    if (!spec.materials[material_of(e)].map) continue;
    mapped.push_back(e);
    const std::uint64_t key = key_of(material_of(e), place_of(material_of(e), solid.cells[e]));
    if (keys_.empty() || keys_.back() != key) keys_.push_back(key);
  }
  for (int pass = 0; pass < 2; ++pass) {
    if (pass == 1) keys_ = comm.gather(std::move(keys_));
    std::ranges::sort(keys_);
    keys_.erase(std::unique(keys_.begin(), keys_.end()), keys_.end());
  }
  if (keys_.size() > most_map_cells) {
    throw InputError("{}: its maps have {} cells, and the limit is {}; raise 'map'",
                     spec.file.string(), keys_.size(), most_map_cells);
  }

  fem::Solid scanned = select(solid, mapped);
  for (fem::Cell& cell : scanned.cells)
    cell = fem::cell_at(cell[0] - shift_.x(), cell[1] - shift_.y(), cell[2] - shift_.z());
  const std::vector<double> element_greys = mean_greys(spec, scan, scanned);
  Eigen::MatrixXd sums = Eigen::MatrixXd::Zero(5, std::ssize(keys_));
  for (Index i = 0; i < mapped.size(); ++i) {
    const auto [x, y, z] = solid.cells[mapped[i]];
    sums.col(cell_of(material_of(mapped[i]), {x, y, z})) +=
        Eigen::Vector<double, 5>(x + 0.5, y + 0.5, z + 0.5, element_greys[i], 1);
  }
  sums = summed(comm, std::move(sums));
  const Eigen::Vector3d spacing = to_vector(solid.spacing);
  for (const std::uint64_t key : keys_) {
    const Eigen::Vector<double, 5> own = sums.col(std::ssize(cells));
    cells.push_back({key >> 48, fem::cell_at(key, key >> 16, key >> 32), own(4) * spacing.prod(),
                     own.head<3>().cwiseProduct(spacing) / own(4), own(3) / own(4)});
  }
}

void MapCells::add_contacts(const WholeSpecimen& whole, const fem::Solid& solid,
                            const fem::Communicator& comm) {
  const std::vector<fem::Id> numbers = of_elements(whole, solid);
  // For each cell, the elements' faces towards the next cell along each axis.
  Eigen::Matrix3Xd faces = Eigen::Matrix3Xd::Zero(3, std::ssize(cells));
  const auto touch = [&](Index own, Index other, Index axis) {
    if (own != other && own != fem::no_id && other != fem::no_id &&
        cells[own].material == cells[other].material)
      ++faces.col(own)(axis);
  };
  for (Index e = 0; e < numbers.size(); ++e) {
    for (Index axis = 0; axis < 3 && numbers[e] != fem::no_id; ++axis) {
      Triple<long> next{solid.cells[e][0], solid.cells[e][1], solid.cells[e][2]};
      ++next[axis];
      if (const auto other = solid.find(next)) touch(numbers[e], numbers[*other], axis);
    }
  }
  for (const auto& [element, side, beyond] :
       find_joins(solid, comm, [&](fem::Id e) { return numbers[e]; })) {
    if (side.upper) touch(numbers[element], beyond, side.axis);
  }
  faces = summed(comm, std::move(faces));

  for (const Region& region : regions) {
    for (fem::Id c = region.first; c < region.first + region.count; ++c) {
      for (Index axis = 0; axis < 3; ++axis) {
        fem::Cell place = cells[c].place;
        ++place[axis];
        const fem::Id next = find(region.material, place);
        if (next == fem::no_id) continue;
        const double touching = faces(axis, c) * 8 * solid.corner_volume() / solid.spacing[axis];
        const double section = std::min(cells[c].volume, cells[next].volume) / region.edge;
        contacts.push_back({c, next, std::max(touching, least_contact * section)});
      }
    }
  }
}

/// Nothing else would keep a small, separate piece of a material from any modulus at all.
void MapCells::join_loose_cells() {
  fem::DisjointSets pieces(size());
  for (const Contact& contact : contacts) pieces.unite(contact.first, contact.second);
  for (const Region& region : regions) {
    for (fem::Id c = region.first + 1; c < region.first + region.count; ++c) {
      if (pieces.root(c) == pieces.root(c - 1)) continue;
      pieces.unite(c - 1, c);
      contacts.push_back(
          {c - 1, c, std::pow(std::max(cells[c - 1].volume, cells[c].volume), 2.0 / 3)});
    }
  }
}

}  // namespace voxfit
