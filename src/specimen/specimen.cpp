#include "src/specimen/specimen.hpp"

#include <numeric>
#include <set>

#include "src/base/errors.hpp"
#include "src/specimen/cuts.hpp"
#include "src/specimen/fixtures.hpp"
#include "src/specimen/loose_parts.hpp"
#include "src/specimen/map_cells.hpp"
#include "src/specimen/orientation.hpp"
#include "src/specimen/regions.hpp"
#include "src/specimen/segmentation.hpp"
#include "src/specimen/surface_error.hpp"

namespace voxfit {

Index WholeSpecimen::removed_voxels() const {
  Index count = 0;
  for (const RemovedPart& part : removed) count += part.voxels;
  return count;
}

std::vector<Index> WholeSpecimen::material_numbers() const {
  std::vector<Index> numbers;
  for (const MaterialSpec& material : materials) {
    // A field's single precision holds these exactly.
    const double label = material.label.value_or(0);
    if (label >= 1 && label <= 1 << 24 && label == std::floor(label))
      numbers.push_back(static_cast<Index>(label));
  }
  if (std::set(numbers.begin(), numbers.end()).size() == materials.size()) return numbers;
  numbers.resize(materials.size());
  std::iota(numbers.begin(), numbers.end(), 1);
  return numbers;
}

Eigen::VectorXd WholeSpecimen::constants(const std::vector<Material>& values) const {
  Eigen::VectorXd all(terms.size());
  for (const fem::Terms::Group& group : terms.groups()) {
    const auto& [m, density] = phases[group.first_material];
    if (group.is_isotropic()) {
      std::ranges::copy(values[m].lame_for(values[m].modulus_at(density)), &all(group.first_term));
    } else {
      std::copy_n(values[m].tensor().begin(), group.terms, &all(group.first_term));
    }
  }
  return all;
}

SegmentedSpecimen segment_specimen(const Case& spec, const Scan& as_read, const Slab& slab) {
  const fem::Communicator& comm = slab.comm;
  const PreparedScan prepared = prepare_scan(spec, as_read, slab);
  const Scan& scan = prepared.scan;
  auto [solid, volume_ratios, unclaimed] = segment(spec, scan, slab);
  WholeSpecimen whole{scan.greys.frame(), spec.materials, {}, {}};
  whole.volume_ratios = std::move(volume_ratios);
  whole.unclaimed = unclaimed;
  slab.progress("finding connected parts");
  const RegionOfInterest region(spec.image, scan, solid.spacing);
  whole.region_cut = region.trim(solid, slab);
  assess_surface(spec, prepared, solid, comm, whole);
  // A fixture may join parts that are loose without it.
  whole.removed = has_fixtures(spec.materials) ? remove_specks(solid, comm)
                                               : remove_loose_parts(spec, whole.frame, solid, comm);
  whole.frame.cuts = find_cuts(spec, prepared.plain, solid, slab);
  whole.element_counts = count_by_material(solid, comm);
  whole.phases = split_into_phases(spec, scan, solid, comm);
  const Eigen::Vector3i shift = add_fixtures(spec, whole, solid, slab);
  for (Index m = 0; m < spec.materials.size(); ++m) {
    if (whole.element_counts[m] > 0) continue;
    throw InputError(
        "{}: claims no voxel of the specimen: all of its voxels lie in removed parts{}",
        spec.materials[m].where, region.is_whole() ? "" : ", or outside the region of interest");
  }
  whole.tissue = find_tissue(spec, whole.phases, solid, region, shift, slab);
  orient_phases(whole, solid, comm);
  if (spec.has_map())
    whole.map_cells = std::make_shared<const MapCells>(spec, prepared, whole, solid, shift, slab);
  whole.elements = comm.count(solid.element_count());
  const auto of_all = [&](const auto& own) {
    return joined(comm.gather(std::vector{digest_of(bytes_of(own))}));
  };
  whole.digest = joined(std::array{of_all(solid.cells), of_all(solid.materials)});
  return {std::move(whole), std::move(solid)};
}

SharedSpecimen mesh_specimen(SegmentedSpecimen segmented, const fem::Communicator& comm) {
  WholeSpecimen& whole = segmented.whole;
  fem::Mesh mesh(std::move(segmented.solid), comm);
  whole.box = box_of(mesh);
  whole.nodes = comm.count(std::ranges::count(mesh.halo.owned(mesh.node_count()), true));
  return std::make_shared<const Specimen>(std::move(whole), std::move(mesh));
}

}  // namespace voxfit
