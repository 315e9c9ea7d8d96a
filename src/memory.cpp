#include "src/memory.hpp"

namespace voxfit {

std::size_t memory_needed(const Model& model, bool fitting) {
  constexpr std::size_t program = std::size_t{40} << 20;
  // The mesh and the finest level, and the coarse levels, which porous bone makes largest.
  constexpr std::size_t per_element = 55;
  constexpr std::size_t per_node = 290;
  constexpr std::size_t field = sizeof(kernels::Node<double>);
  const std::size_t nodes = model.mesh.node_count();
  std::size_t bytes = program + per_element * model.mesh.element_count() +
                      (per_node + field * (model.loads.size() - 1)) * nodes;
  if (model.spec.solver.options.method == fem::Method::relaxation) {
    // It stores the void too, and builds its load and its start on the host.
    bytes += 100 * (model.mesh.size[0] + 1) * (model.mesh.size[1] + 1) * (model.mesh.size[2] + 1);
  }
  if (!fitting) return bytes;

  const std::size_t genes = model.parameters.size();
  const std::size_t basis = 5 + 3 * genes;
  bytes += 16 * model.mesh.element_count() + 3 * field * nodes +
           64 * (genes + 1) * model.spec.search.population;
  for (const Load& load : model.loads) {
    if (load.comparison.empty()) continue;
    bytes += basis * (sizeof(kernels::Node<float>) * nodes +
                      3 * sizeof(double) * load.comparison.value_count());
  }
  return bytes;
}

}  // namespace voxfit
