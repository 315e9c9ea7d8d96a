#include <fmt/format.h>

#include "experiments/experiments.hpp"
#include "experiments/models.hpp"
#include "fem/reduced/reduced_model.hpp"
#include "kernels/launch/launch.hpp"
#include "src/studies/solve.hpp"

namespace voxfit::experiments {
namespace {

/// The least mean time of a call over several batches.
double seconds_a_call(kernels::Device& device, const std::function<void()>& call) {
  double best = HUGE_VAL;
  for (int batch = 0; batch < 8; ++batch) {
    device.wait();
    const Stopwatch watch;
    int calls = 0;
    for (; calls < 200 && (calls == 0 || watch.seconds() < 0.03); ++calls) call();
    device.wait();
    best = std::min(best, watch.seconds() / calls);
  }
  return best;
}

/// Per second.
struct Peak {
  double operations;
  double bytes;
};

Peak measure_peak(kernels::Device& device) {
  // Far larger than any cache.
  constexpr Index count = Index{1} << 25;
  kernels::Buffer<float> values(device, count);
  kernels::Buffer<float> copy(device, count);
  values.clear();
  const Index lanes = Index{1} << (device.is_gpu() ? 22 : 16);
  const double arithmetic = seconds_a_call(
      device, [&] { for_each(device, lanes, kernels::MultiplyAdds{values.data()}); });
  copy.clear();
  const double streaming = seconds_a_call(device, [&] {
    for_each(device, count, kernels::CgDirection{values.data(), 0, copy.data(), values.data()});
  });
  return {static_cast<double>(lanes * kernels::MultiplyAdds::operations) / arithmetic,
          4.0 * count * sizeof(float) / streaming};
}

}  // namespace

bool time_kernels(kernels::Device& device, const std::string& model_name) {
  const Scenario scenario = scenario_named(model_name);
  const Analysis analysis = set_up(scenario.spec, scenario.inputs);
  const auto materials = given_materials(analysis.spec, {});
  const auto lame = analysis.problem.specimen->elasticity(materials);
  const Index elements = analysis.problem.mesh().element_count();
  const Index nodes = analysis.problem.mesh().node_count();
  const Peak peak = measure_peak(device);
  fmt::print("{}: {} elements on {} ({}), whose peak is {:.0f} GFLOP/s and {:.0f} GB/s\n",
             model_name, elements, device.name(), device.description(), peak.operations / 1e9,
             peak.bytes / 1e9);
  fmt::print("{:<24} {:>9} {:>13} {:>11} {:>9} {:>10}\n", "kernel", "ms", "M elements/s",
             "arithmetic", "least MB", "bandwidth");
  // Operations are nominal, and bytes are the least that must move.
  const auto row = [&](const char* name, Index operations, Index bytes,
                       const std::function<void()>& call) {
    const double seconds = seconds_a_call(device, call);
    const auto share = [&](Index work, double most) {
      return work == 0 ? ""
                       : fmt::format("{:.0f}%", 100 * static_cast<double>(work) / seconds / most);
    };
    fmt::print("{:<24} {:>9.3f} {:>13.0f} {:>11} {:>9} {:>10}\n", name, 1e3 * seconds,
               static_cast<double>(elements) / seconds / 1e6, share(operations, peak.operations),
               bytes == 0 ? "" : std::to_string(bytes / 1'000'000), share(bytes, peak.bytes));
  };
  {
    fem::Stiffness stiffness(device, analysis.problem.mesh());
    fem::Multigrid multigrid(stiffness);
    row("hierarchy update", 0, 0, [&] {
      stiffness.update({lame}, analysis.problem.experiments[0].loading.held().entries);
      multigrid.update();
    });
    const fem::Hierarchy& hierarchy = multigrid.hierarchy();
    const Index coarse_nodes = hierarchy.node_count(1);
    const Index coarse_elements = hierarchy.coarse_element_count(1);
    fem::SingleVector u = kernels::zero_nodes<float>(device, nodes);
    fem::SingleVector forces = kernels::zero_nodes<float>(device, nodes);
    fem::SingleVector coarse_u = kernels::zero_nodes<float>(device, coarse_nodes);
    fem::SingleVector coarse_forces = kernels::zero_nodes<float>(device, coarse_nodes);
    auto exact_u = kernels::zero_nodes<double>(device, nodes);
    auto exact_forces = kernels::zero_nodes<double>(device, nodes);
    const Index connectivity = (device.is_gpu() ? 18 : 6) * elements;
    const Index transfer = 21 * nodes + 36 * coarse_elements;
    row("fine product", 250 * elements, connectivity + 48 * nodes,
        [&] { stiffness.subtract_product(u, forces); });
    row("fine product, double", 0, connectivity + 96 * nodes,
        [&] { stiffness.subtract_product(exact_u, exact_forces); });
    row("coarse product", 1100 * coarse_elements, 252 * coarse_elements + 48 * coarse_nodes,
        [&] { hierarchy.subtract_product(1, coarse_u, coarse_forces); });
    const kernels::Smoothed smoothed{flat(hierarchy.inverse_diagonal(0)), flat(forces), flat(u),
                                     reinterpret_cast<float*>(flat(exact_u))};
    row("smoothing step", 0, 96 * nodes, [&] {
      for_each(device, flat_size(u), kernels::SmoothNext{smoothed, 0, 0, 0});
    });
    row("restriction", 0, transfer + 48 * coarse_nodes,
        [&] { hierarchy.restrict(0, forces, coarse_forces); });
    row("prolongation", 0, transfer + 16 * coarse_nodes,
        [&] { hierarchy.prolong(0, coarse_u, u); });
    row("cycle", 0, 0, [&] { multigrid.apply(forces); });
    const fem::Projector projector(device, analysis.problem.mesh());
    const kernels::Buffer<const kernels::Node<float>*> basis(
        device, std::vector<const kernels::Node<float>*>(8, u.data()));
    row("projection on 8 vectors", 0, 0, [&] { projector.project(u, basis); });
  }
  const SolveResult result = solve(analysis, materials, device);
  fmt::print("set-up {:.3f} s, solve {:.3f} s, {} iterations\n", result.seconds.setup,
             result.seconds.solve, result.iterations);
  return result.converged;
}

}  // namespace voxfit::experiments
