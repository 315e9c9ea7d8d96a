#include "src/studies/analysis.hpp"

#include "src/diagnostics/boundary_checks.hpp"
#include "src/diagnostics/case_checks.hpp"
#include "src/diagnostics/point_checks.hpp"
#include "src/diagnostics/shape_checks.hpp"
#include "src/diagnostics/specimen_checks.hpp"
#include "src/diagnostics/surface_checks.hpp"
#include "src/experiment/repeat_noise.hpp"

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

Analysis set_up(const Case& spec, const Inputs& inputs) {
  Warnings warnings = spec.warnings;
  check_mass_densities(spec, warnings);
  append(warnings, inputs.warnings);

  const SharedSpecimen specimen =
      build_specimen(spec, upright_scan(inputs.scan, inputs.labels, spec.image, inputs.mask));
  check_specimen(*specimen, spec.loads, warnings);
  check_surface(*specimen, warnings);
  check_fixtures(*specimen, warnings);

  Problem problem{Parameters(spec.materials), specimen, {}, spec.solver, spec.file.string()};
  for (Index l = 0; l < spec.loads.size(); ++l) {
    const Table& table = inputs.tables.at(l);
    Experiment& experiment = problem.experiments.emplace_back(spec.loads[l], table, specimen);
    if (experiment.spec.measured)
      add_points(experiment, inputs, l, problem.parameters.size(), warnings);
  }
  for (const Experiment& experiment : problem.experiments) {
    check_boundaries(experiment, warnings);
    check_region_cut(experiment, warnings);
    check_points(experiment, warnings);
  }
  return {spec, std::move(problem), std::move(warnings), provenance_of(spec, inputs)};
}

}  // namespace voxfit
