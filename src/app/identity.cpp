#include "src/app/identity.hpp"

#include "src/experiment/placement.hpp"

namespace voxfit {
namespace {

/// The numbers that these nodes would have in a mesh of the whole model.
std::vector<double> whole_numbers(const std::vector<fem::Cell>& nodes, const fem::Mesh& mesh) {
  const std::vector<bool> owned = mesh.halo.owned(mesh.node_count());
  std::vector<double> numbers;
  Index next = 0;
  double before = 0;
  for (const fem::Cell& node : nodes) {
    for (; next < owned.size() && fem::sort_key(mesh.nodes[next]) < fem::sort_key(node); ++next)
      before += owned[next] ? 1 : 0;
    numbers.push_back(before);
  }
  mesh.comm().sum(numbers);
  return numbers;
}

/// Release 1 dropped the points that lie just outside the voxels.
Cloud points_inside(const Measurement& measurement, const fem::Mesh& mesh) {
  const Cloud& used = measurement.single_points();
  if (measurement.extrapolated == 0) return used;
  const Locator locator(mesh, used);
  std::vector<Index> inside;
  for (Index p = 0; p < used.size(); ++p) {
    if (locator(used.positions.col(p))) inside.push_back(p);
  }
  return used.subset(inside);
}

/// Of the mesh, the loads and the points that were made of the inputs. It is all that release 1
/// stored, so never change it: jobs that release 1 stopped resume by it.
Checksum checksum_of_model(const Analysis& analysis) {
  const Specimen& specimen = *analysis.problem.specimen;
  const fem::Mesh& mesh = specimen.mesh;
  const std::array start{digest_of(bytes_of(analysis.spec.text)), specimen.digest,
                         digest_of(bytes_of(mesh.spacing)), digest_of(bytes_of(specimen.phases))};
  auto sum = static_cast<Checksum>(joined(start).sum);
  for (const Experiment& load : analysis.problem.experiments) {
    const std::vector<double> numbers = whole_numbers(load.loading.nodes(), mesh);
    const auto in_whole = [&](std::vector<fem::Id> entries) {
      for (fem::Id& entry : entries)
        entry = fem::entry_of(static_cast<Index>(numbers[fem::entry_node(entry)]),
                              fem::entry_component(entry));
      return entries;
    };
    const fem::Entries& held = load.loading.whole_held();
    // What two scans give depends on the device in its last bits.
    if (load.dvc) continue;
    const Cloud used = points_inside(load.observation->measurement(), mesh);
    sum = checksum(sum, in_whole(held.entries), held.values,
                   in_whole(load.loading.whole_forces().entries), used.positions, used.directions,
                   used.values);
  }
  return sum;
}

}  // namespace

Identity identity_of(const Analysis& analysis, const Options& options, const Design* design) {
  // A new option stops the build here, until it is put in one of these groups.
  [[maybe_unused]] const auto& [
      // In the case's text or among its data.
      case_file, case_text, overrides, arrays,
      // Without effect on the answer, but for the seed, which a fit puts in the case's text.
      output, fields, report, keep_tables, device, threads, memory, time_limit, seed, resume,
      progress, truth_file,
      // Of a solve, which has no checkpoint.
      values, values_file, values_text, probe_file, probe_grid, noise,
      // Of a sweep. The first three make its design.
      grid, sobol, table, accuracy] = options;
  const auto with_options = [design, sweep_accuracy = accuracy](Checksum inputs) {
    return design == nullptr ? inputs : checksum(inputs, design->identity(), sweep_accuracy);
  };
  // The mesh counts too, since another version may make another one of the same inputs.
  const Checksum model = checksum_of_model(analysis);
  return {with_options(checksum(analysis.provenance.checksum, model)), with_options(model)};
}

}  // namespace voxfit
