#include "src/app/workload.hpp"

#include "kernels/runtime/threads.hpp"

namespace voxfit {
namespace {

/// Of a driver without its persistence daemon, and with a program of this size to load.
constexpr double cuda_start_seconds = 0.4;
// On one core: for each element of a cold solve, and of a scan that is correlated.
constexpr double seconds_a_solved_element = 1.2e-6;
constexpr double seconds_a_correlated_element = 4e-6;
/// For each individual of a generation on the reduced model.
constexpr double seconds_a_reduced_solve = 2e-6;

/// Memory's bandwidth does not grow with the cores.
double speed_up(int threads) { return std::pow(threads, 0.75); }

}  // namespace

double solving_seconds(const Analysis& analysis, Command command) {
  const Case& spec = analysis.spec;
  const auto genes = static_cast<double>(analysis.problem.parameters.size());
  const auto evaluations = static_cast<double>(spec.search.population * spec.search.generations);
  // The rows of a sweep, and the work of the other methods, may be far more than the model shows.
  if (command == Command::sweep || spec.solver.options.method != fem::Method::multigrid)
    return HUGE_VAL;
  double solves = !spec.homogenised ? 0 : spec.homogenised == Conditions::periodic ? 30 : 3;
  for (const LoadSpec& load : spec.loads) {
    solves += load.time ? static_cast<double>(load.time->steps) : load.has_platen() ? 3 : 1;
    if (command != Command::fit) continue;
    solves += spec.search.in_full ? evaluations : 2 + genes;
    if (spec.has_map()) solves += 150;
    if (spec.search.samples > 0) solves += 20 + 9 * genes;
  }
  const fem::Communicator& comm = analysis.problem.mesh().comm();
  const double elements =
      static_cast<double>(analysis.problem.specimen->elements) / static_cast<double>(comm.size());
  return (seconds_a_solved_element * elements * solves +
          (command == Command::fit ? seconds_a_reduced_solve * evaluations : 0)) /
         speed_up(kernels::host_threads());
}

double correlation_seconds(const Case& spec, Index elements) {
  const auto scans = static_cast<double>(std::ranges::count_if(spec.loads, &LoadSpec::has_scan));
  return seconds_a_correlated_element * static_cast<double>(elements) * scans /
         speed_up(kernels::host_threads());
}

std::string device_for(const std::string& choice, double host_seconds) {
  return choice == "auto" && host_seconds < cuda_start_seconds ? "cpu" : choice;
}

}  // namespace voxfit
