#include <fmt/format.h>

#include "ea/population.hpp"
#include "experiments/experiments.hpp"
#include "kernels/launch/launch.hpp"
#include "src/app/devices.hpp"
#include "src/examples/examples.hpp"
#include "src/problem/enrichment.hpp"
#include "src/problem/reduced_batch.hpp"

namespace voxfit::experiments {
namespace {

/// NaN where the population does not fit.
double milliseconds_a_generation(kernels::Device& device, const ea::Objective& objective,
                                 Index genes, Index size) {
  const ea::Options options{.size = size};
  if (ea::Population::bytes_needed(genes, options) > device.memory() / 2) return std::nan("");
  ea::Population population(device, genes, options);
  population.evolve(objective, 1);
  const Index generations =
      std::clamp<Index>((device.is_gpu() ? 50'000'000 : 400'000) / size, 2, 500);
  const Stopwatch watch;
  population.evolve(objective, generations);
  return 1e3 * watch.seconds() / static_cast<double>(generations);
}

}  // namespace

bool populations(Index largest) {
  Devices devices;
  devices.push_back(kernels::open_cpu(1));
  devices.push_back(kernels::open_cpu());
  const Gpus gpus = cuda_gpus();
  for (int index = 0; index < gpus.count; ++index) devices.push_back(gpus.open(index));

  const VirtualExperiment experiment = run_experiment(find_example("nailed-fracture"), *devices[1]);
  const Analysis analysis = set_up(experiment.spec, experiment.inputs);
  FullProblem full(analysis.problem, *devices[1]);
  ReducedProblem reduced(full);
  BasisEnrichment enrichment(reduced);
  for (const double gene : {0.4, 0.6}) {
    enrichment.solve(Genes::Constant(8, gene), Effort::rough);
    enrichment.add_sensitivities(Genes::Constant(8, gene), Effort::exact);
  }

  fmt::print(
      "Fast EP, ms a generation: the sphere with 32 genes, and a fit of 8 parameters on {} basis "
      "vectors\n",
      reduced.model(0).size());
  for (const auto& device : devices) {
    const ea::Objective sphere = [&](const ea::Batch& batch) {
      for_each(*device, batch.count,
               kernels::Sphere{batch.gene_count, batch.stride, batch.genes, batch.fitness});
    };
    ReducedBatch on_device(reduced, *device);
    const ea::Objective misfit = [&](const ea::Batch& batch) { on_device.evaluate(batch); };
    fmt::print("{} ({})\n{:>12} {:>10} {:>10}\n", device->name(), device->description(),
               "population", "sphere", "fit");
    for (const Index size : {400, 800, 3200, 6400, 25'600, 102'400, 1'000'000}) {
      if (size > largest) break;
      fmt::print("{:>12} {:>10.3f} {:>10.3f}\n", size,
                 milliseconds_a_generation(*device, sphere, 32, size),
                 milliseconds_a_generation(*device, misfit, 8, size));
    }
  }
  return true;
}

}  // namespace voxfit::experiments
