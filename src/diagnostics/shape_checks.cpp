#include "src/diagnostics/shape_checks.hpp"

#include "fem/mesh/shares.hpp"

namespace voxfit {
namespace {

/// A cap that touches less than this share of a usual cross-section leaves most struts unloaded.
constexpr double least_contact = 1.0 / 3;
/// A specimen with fewer voxels in a layer is a drawing, or too small to judge.
constexpr double least_judged_layer = 100;
/// A cut through less than this share of a cross-section is only a few tips.
constexpr double least_region_cut = 0.02;

/// The scanned elements that have a fixture next to them on this side, in its half of the mesh.
double count_contacts(const Specimen& specimen, fem::Side face) {
  const fem::Mesh& mesh = specimen.mesh;
  const auto is_fixture = [&](Index e) {
    return specimen.materials[specimen.material_of(e)].fixture;
  };
  const double middle = specimen.tissue.cells.cast<double>().center()(face.axis);
  const int step = face.upper ? 1 : -1;
  const auto counts = [&](Index e) {
    return !is_fixture(e) && (mesh.cells[e][face.axis] + step > middle) == face.upper;
  };
  double count = 0;
  for (Index e = 0; e < mesh.element_count(); ++e) {
    if (!counts(e)) continue;
    Triple<long> next{mesh.cells[e][0], mesh.cells[e][1], mesh.cells[e][2]};
    next[face.axis] += step;
    if (const auto other = mesh.find(next); other && is_fixture(*other)) ++count;
  }
  for (const auto& [element, side, beyond] : find_joins(mesh, mesh.comm(), is_fixture)) {
    if (side == face && beyond == 1 && counts(element)) ++count;
  }
  return mesh.comm().sum(count);
}

}  // namespace

void check_fixtures(const Specimen& specimen, Warnings& warnings) {
  const Tissue& tissue = specimen.tissue;
  for (const MaterialSpec& material : specimen.materials) {
    for (const fem::Side face : material.shape.faces) {
      const double usual =
          static_cast<double>(tissue.elements) / (tissue.cells.sizes()(face.axis) + 1);
      const double width = material.shape.width.value_or(HUGE_VAL);
      const auto [u, v] = face.other_axes();
      const auto extent = [&](Index axis) {
        return (tissue.cells.sizes()(axis) + 1) * specimen.mesh.spacing[axis];
      };
      // An indenter is meant to touch little.
      if (usual < least_judged_layer || width < std::min(extent(u), extent(v))) continue;
      const double contacts = count_contacts(specimen, face);
      if (contacts >= least_contact * usual) continue;
      warn(
          warnings, code::rough_end,
          "{} touches only {:.0f} voxels at {}{}, and a layer of the specimen has about {:.0f}. If "
          "that end is rough, give the fixture a larger 'embedding', in mm",
          material.where, contacts, column_keys[face.axis], face.upper ? '+' : '-', usual);
    }
  }
}

void check_region_cut(const Experiment& load, Warnings& warnings) {
  const Specimen& specimen = *load.specimen;
  if (specimen.region_cut.empty() || !load.is_measured()) return;
  const fem::Mesh& mesh = specimen.mesh;
  std::vector<bool> held(mesh.node_count());
  for (const fem::Boundary& boundary : load.boundaries) {
    const std::vector<bool> own = mark_nodes(boundary.region, mesh);
    std::transform(own.begin(), own.end(), held.begin(), held.begin(), std::logical_or());
  }
  double loose = 0;
  for (const fem::Cell& cell : specimen.region_cut) {
    const auto element = mesh.find({cell[0], cell[1], cell[2]});
    bool is_loose = element.has_value();
    for (Index k = 0; k < 8 && is_loose; ++k) is_loose = !held[mesh.corner(*element, k)];
    if (is_loose) ++loose;
  }
  loose = mesh.comm().sum(loose);
  // A usual cross-section is the volume to the power of 2/3.
  if (loose <= least_region_cut * std::pow(std::cbrt(specimen.tissue.elements), 2)) return;
  warn(warnings, code::crop_cut,
       "{}: the region of interest cuts through the specimen beside {:.0f} voxels that no boundary "
       "holds. The model lacks what the rest carries, so the moduli may be far off; leave out only "
       "what bears no load, such as a holder",
       load.spec.where, loose);
}

}  // namespace voxfit
