#include "src/devices.hpp"

#include <omp.h>

#include <charconv>

#include "src/errors.hpp"
#include "src/examples/examples.hpp"
#include "src/fit/enrichment.hpp"

namespace voxfit {
namespace {

using kernels::Device;

/// Large enough for three multigrid levels, and lopsided so that no error cancels.
Image holed_block() {
  Image image{.size = {11, 9, 13}, .spacing = Point{1, 1.25, 0.75}};
  auto& labels = image.voxels.emplace<std::vector<std::uint8_t>>();
  for (int i = 0; i < 11 * 9 * 13; ++i) labels.push_back(i % 7 == 3 ? 0 : 1 + i / 40 % 2);
  return image;
}

Model self_check_model() {
  Example example = find_example("trabecular");
  example.specimen = holed_block;
  example.probe_spacing = 2;
  const VirtualExperiment experiment = run_experiment(example, *kernels::open_cpu(1));
  return build_model(experiment.spec, experiment.inputs);
}

/// A few numbers that every kernel has a part in.
std::vector<double> exercise(const Model& model, Device& device) {
  FullModel full(model, device, no_progress);
  Surrogate surrogate(model, device);
  Enrichment enrichment(model, full, surrogate);
  std::vector<double> numbers;
  for (const double gene : {0.2, 0.9}) {
    const Trial trial = enrichment.solve_at(Eigen::Vector2d(gene, 0.5), Enrichment::Effort::exact);
    numbers.push_back(trial.converged ? trial.loads[0].misfit.chi2 : std::nan(""));
    // A faulty preconditioner still converges, only later.
    numbers.push_back(1 + 5e-4 * static_cast<double>(trial.loads[0].convergence.iterations));
  }
  ea::Population population(device, model.parameters.size(), {.size = 40});
  numbers.push_back(population.evolve(surrogate.objective(), 3).back());
  numbers.push_back(0);
  for (const ea::Individual& individual : population.download())
    numbers.back() += individual.fitness;

  Model relaxed = model;
  relaxed.spec.solver = {.options = {.method = fem::Method::relaxation}, .max_iterations = 1};
  const Result result =
      solve(relaxed, model.parameters.materials(Eigen::Vector2d(0.2, 0.5)), device);
  numbers.push_back(result.loads[0].reactions[1][2]);
  return numbers;
}

std::unique_ptr<Device> open_checked(const Gpus& gpus, int index, std::size_t needed_bytes) {
  std::unique_ptr<Device> gpu = gpus.open(index);
  if (gpu->memory() < needed_bytes) {
    throw InputError("the model needs about {} MiB, and {} has {} MiB free; use crop or coarsen",
                     needed_bytes >> 20, gpu->name(), gpu->memory() >> 20);
  }
  self_check(*gpu);
  return gpu;
}

int gpu_index(const std::string& choice) {
  if (choice == "cuda") return 0;
  int index = -1;
  const char* end = choice.data() + choice.size();
  if (!choice.starts_with("cuda:") || std::from_chars(choice.data() + 5, end, index).ptr != end ||
      index < 0) {
    throw InputError("--device {}: must be auto, cpu, cuda or cuda:N", choice);
  }
  return index;
}

}  // namespace

void self_check(Device& device) {
  const Model model = self_check_model();
  const auto expected = exercise(model, *kernels::open_cpu(1, kernels::InstructionSet::sse2));
  const auto found = exercise(model, device);
  for (Index i = 0; i < expected.size(); ++i) {
    if (std::abs(found[i] - expected[i]) <= 1.5e-3 * std::abs(expected[i])) continue;
    throw kernels::DeviceError(
        fmt::format("{} failed its self-check: figure {} is {:.7g}, not {:.7g}", device.name(),
                    i + 1, found[i], expected[i]));
  }
}

void limit_host_threads(int threads) {
  if (threads > 0) omp_set_num_threads(threads);
}

Gpus cuda_gpus() {
  Gpus gpus{0, {}, kernels::open_cuda};
  gpus.count = kernels::cuda_device_count(gpus.why_none);
  return gpus;
}

std::unique_ptr<Device> open_device(const std::string& choice, int threads,
                                    std::size_t needed_bytes, std::vector<std::string>& warnings,
                                    const std::function<Gpus()>& find_gpus) {
  if (choice == "cpu") return kernels::open_cpu(threads);
  if (choice != "auto") {
    const int index = gpu_index(choice);
    const Gpus gpus = find_gpus();
    if (index < gpus.count) return open_checked(gpus, index, needed_bytes);
    throw InputError(
        "--device {}: there is no such GPU: {}", choice,
        gpus.count == 0 ? gpus.why_none : fmt::format("the last is cuda:{}", gpus.count - 1));
  }
  const Gpus gpus = find_gpus();
  for (int index = 0; index < gpus.count; ++index) {
    try {
      return open_checked(gpus, index, needed_bytes);
    } catch (const std::runtime_error& error) {
      warnings.push_back(fmt::format("GPU {} is not used: {}", index, error.what()));
    }
  }
  return kernels::open_cpu(threads);
}

}  // namespace voxfit
