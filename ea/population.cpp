#include "ea/population.hpp"

#include <algorithm>

#include "kernels/launch/launch.hpp"

namespace voxfit::ea {
namespace {

/// Generations between looks at convergence, for which the host waits for the device.
constexpr Index generations_a_check = 10;

/// NaN counts as the worst fitness.
bool fitter(double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

}  // namespace

Population::Population(kernels::Device& device, Index gene_count, const Options& options)
    : device_(&device), gene_count_(gene_count), options_(options) {
  if (gene_count == 0 || options.size == 0) {
    throw std::invalid_argument("a population needs individuals and genes");
  }
  const bool pareto = options.algorithm == Algorithm::nsga2;
  if (options.objectives == 0 || (options.objectives > 1 && !pareto)) {
    throw std::invalid_argument("a population needs an objective, and only NSGA-II takes several");
  }
  for (Storage* storage : {&current_, &next_}) {
    *storage = {device, 2 * options.size * rows()};
    storage->clear();
  }
  survival_ = (pareto ? by_dominance : by_tournament)(device, options.size);
  scatter();
}

std::size_t Population::bytes_needed(Index gene_count, const Options& options) {
  const Index everyone = 2 * options.size;
  return everyone * (2 * sizeof(double) * (2 * gene_count + options.objectives) +
                     (options.algorithm == Algorithm::nsga2 ? everyone / 8 + 20 : 2));
}

kernels::Individuals Population::view(Storage& storage) const {
  const Index genes = 2 * options_.size * gene_count_;
  return {options_.size,          gene_count_,
          options_.objectives,    storage.data(),
          storage.data() + genes, storage.data() + 2 * genes};
}

void Population::scatter() {
  for_each(*device_, options_.size,
           kernels::Populate{view(current_), {options_.seed, generation_++}, options_.first_step});
}

void Population::adopt(Index parent, std::span<const double> genes) {
  for (Index j = 0; j < gene_count_; ++j)
    current_.upload(genes.subspan(j, 1), view(current_).at(parent, j));
}

void Population::evaluate(const Objective& objective, Index first) {
  const kernels::Individuals all = view(current_);
  objective({options_.size, gene_count_, 2 * options_.size, all.genes + first, all.fitness + first,
             options_.objectives});
  evaluations_ += options_.size;
}

void Population::breed(const Objective& objective, double* best) {
  const kernels::Individuals all = view(current_);
  const kernels::Draws draws{options_.seed, generation_++};
  switch (options_.algorithm) {
    case Algorithm::fast_ep:
    case Algorithm::classical_ep:
      for_each(*device_, all.parents,
               kernels::Mutate{all, draws, options_.least_step,
                               options_.algorithm == Algorithm::fast_ep});
      break;
    case Algorithm::genetic:
      for_each(*device_, all.parents,
               kernels::Breed{.individuals = all,
                              .draws = draws,
                              .ranked = false,
                              .by_difference = 0.7,
                              .mutations = 0.2});
      break;
    case Algorithm::nsga2:
      for_each(*device_, all.parents,
               kernels::Breed{.individuals = all,
                              .draws = draws,
                              .ranked = true,
                              .by_difference = 0.3,
                              .mutations = 0.5});
      break;
  }
  evaluate(objective, options_.size);
  survival_->select(all, draws, view(next_), best);
  std::swap(current_, next_);
}

/// What convergence is judged by: the best sum and the best of each objective. With one objective,
/// `typical` takes the median.
std::vector<double> Population::landmarks(bool typical) const {
  std::vector<double> values = total_fitness();
  const auto chosen =
      values.begin() + (typical && options_.objectives == 1 ? std::ssize(values) / 2 : 0);
  std::nth_element(values.begin(), chosen, values.end(), fitter);
  std::vector<double> marks{*chosen};
  for (Index k = 0; k < options_.objectives && options_.objectives > 1; ++k)
    marks.push_back(std::ranges::min(parents_row(2 * gene_count_ + k), fitter));
  return marks;
}

std::vector<double> Population::evolve(const Objective& objective, Index generations,
                                       const Watcher& watcher) {
  const auto close = [&](double then, double now) {
    return std::abs(then - now) < options_.tolerance;
  };
  std::vector<double> log;
  std::vector<std::vector<double>> past;
  kernels::Buffer<double> bests(*device_, generations_a_check);
  converged_ = false;
  evaluate(objective);
  for (bool wanted = true; wanted && log.size() < generations && !converged_;) {
    Index count = 0;
    for (; wanted && count < generations_a_check && log.size() + count < generations; ++count) {
      breed(objective, bests.data() + count);
      wanted = !watcher || watcher(log.size() + count + 1);
    }
    for (const double best : bests.download(0, count)) log.push_back(best);
    if (options_.tolerance == 0) continue;
    past.push_back(landmarks(true));
    converged_ = past.size() > 2 &&
                 std::ranges::equal(past[2 * past.size() / 3 - 1], landmarks(false), close);
  }
  return log;
}

std::vector<double> Population::parents_row(Index row) const {
  return current_.download(row * 2 * options_.size, options_.size);
}

std::vector<double> Population::total_fitness() const {
  std::vector<double> sums = parents_row(2 * gene_count_);
  for (Index row = 2 * gene_count_ + 1; row < rows(); ++row)
    std::ranges::transform(sums, parents_row(row), sums.begin(), std::plus{});
  return sums;
}

std::vector<Individual> Population::download() const {
  std::vector<Individual> individuals(options_.size);
  for (Index row = 0; row < rows(); ++row) {
    const std::vector<double> values = parents_row(row);
    for (Index i = 0; i < options_.size; ++i) append(individuals[i], row, values[i]);
  }
  return individuals;
}

Individual Population::best() const {
  const std::vector<double> sums = total_fitness();
  const Index fittest = std::ranges::min_element(sums, fitter) - sums.begin();
  Individual individual;
  for (Index row = 0; row < rows(); ++row)
    append(individual, row, current_.download(row * 2 * options_.size + fittest, 1)[0]);
  return individual;
}

void Population::append(Individual& individual, Index row, double value) const {
  if (row < 2 * gene_count_)
    return (row < gene_count_ ? individual.genes : individual.steps).push_back(value);
  individual.objectives.push_back(value);
  individual.fitness += value;
}

std::vector<double> Population::save() const {
  std::vector<double> saved{static_cast<double>(generation_), static_cast<double>(evaluations_),
                            converged_ ? 1.0 : 0.0};
  saved.reserve(saved.size() + rows() * options_.size);
  for (Index row = 0; row < rows(); ++row) {
    const std::vector<double> values = parents_row(row);
    saved.insert(saved.end(), values.begin(), values.end());
  }
  return saved;
}

void Population::restore(std::span<const double> saved) {
  if (saved.size() != 3 + rows() * options_.size)
    throw std::invalid_argument("the saved population has another size");
  generation_ = static_cast<kernels::Id>(saved[0]);
  evaluations_ = static_cast<Index>(saved[1]);
  converged_ = saved[2] != 0;
  for (Index row = 0; row < rows(); ++row)
    current_.upload(saved.subspan(3 + row * options_.size, options_.size), row * 2 * options_.size);
}

std::vector<Individual> pareto_front(std::vector<Individual> individuals) {
  std::erase_if(individuals,
                [](const Individual& individual) { return std::isnan(individual.fitness); });
  std::ranges::stable_sort(individuals, {}, &Individual::objectives);
  std::vector<Individual> front;
  for (Individual& candidate : individuals) {
    const auto covers = [&](const Individual& earlier) {
      return std::ranges::equal(earlier.objectives, candidate.objectives, std::less_equal{});
    };
    if (std::ranges::none_of(front, covers)) front.push_back(std::move(candidate));
  }
  return front;
}

}  // namespace voxfit::ea
