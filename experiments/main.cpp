#include <CLI/CLI.hpp>
#include <iostream>

#include "experiments/experiments.hpp"
#include "src/devices.hpp"

namespace voxfit::experiments {
namespace {

int run(int argc, char** argv) {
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
  std::string model = "bone:200";
  app.add_subcommand("kernels", "Times of the main kernels")
      ->add_option("MODEL", model, "A case file, bone:N, tibia or tibia:K");
  CLI11_PARSE(app, argc, argv);

  std::vector<std::string> warnings;
  const auto device = open_device(choice, threads, 0, warnings);
  for (const std::string& warning : warnings) std::cerr << "warning: " << warning << '\n';
  return (*search ? evolution(*device, runs) : time_kernels(*device, model)) ? 0 : 1;
}

}  // namespace
}  // namespace voxfit::experiments

int main(int argc, char** argv) {
  try {
    return voxfit::experiments::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
