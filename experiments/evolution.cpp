#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "ea/population.hpp"
#include "experiments/experiments.hpp"

namespace voxfit::experiments {
namespace {

constexpr Index dimensions = 30;
using Position = std::array<double, dimensions>;

template <class Term>
double sum(const Position& x, const Term& term) {
  double total = 0;
  for (const double value : x) total += term(value);
  return total;
}

double wave(double x) { return std::cos(2 * std::numbers::pi * x); }

double sphere(const Position& x) {
  return sum(x, [](double v) { return v * v; });
}

double schwefel_2_22(const Position& x) {
  double product = 1;
  for (const double value : x) product *= std::abs(value);
  return sum(x, [](double v) { return std::abs(v); }) + product;
}

double rastrigin(const Position& x) { return sphere(x) + 10 * (dimensions - sum(x, wave)); }

double ackley(const Position& x) {
  return 20 + std::numbers::e - 20 * std::exp(-0.2 * std::sqrt(sphere(x) / dimensions)) -
         std::exp(sum(x, wave) / dimensions);
}

struct TestFunction {
  const char* name;
  double (*function)(const Position&);
  double range;
  Index generations;
  double least_step;
  double published;  ///< the mean best value of Yao, Liu and Lin (1999)
};

constexpr std::array problems{TestFunction{"sphere", sphere, 100, 1500, 1e-3, 5.7e-4},
                              TestFunction{"Schwefel 2.22", schwefel_2_22, 10, 2000, 1e-4, 8.1e-3},
                              TestFunction{"Rastrigin", rastrigin, 5.12, 5000, 1e-3, 4.6e-2},
                              TestFunction{"Ackley", ackley, 32, 1500, 1e-3, 1.8e-2}};

double best_found(kernels::Device& device, const TestFunction& problem, std::uint64_t seed) {
  const double width = 2 * problem.range;
  const auto objective = [&](std::span<const double> genes) {
    Position x{};
    for (Index j = 0; j < dimensions; ++j) x[j] = width * (genes[j] - 0.5);
    return problem.function(x);
  };
  ea::Population population(device, dimensions,
                            {.size = 100,
                             .seed = seed,
                             .first_step = 3 / width,
                             .least_step = problem.least_step / width});
  return population.evolve(ea::on_host(device, objective), problem.generations).back();
}

}  // namespace

bool evolution(kernels::Device& device, Index runs) {
  fmt::print(
      "Fast EP, 30 genes, 100 parents, mean best of {} runs\n{:<14} {:>11} {:>9} {:>9} {:>6}\n",
      runs, "function", "generations", "voxfit", "published", "ratio");
  bool all_close = true;
  for (const TestFunction& problem : problems) {
    double mean = 0;
    for (Index run = 0; run < runs; ++run)
      mean += best_found(device, problem, run) / static_cast<double>(runs);
    const double ratio = mean / problem.published;
    fmt::print("{:<14} {:>11} {:>9.1e} {:>9.1e} {:>6.2f}\n", problem.name, problem.generations,
               mean, problem.published, ratio);
    all_close &= ratio > 1.0 / 3 && ratio < 3;
  }
  return all_close;
}

}  // namespace voxfit::experiments
