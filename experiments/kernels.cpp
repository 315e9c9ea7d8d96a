#include <fmt/format.h>

#include "experiments/experiments.hpp"
#include "experiments/models.hpp"
#include "fem/reduced_model.hpp"
#include "src/full_model.hpp"

namespace voxfit::experiments {
namespace {

/// The least mean time of a call over several batches.
double seconds_of(kernels::Device& device, const std::function<void()>& call) {
  double best = HUGE_VAL;
  for (int batch = 0; batch < 5; ++batch) {
    device.wait();
    const Stopwatch watch;
    int calls = 0;
    for (; calls < 200 && (calls == 0 || watch.seconds() < 0.05); ++calls) call();
    device.wait();
    best = std::min(best, watch.seconds() / calls);
  }
  return best;
}

}  // namespace

bool time_kernels(kernels::Device& device, const std::string& model_name) {
  const Specimen specimen = specimen_named(model_name);
  const Model model = build_model(specimen.spec, specimen.inputs);
  const auto materials = given_materials(model.spec, {});
  const auto lame = lame_of(materials);
  const auto& held = model.loads[0].loading.held().entries;
  fmt::print("{} on {} ({}): {} elements\n", model_name, device.name(), device.description(),
             model.mesh.element_count());
  const auto row = [&](const char* name, const std::function<void()>& call) {
    const double seconds = seconds_of(device, call);
    fmt::print("{:<24} {:>9.3f} ms {:>9.0f} M elements/s\n", name, 1e3 * seconds,
               static_cast<double>(model.mesh.element_count()) / seconds / 1e6);
  };
  {
    fem::Multigrid multigrid(device, model.mesh);
    row("hierarchy update", [&] { multigrid.update(lame, held); });
    fem::Hierarchy& hierarchy = multigrid.hierarchy();
    const auto zeros = [&](Index level) {
      return kernels::zero_nodes<float>(device, hierarchy.node_count(level));
    };
    fem::Vector u = zeros(0), forces = zeros(0), coarse_u = zeros(1), coarse_forces = zeros(1);
    auto exact_u = kernels::zero_nodes<double>(device, u.size());
    auto exact_forces = kernels::zero_nodes<double>(device, u.size());
    row("fine product", [&] { hierarchy.subtract_product(0, u, forces); });
    row("fine product, double", [&] { hierarchy.subtract_product(lame, exact_u, exact_forces); });
    row("coarse product", [&] { hierarchy.subtract_product(1, coarse_u, coarse_forces); });
    row("restriction", [&] { hierarchy.restrict(0, forces, coarse_forces); });
    row("prolongation", [&] { hierarchy.prolong(0, coarse_u, u); });
    row("cycle", [&] { multigrid.apply(forces); });
    const fem::Projector projector(device, model.mesh);
    const kernels::Buffer<const kernels::Node<float>*> basis(
        device, std::vector<const kernels::Node<float>*>(8, u.data()));
    row("projection on 8 vectors", [&] { projector.project(u, basis); });
  }
  const Result result = solve(model, materials, device);
  fmt::print("set-up {:.3f} s, solve {:.3f} s, {} iterations\n", result.seconds.setup,
             result.seconds.solve, result.iterations);
  return result.converged;
}

}  // namespace voxfit::experiments
