#include "src/app/identity.hpp"

namespace voxfit {
namespace {

/// Never change this: it lets jobs resume that release 1 stopped.
Checksum checksum_of_release_1(const Analysis& analysis) {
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
  Identity identity{with_options(analysis.provenance.checksum), std::nullopt};
  if (resume) identity.of_release_1 = with_options(checksum_of_release_1(analysis));
  return identity;
}

}  // namespace voxfit
