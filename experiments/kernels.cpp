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

}  // namespace

Peak measure_peak(kernels::Device& device) {
  // Far larger than any cache.
  constexpr Index count = Index{1} << 25;
  std::vector<float> varied(count);
  for (Index i = 0; i < count; ++i) varied[i] = static_cast<float>(i * 7919 % 1009) / 1009;
  kernels::Buffer<float> values(device, varied);
  kernels::Buffer<float> copy(device, varied);
  const Index lanes = Index{1} << (device.is_gpu() ? 22 : 16);
  const double arithmetic = seconds_a_call(
      device, [&] { for_each(device, lanes, kernels::MultiplyAdds{values.data()}); });
  values.upload(varied);
  const double streaming = seconds_a_call(device, [&] {
    for_each(device, count,
             kernels::AddProducts<float>{values.data(), values.data(), 1e-6F, copy.data()});
  });
  return {static_cast<double>(lanes * kernels::MultiplyAdds::operations) / arithmetic,
          3.0 * count * sizeof(float) / streaming};
}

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
    // A card draws less power on zeros, and may then clock higher.
    const auto waves = []<class T>(kernels::Device& own, Index count, T /*precision*/) {
      std::vector<kernels::Node<T>> values(kernels::node_capacity(count));
      for (Index i = 0; i < 3 * count; ++i)
        values[i / 3][i % 3] = static_cast<T>(std::sin(0.7 * static_cast<double>(i)));
      return kernels::NodeBuffer<T>(own, values);
    };
    fem::SingleVector u = waves(device, nodes, 0.0F);
    fem::SingleVector forces = waves(device, nodes, 0.0F);
    fem::SingleVector product = waves(device, nodes, 0.0F);
    const fem::SingleVector coarse_u = waves(device, coarse_nodes, 0.0F);
    fem::SingleVector coarse_forces = waves(device, coarse_nodes, 0.0F);
    const fem::DoubleVector exact_u = waves(device, nodes, 0.0);
    fem::DoubleVector exact_forces = waves(device, nodes, 0.0);
    const Index connectivity = (device.is_gpu() ? 18 : 6) * elements;
    const Index transfer = 38 * nodes + 36 * coarse_elements;
    row("fine product", 250 * elements, connectivity + 48 * nodes,
        [&] { stiffness.subtract_product(u, forces); });
    row("fine product, double", 0, connectivity + 96 * nodes,
        [&] { stiffness.subtract_product(exact_u, exact_forces); });
    row("coarse product", 700 * coarse_elements, 100 * coarse_elements + 48 * coarse_nodes,
        [&] { hierarchy.subtract_product(1, coarse_u, coarse_forces); });
    const fem::SingleVector& diagonal = hierarchy.inverse_diagonal(0);
    if (device.is_gpu()) {
      row("product and smoothing", 250 * elements, connectivity + 64 * nodes, [&] {
        stiffness.sum_reactions(stiffness.all_voxels(), u,
                                {product.data(), forces.data(), diagonal.data(), u.data(), 0.1F});
      });
    }
    row("smoothing step", 0, 96 * nodes, [&] {
      for_each(device, flat_size(u),
               kernels::JacobiStep{flat(diagonal), flat(forces), 1e-6F, flat(u), flat(product)});
    });
    row("restriction", 0, transfer + 16 * coarse_nodes,
        [&] { hierarchy.restrict(0, u, coarse_forces); });
    row("prolongation", 0, transfer + 16 * coarse_nodes,
        [&] { hierarchy.prolong(0, coarse_u, u); });
    stiffness.clear_held(forces);
    row("cycle", 0, 0, [&] { multigrid.apply({&forces}); });
    const fem::Projector projector(stiffness, analysis.problem.specimen->terms);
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
