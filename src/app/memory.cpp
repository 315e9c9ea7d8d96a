#include "src/app/memory.hpp"

#include "fem/solvers/batch/batch_solver.hpp"
#include "src/base/errors.hpp"
#include "src/optimise/search.hpp"
#include "src/problem/reduced_batch.hpp"
#include "src/problem/training.hpp"

namespace voxfit {
namespace {

constexpr std::size_t program_bytes = std::size_t{40} << 20;
/// The points, their weights, and a few copies of the rigid motions at them.
constexpr std::size_t per_measured_value = 300;
constexpr std::size_t field_bytes = sizeof(kernels::Node<double>);

std::size_t solver_bytes(const Model& model) {
  // The mesh and the finest level, and the coarse levels, which porous bone makes largest.
  constexpr std::size_t per_element = 55;
  constexpr std::size_t per_node = 290;
  const fem::Mesh& mesh = model.mesh;
  // A time history has its state, and springs on every coarse element.
  const std::size_t per_timed_node = model.spec.has_history() ? 11 * field_bytes + 100 : 0;
  // The assembled matrix, or the interface. The factors are counted when they have been planned.
  const std::size_t per_factored_node = model.spec.solver.options.factors() ? 4000 : 0;
  const std::size_t bytes =
      per_element * mesh.element_count() +
      (per_node + per_timed_node + per_factored_node + field_bytes * (model.loads.size() - 1)) *
          mesh.node_count();
  if (model.spec.solver.options.method != fem::Method::relaxation) return bytes;
  // It stores the void too, and builds its load and its start on the host.
  return bytes + 100 * (mesh.size[0] + 1) * (mesh.size[1] + 1) * (mesh.size[2] + 1);
}

std::size_t basis_bytes(const Model& model, Work work) {
  const SearchSpec& search = model.spec.search;
  const std::size_t genes = model.parameters.size();
  std::size_t vectors = 5 + 3 * genes;
  if (search.samples > 0 || search.algorithm == ea::Algorithm::nsga2) vectors += 20 + 9 * genes;
  if (work == Work::sweep) vectors = 20 + Coverage::most_solves(genes);
  const std::size_t nodes = model.mesh.node_count();
  // Every term is kept as a square on the host, and as a triangle on the device.
  const std::size_t terms = 2 * model.phases.size() * 2 * sizeof(double) * vectors;
  std::size_t bytes =
      16 * model.mesh.element_count() + 4 * field_bytes * nodes + ReducedBatch::least_memory;
  for (const Load& load : model.loads) {
    if (load.comparison.empty() && work == Work::fit) continue;
    bytes += vectors * (sizeof(kernels::Node<float>) * nodes +
                        3 * sizeof(double) * load.comparison.value_count() + terms);
  }
  return bytes;
}

std::size_t search_bytes(const Model& model, Work work) {
  const SearchSpec& search = model.spec.search;
  const std::size_t genes = model.parameters.size();
  std::size_t bytes = 0;
  if (search.in_full) {
    bytes += fem::BatchSolver::bytes_needed(model.mesh, kernels::block_size) +
             field_bytes * model.mesh.node_count() * model.loads.size();
  }
  // A block of rows, a few times over.
  if (work == Work::sweep) return bytes + (std::size_t{1} << 19) * (genes + 7 * model.loads.size());
  // The host has the population in its result, and twice in the image of run.h5.
  bytes += ea::Population::bytes_needed(genes, population_options(model)) +
           (250 + 120 * genes) * search.population;
  return bytes + (search.samples > 0 ? (32 * genes + 24) * std::max<std::size_t>(
                                                               search.samples, 16384 + 1024 * genes)
                                     : 0);
}

/// Tried on the real image, since pores close and struts break as it is coarsened.
std::optional<Index> coarsen_that_fits(const Model& model, Work work, std::size_t limit,
                                       const Arrays& arrays) {
  if (limit <= program_bytes) return std::nullopt;
  Case spec = model.spec;
  try {
    const Inputs inputs = read_inputs(spec, arrays);
    for (int step = 0; step < 16; ++step) {
      ++spec.image.coarsen;
      if (memory_needed(build_model(spec, inputs), work) <= limit) return spec.image.coarsen;
    }
  } catch (const InputError&) {
    // A material or a boundary has vanished.
  }
  return std::nullopt;
}

}  // namespace

Work usual_work(const Model& model) {
  if (model.parameters.size() == 0) return Work::solve;
  return model.has_measurements() ? Work::fit : Work::sweep;
}

std::size_t memory_needed(const Model& model, Work work) {
  std::size_t bytes = program_bytes + solver_bytes(model);
  for (const Load& load : model.loads) bytes += per_measured_value * load.comparison.value_count();
  return work == Work::solve ? bytes : bytes + basis_bytes(model, work) + search_bytes(model, work);
}

std::size_t peak_memory() {
  // getrusage would include the peak of the process that started this one.
  std::ifstream status("/proc/self/status");
  std::size_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes << 10;
}

void refuse_size(const Model& model, Work work, std::size_t limit, const std::string& limit_name,
                 const Arrays& arrays) {
  if (!model.mesh.comm().alone()) {
    throw InputError(
        "{}: the {} needs about {} MiB a rank, and {} {} MiB; use more machines, image.crop or "
        "image.coarsen",
        model.spec.file.string(), name_of(work), mebibytes(memory_needed(model, work)), limit_name,
        limit >> 20);
  }
  const std::optional<Index> coarsen = coarsen_that_fits(model, work, limit, arrays);
  throw InputError(
      "{}: the {} needs about {} MiB, and {} {} MiB; {}", model.spec.file.string(), name_of(work),
      mebibytes(memory_needed(model, work)), limit_name, limit >> 20,
      coarsen
          ? fmt::format("it would fit with image.coarsen = {}, or use image.crop", *coarsen)
          : "no image.coarsen makes it fit, so allow more, or crop the image or shrink the search");
}

}  // namespace voxfit
