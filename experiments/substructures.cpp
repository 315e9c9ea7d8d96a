// How substructuring bears more subdomains, and a worker that is slower than the others.
#include <fmt/format.h>

#include <ctime>
#include <thread>

#include "experiments/experiments.hpp"
#include "experiments/models.hpp"
#include "fem/solvers/solver.hpp"
#include "src/base/progress.hpp"

namespace voxfit::experiments {
namespace {

using kernels::Device;

/// One core that is three times as slow: its thread sleeps twice as long as it has computed, in
/// kernels or between them.
class SlowedCore final : public Device {
 public:
  std::string name() const override { return "slowed"; }
  std::string description() const override { return core_->description(); }
  bool is_gpu() const override { return false; }
  std::size_t memory() const override { return core_->memory(); }
  void* allocate(std::size_t bytes) override { return core_->allocate(bytes); }
  void release(void* data) noexcept override { core_->release(data); }
  void upload(void* to, const void* from, std::size_t bytes) override {
    core_->upload(to, from, bytes);
  }
  void download(void* to, const void* from, std::size_t bytes) override {
    core_->download(to, from, bytes);
    fall_behind();
  }
  void clear(void* data, std::size_t bytes) override { core_->clear(data, bytes); }
  void wait() override { fall_behind(); }
  void run(Index count, const kernels::EachKernel& kernel) override { core_->run(count, kernel); }
  void run(Index tiles, const kernels::TileKernel& kernel) override {
    core_->run(tiles, kernel);
    if (++launches_ % 64 == 0) fall_behind();
  }
  void run(const kernels::Schedule& schedule, const kernels::ScatterKernel& kernel) override {
    core_->run(schedule, kernel);
  }
  void run(Index count, Index columns, const kernels::SumKernel& kernel, double* sums) override {
    core_->run(count, columns, kernel, sums);
  }

 private:
  /// A helper gets a new thread for each piece of work.
  static void fall_behind() {
    thread_local double slept = 0;
    timespec used{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    const double owed =
        2 * (static_cast<double>(used.tv_sec) + 1e-9 * static_cast<double>(used.tv_nsec)) - slept;
    const Stopwatch watch;
    std::this_thread::sleep_for(std::chrono::duration<double>(owed));
    slept += watch.seconds();
  }

  std::unique_ptr<Device> core_ = kernels::open_cpu(1);
  Index launches_ = 0;
};

struct Timed {
  fem::Convergence convergence;
  double seconds;
};

Timed substructure(Device& device, const std::string& name, Index subdomains,
                   const fem::Resources& resources = {}) {
  const Scenario scenario = scenario_named(name);
  const Analysis analysis = set_up(scenario.spec, scenario.inputs);
  const Stopwatch watch;
  fem::Solver solver(device, analysis.problem.mesh(),
                     {.method = fem::Method::substructure, .subdomains = subdomains}, resources);
  solver.prepare(analysis.problem.experiments[0].loading,
                 analysis.problem.specimen->elasticity(given_materials(analysis.spec, {})));
  fem::DoubleVector u = solver.zero_vector();
  const fem::Convergence convergence = solver.solve(u, {});
  return {convergence, watch.seconds()};
}

}  // namespace

bool substructures(Device& device, const std::vector<std::string>& models) {
  bool held = true;
  for (const std::string& name : models) {
    const Timed few = substructure(device, name, 8);
    const Timed many = substructure(device, name, 64);
    fmt::print("{}: {} iterations and {:.2f} s with 8 subdomains, {} and {:.2f} s with 64\n", name,
               few.convergence.iterations, few.seconds, many.convergence.iterations, many.seconds);
    held &= few.convergence.converged && many.convergence.converged &&
            2 * many.convergence.iterations < 3 * few.convergence.iterations;
  }

  const auto core = kernels::open_cpu(1);
  SlowedCore slowed;
  const Timed even = substructure(*core, models[0], 64, {.helpers = {&slowed}, .speeds = {1, 1}});
  const Timed measured = substructure(*core, models[0], 64, {.helpers = {&slowed}});
  fmt::print(
      "{} on a core and a slowed one: {:.2f} s split evenly, {:.2f} s by a trial, which is {:.2f} "
      "times as fast\n",
      models[0], even.seconds, measured.seconds, even.seconds / measured.seconds);
  return held && even.convergence.converged && measured.convergence.converged;
}

}  // namespace voxfit::experiments
