#include "src/studies/scan_loads.hpp"

#include "kernels/runtime/threads.hpp"
#include "src/correlation/smooth_field.hpp"
#include "src/diagnostics/boundary_checks.hpp"
#include "src/diagnostics/scan_checks.hpp"
#include "src/experiment/repeat_noise.hpp"
#include "src/experiment/scan_measurement.hpp"
#include "src/specimen/upright_grid.hpp"

namespace voxfit {
namespace {

/// The false strain and the offset layers of the repeat go into the budget, as a table's do.
void observe_scans(Experiment& experiment, const Table& table, Dvc& dvc, const Dvc* repeat,
                   Index parameter_count) {
  const Specimen& specimen = *experiment.specimen;
  MeasuredSpec& spec = experiment.spec.measured.value();
  Measurement windows =
      place_measurement(spec, table, experiment.boundaries, specimen.mesh, specimen.frame);
  windows.noise_factors = noise_factors_of(dvc, windows.used);
  Measurement greys = grey_measurement(dvc, repeat);
  if (repeat != nullptr) {
    MeasuredSpec with_sigma = spec;
    take_noise_from(table_of(*repeat, specimen.frame), specimen, with_sigma, windows);
    RepeatNoise noise = *windows.noise;
    // The greys tell a false strain from chance far better than overlapping windows do.
    if (fit_smooth_field(repeat->greys.blocks, 1).significance > SmoothField::least_significance)
      noise.gradient = repeat->mean_strain;
    greys.noise = windows.noise = std::make_shared<const RepeatNoise>(std::move(noise));
  }
  if (windows.size() < 2 * (parameter_count + 6)) {
    throw InputError(
        "{}: only {} windows lie in the specimen, too few to check a model; give a smaller 'step'",
        spec.where, windows.size());
  }
  experiment.observe(std::move(windows), parameter_count);
  experiment.observe_greys(std::move(greys), parameter_count);
}

}  // namespace

Experiment scan_experiment(const Case& spec, Index load, const Inputs& inputs,
                           const SharedSpecimen& specimen, Index parameter_count,
                           const Correlator& correlator, Warnings& warnings) {
  LoadSpec own = spec.loads[load];
  MeasuredSpec& measured = own.measured.value();
  const UprightGrid grid = upright_grid(inputs.scan.header(), spec.image);
  const UprightImage reference(grid, inputs.scan, grid.to_file);
  const ScannedSolid solid(*specimen, reference);
  const auto cpu = kernels::open_cpu(kernels::host_threads());
  const auto pair_with = [&](const UprightImage& later, const Path& file) {
    return ScanPair{&reference,    &later,
                    &solid,        correlator.device != nullptr ? correlator.device : cpu.get(),
                    file.string(), correlator.progress};
  };

  const bool fits = !own.boundaries.empty();
  Dvc dvc = correlate(pair_with(inputs.loaded.at(load), measured.file),
                      {measured.window, measured.step, fits});
  measured.window = dvc.window;
  std::optional<Dvc> repeat;
  if (inputs.repeat) {
    measured.noise = spec.image.repeat;
    const ScanPair pair = pair_with(*inputs.repeat, spec.image.repeat.value());
    repeat = correlate(pair, {dvc.window, measured.step});
    dvc.noise = survey_noise(pair, dvc.window);
    dvc.false_strain = repeat->mean_strain;
  }
  check_correlation(own, dvc, specimen->frame, warnings);

  const Table table = table_of(dvc, specimen->frame);
  if (!fits) own.measured.reset();
  Experiment experiment(std::move(own), table, specimen);
  if (fits) {
    observe_scans(experiment, table, dvc, repeat ? &*repeat : nullptr, parameter_count);
    check_measured_boundaries(experiment, warnings);
  }
  experiment.dvc = std::make_shared<const Dvc>(std::move(dvc));
  return experiment;
}

}  // namespace voxfit
