#include "src/studies/analysis.hpp"

#include "src/diagnostics/boundary_checks.hpp"
#include "src/diagnostics/case_checks.hpp"
#include "src/diagnostics/point_checks.hpp"
#include "src/diagnostics/shape_checks.hpp"
#include "src/diagnostics/specimen_checks.hpp"
#include "src/diagnostics/surface_checks.hpp"
#include "src/experiment/repeat_noise.hpp"
#include "src/experiment/table_units.hpp"

namespace voxfit {
namespace {

void add_points(Experiment& experiment, const Inputs& inputs, Index load, Index parameter_count,
                Warnings& warnings) {
  const Table& table = inputs.tables.at(load);
  Measurement measurement =
      place_measurement(experiment.spec.measured.value(), table, experiment.boundaries,
                        experiment.mesh(), experiment.specimen->frame);
  check_placement(experiment, table, measurement, warnings);
  if (MeasuredSpec& measured = *experiment.spec.measured; measured.noise)
    take_noise_from(inputs.noise_tables.at(load), *experiment.specimen, measured, measurement);
  experiment.observe(std::move(measurement), parameter_count);
  check_measured_boundaries(experiment, warnings);
}

}  // namespace

Segmented segment_inputs(const Case& spec, const Inputs& inputs, const Reading& reading) {
  const Scan scan = upright_scan(inputs.scan, inputs.labels, spec.image, inputs.mask);
  const Slab slab(reading, scan.greys, spec.image);
  return {segment_specimen(spec, scan, slab), provenance_of(spec, inputs, scan, slab)};
}

Analysis set_up(const Case& spec, const Inputs& inputs, Segmented segmented,
                const fem::Communicator& comm, const Correlator& correlator) {
  Warnings warnings = spec.warnings;
  check_mass_densities(spec, warnings);
  append(warnings, inputs.warnings);

  Provenance provenance = std::move(segmented.provenance);
  const SharedSpecimen specimen = mesh_specimen(std::move(segmented), comm);
  check_specimen(*specimen, spec, warnings);
  check_surface(*specimen, warnings);
  check_fixtures(*specimen, warnings);

  Problem problem{Parameters(spec.materials), specimen, {}, spec.solver, spec.file.string()};
  for (Index l = 0; l < spec.loads.size(); ++l) {
    if (spec.loads[l].has_scan()) {
      problem.experiments.push_back(scan_experiment(
          spec, l, inputs, specimen, problem.parameters.size(), correlator, warnings));
      continue;
    }
    const Table& table = inputs.tables.at(l);
    LoadSpec load = spec.loads[l];
    if (load.measured) settle_units(*load.measured, table, specimen->frame, warnings);
    Experiment& experiment = problem.experiments.emplace_back(std::move(load), table, specimen);
    if (experiment.spec.measured)
      add_points(experiment, inputs, l, problem.parameters.size(), warnings);
  }
  for (const Experiment& experiment : problem.experiments) {
    if (experiment.boundaries.empty()) continue;
    check_boundaries(experiment, warnings);
    check_region_cut(experiment, warnings);
    check_points(experiment, warnings);
  }
  return {spec, std::move(problem), std::move(warnings), std::move(provenance)};
}

}  // namespace voxfit
