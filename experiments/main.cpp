#include "experiments/experiments.hpp"
#include "experiments/program.hpp"
#include "src/app/devices.hpp"

namespace voxfit::experiments {
namespace {

bool run(int argc, char** argv) {
  CLI::App app("Benchmarks of voxfit, and the experiments of the papers behind it.");
  app.require_subcommand(1);
  app.fallthrough();
  std::string choice = "auto";
  int threads = 0;
  app.add_option("--device", choice, "auto, cpu, cuda or cuda:N");
  app.add_option("--threads", threads, "CPU threads; all by default");

  Index runs = 10;
  CLI::App* search = app.add_subcommand("evolution", "Fast EP beside its published results");
  search->add_option("--runs", runs)->check(CLI::PositiveNumber);
  Index largest = 1'000'000;
  CLI::App* sizes =
      app.add_subcommand("populations", "Time against population size, on every device");
  sizes->add_option("--largest", largest);
  std::string model = "bone:200";
  app.add_subcommand("kernels", "Times of the main kernels")
      ->add_option("MODEL", model, "A case file, bone:N, tibia or tibia:K");
  BenchmarkOptions timed;
  CLI::App* bench = app.add_subcommand("benchmark", "Whole runs beside PETSc");
  bench->add_option("MODEL", timed.models, "Case files, bone:N, tibia or tibia:K");
  bench->add_option("--repeats", timed.repeats, "Runs of voxfit, of which the fastest counts")
      ->check(CLI::PositiveNumber);
  bench
      ->add_option("--beside", timed.other, "Another voxfit program, to time in turn with this one")
      ->check(CLI::ExistingFile);
  bench->add_option("--peer-limit", timed.peer_limit, "The most elements that PETSc is given");
  bench
      ->add_option("--ranks", timed.ranks,
                   "Time these numbers of ranks in place of threads and PETSc")
      ->delimiter(',')
      ->allow_extra_args(false);
  Index edge = 28;
  CLI::App* methods = app.add_subcommand("methods", "Multigrid, direct and substructured solves");
  methods->add_option("--edge", edge, "Of the solid cubes, in voxels")->check(CLI::Range(8, 64));
  std::vector<std::string> split_models{"cube:32", "bone:64"};
  CLI::App* split = app.add_subcommand("substructures", "More subdomains, and a slow worker");
  split->add_option("MODEL", split_models, "Case files, cube:N, bone:N or tibia:K");
  RelaxationOptions relaxed;
  CLI::App* paper = app.add_subcommand("relaxation", "The experiments of Schlinkmann et al.");
  paper->add_option("--alsi", relaxed.alsi, "A case file of their Al-Si scan");
  paper->add_option("--iterations", relaxed.iterations, "Of 30 sweeps each, for the timed runs");
  paper->add_option("--scale", relaxed.scale, "1 for the steel's full size")
      ->check(CLI::Range(0.05, 2.0));
  if (!parse(app, argc, argv)) return true;

  if (*sizes) return populations(largest);
  timed.device = choice;
  if (*bench) return benchmark(timed);

  const kernels::HostThreads limit(threads);
  Warnings warnings;
  const auto device = open_device(choice, threads, 0, warnings);
  for (const Diagnostic& warning : warnings) std::cerr << "warning: " << warning.text << '\n';
  if (*methods) return compare_methods(*device, edge);
  if (*split) return substructures(*device, split_models);
  if (*paper) return relaxation(*device, relaxed);
  return *search ? evolution(*device, runs) : time_kernels(*device, model);
}

}  // namespace
}  // namespace voxfit::experiments

int main(int argc, char** argv) {
  return voxfit::experiments::exit_status(voxfit::experiments::run, argc, argv);
}
