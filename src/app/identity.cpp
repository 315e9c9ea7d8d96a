#include "src/app/identity.hpp"

namespace voxfit {
namespace {

/// Of the mesh, the loads and the points that were made of the inputs. It is all that release 1
/// stored, so never change it: jobs that release 1 stopped resume by it.
Checksum checksum_of_model(const Analysis& analysis) {
  const Specimen& specimen = *analysis.problem.specimen;
  const fem::Mesh& mesh = specimen.mesh;
  Checksum sum =
      checksum(analysis.spec.text, mesh.cells, mesh.materials, mesh.spacing, specimen.phases);
  for (const Experiment& load : analysis.problem.experiments) {
    const Cloud& used = load.observation->points();
    sum = checksum(sum, load.loading.held().entries, load.loading.held().values,
                   load.loading.forces().entries, used.positions, used.directions, used.values);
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
