#include "src/app/memory.hpp"

#include "fem/solvers/batch/batch_solver.hpp"
#include "src/base/memory_use.hpp"
#include "src/homogenisation/periodic.hpp"
#include "src/optimise/search.hpp"
#include "src/problem/reduced_batch.hpp"
#include "src/problem/training.hpp"
#include "src/specimen/map_cells.hpp"

namespace voxfit {
namespace {

/// The points, their weights, and a few copies of the rigid motions at them.
constexpr std::size_t per_measured_value = 300;
/// A point that is only kept for the final residuals.
constexpr std::size_t per_pooled_value = 70;
/// The weights of the blocks of two scans, and their residual image.
constexpr std::size_t per_scanned_node = 80;
constexpr std::size_t field_bytes = sizeof(kernels::Node<double>);
// The mesh and the finest level, and the coarse levels, which porous bone makes largest.
constexpr std::size_t per_element = 55;
constexpr std::size_t per_node = 290;
/// A further right side: its forces, its solution, and its vectors on all levels.
constexpr std::size_t per_side_node = 180;

std::size_t solver_bytes(const Analysis& analysis) {
  const fem::Mesh& mesh = analysis.problem.mesh();
  // A time history has its state, and springs on every coarse element.
  const std::size_t per_timed_node = analysis.spec.has_history() ? 11 * field_bytes + 100 : 0;
  // The assembled matrix, or the interface. The factors are counted when they have been planned.
  const std::size_t per_factored_node = analysis.spec.solver.options.factors() ? 4000 : 0;
  const std::size_t fields =
      analysis.spec.homogenised ? 9 : std::max<Index>(analysis.problem.experiments.size(), 1);
  const std::size_t bytes =
      per_element * mesh.element_count() +
      (per_node + per_timed_node + per_factored_node + field_bytes * (fields - 1)) *
          mesh.node_count();
  if (analysis.spec.solver.options.method != fem::Method::relaxation) return bytes;
  // Relaxation stores the void too, and builds its load and its start on the host.
  return bytes + 100 * (mesh.size[0] + 1) * (mesh.size[1] + 1) * (mesh.size[2] + 1);
}

std::size_t basis_bytes(const Analysis& analysis, Command command) {
  const SearchSpec& search = analysis.spec.search;
  const std::size_t genes = analysis.problem.parameters.size();
  std::size_t vectors = 5 + 3 * genes;
  if (search.samples > 0 || search.algorithm == ea::Algorithm::nsga2) vectors += 20 + 9 * genes;
  if (command == Command::sweep) vectors = 20 + Training::most_solves(genes);
  const std::size_t nodes = analysis.problem.mesh().node_count();
  // Every term is kept as a square on the host, and as a triangle on the device.
  const std::size_t terms = analysis.problem.specimen->terms.size() * 2 * sizeof(double) * vectors;
  std::size_t bytes = 16 * analysis.problem.mesh().element_count() + 4 * field_bytes * nodes +
                      ReducedBatch::least_memory;
  for (const Experiment& load : analysis.problem.experiments) {
    if (!load.is_measured() && command == Command::fit) continue;
    // Each mode of a boundary adds one.
    const std::size_t modes =
        load.platens.shapes().cols() + (load.supports.empty() ? 0 : 12 + 3 * genes);
    bytes += (vectors + modes) * (sizeof(kernels::Node<float>) * nodes +
                                  3 * sizeof(double) * load.observation->size() + terms);
  }
  return bytes;
}

std::size_t search_bytes(const Analysis& analysis, Command command) {
  const SearchSpec& search = analysis.spec.search;
  const std::size_t genes = analysis.problem.parameters.size();
  std::size_t bytes = 0;
  if (search.in_full) {
    bytes +=
        fem::BatchSolver::bytes_needed(analysis.problem.mesh(), kernels::block_size) +
        field_bytes * analysis.problem.mesh().node_count() * analysis.problem.experiments.size();
  }
  // A block of rows, a few times over.
  if (command == Command::sweep)
    return bytes + (std::size_t{1} << 19) * (genes + 7 * analysis.problem.experiments.size());
  // The host has the population in its result, and twice in the image of run.h5.
  bytes += ea::Population::bytes_needed(
               genes, population_options(search, analysis.problem.measured().size())) +
           (250 + 120 * genes) * search.population;
  return bytes + (search.samples > 0 ? (32 * genes + 24) * std::max<std::size_t>(
                                                               search.samples, 16384 + 1024 * genes)
                                     : 0);
}

/// A second solver, the solutions with their copies, and the directions of a step.
std::size_t map_bytes(const Analysis& analysis) {
  const MapCells& cells = *analysis.problem.specimen->map_cells;
  constexpr std::size_t directions = 40;
  std::size_t bytes = solver_bytes(analysis) +
                      directions * sizeof(double) * (2 * cells.size() + cells.contacts.size());
  for (const Experiment& load : analysis.problem.experiments) {
    bytes += 5 * field_bytes * load.mesh().node_count() +
             3 * directions * sizeof(double) * load.observation->size();
  }
  return bytes;
}

/// The solver of the box with its margin, and the iteration's vectors.
std::size_t periodic_bytes(const fem::Mesh& mesh) {
  const Triple<Index> margins = periodic_margins(mesh);
  double growth = 1;
  for (Index axis = 0; axis < 3; ++axis)
    growth *= 1 + 2 * static_cast<double>(margins[axis]) / static_cast<double>(mesh.size[axis]);
  return static_cast<std::size_t>(
      growth * static_cast<double>(per_element * mesh.element_count() +
                                   (per_node + 4 * field_bytes) * mesh.node_count()));
}

}  // namespace

Command usual_command(const Problem& problem) {
  if (problem.parameters.size() == 0 || problem.experiments.empty()) return Command::solve;
  return problem.has_measurements() ? Command::fit : Command::sweep;
}

std::size_t memory_needed(const Analysis& analysis, Command command) {
  std::size_t bytes = program_bytes + solver_bytes(analysis);
  for (const Experiment& load : analysis.problem.experiments) {
    bytes += per_measured_value * load.observation->size();
    if (load.observation->measurement().pools)
      bytes += per_pooled_value * load.observation->single_points().values.size();
    if (load.dvc) bytes += per_scanned_node * load.mesh().node_count();
  }
  if (command == Command::fit && analysis.spec.has_map()) bytes += map_bytes(analysis);
  if (analysis.spec.homogenised == Conditions::periodic)
    bytes += periodic_bytes(analysis.problem.mesh());
  return command == Command::solve
             ? bytes
             : bytes + basis_bytes(analysis, command) + search_bytes(analysis, command);
}

std::size_t gpu_memory_needed(const Analysis& analysis, Command command) {
  const Case& spec = analysis.spec;
  const fem::Mesh& mesh = analysis.problem.mesh();
  const bool has_sides = command != Command::solve || spec.homogenised ||
                         std::ranges::any_of(spec.loads, &LoadSpec::has_platen);
  const bool shares =
      spec.solver.options.method == fem::Method::multigrid && mesh.comm().alone() && has_sides;
  const std::size_t sides = shares ? fem::Multigrid::sides_abreast(mesh) - 1 : 0;
  const std::size_t solvers = spec.has_map() ? 2 : 1;
  return memory_needed(analysis, command) + solvers * sides * per_side_node * mesh.node_count();
}

std::string describe_memory(const Analysis& analysis, std::size_t factor_bytes) {
  const auto mib = [&](Command command) {
    return mebibytes(memory_needed(analysis, command) + factor_bytes);
  };
  const Command usual = usual_command(analysis.problem);
  std::string text = fmt::format("memory: a minimum of {} MiB to {}", mib(usual), name_of(usual));
  if (usual == Command::fit) text += fmt::format("; {} to sweep", mib(Command::sweep));
  if (usual != Command::solve) text += fmt::format("; {} to solve", mib(Command::solve));
  if (factor_bytes > 0)
    text += fmt::format("; of that, {} for the factors", mebibytes(factor_bytes));
  return text + "\n";
}

Range memory_for(double elements, Command command) {
  constexpr double porous_nodes = 1.8;
  constexpr double per_basis_node = 350;
  const double node = per_node + (command == Command::solve ? 0 : per_basis_node);
  return {program_bytes + elements * (per_element + per_node),
          program_bytes + elements * (per_element + porous_nodes * node)};
}

}  // namespace voxfit
