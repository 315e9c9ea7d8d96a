#include "ea/population.hpp"

#include <algorithm>

#include "kernels/launch.hpp"

namespace voxfit::ea {

using kernels::Buffer;

Population::Population(kernels::Device& device, Index gene_count, const Options& options)
    : device_(&device), gene_count_(gene_count), options_(options) {
  if (gene_count == 0 || options.size == 0) {
    throw std::invalid_argument("a population needs individuals and genes");
  }
  const Index everyone = 2 * options.size;
  for (Storage* storage : {&current_, &next_}) {
    *storage = {
        {device, everyone * gene_count}, {device, everyone * gene_count}, {device, everyone}};
    storage->fitness.clear();
  }
  scatter();
}

kernels::Individuals Population::view(Storage& storage) const {
  return {options_.size, gene_count_, storage.genes.data(), storage.steps.data(),
          storage.fitness.data()};
}

void Population::scatter() {
  for_each(*device_, options_.size,
           kernels::Populate{view(current_), {options_.seed, generation_++}, options_.first_step});
}

void Population::evaluate(const Objective& objective, Index first) {
  objective({options_.size, gene_count_, 2 * options_.size, current_.genes.data() + first,
             current_.fitness.data() + first});
  evaluations_ += options_.size;
}

std::vector<double> Population::evolve(const Objective& objective, Index generations) {
  kernels::Device& device = *device_;
  const Index everyone = 2 * options_.size;
  const Index groups = (everyone + kernels::Tally::group_size - 1) / kernels::Tally::group_size;
  Buffer<std::uint8_t> wins(device, everyone);
  Buffer<kernels::Id> counts(device, (groups + 1) * kernels::score_count);
  Buffer<double> group_best(device, groups);
  Buffer<double> log(device, generations);
  const kernels::Tally tally{groups, wins.data(), counts.data(), group_best.data()};

  evaluate(objective, 0);
  for (Index g = 0; g < generations; ++g) {
    const kernels::Individuals individuals = view(current_);
    const kernels::Draws draws{options_.seed, generation_++};
    for_each(device, options_.size, kernels::Mutate{individuals, draws, options_.least_step});
    evaluate(objective, options_.size);
    for_each(device, everyone, kernels::Tournament{individuals, draws, wins.data()});
    for_each(device, groups, kernels::CountScores{individuals, tally});
    for_each(device, kernels::score_count + 1, kernels::AccumulateScores{tally, log.data() + g});
    for_each(device, everyone, kernels::Survive{individuals, tally, view(next_)});
    std::swap(current_, next_);
  }
  return log.download();
}

std::vector<Individual> Population::download() const {
  const auto genes = current_.genes.download();
  const auto steps = current_.steps.download();
  const auto fitness = current_.fitness.download();
  std::vector<Individual> individuals(options_.size);
  for (Index i = 0; i < options_.size; ++i) {
    individuals[i].fitness = fitness[i];
    for (Index j = 0; j < gene_count_; ++j) {
      individuals[i].genes.push_back(genes[j * 2 * options_.size + i]);
      individuals[i].steps.push_back(steps[j * 2 * options_.size + i]);
    }
  }
  return individuals;
}

Individual Population::best() const {
  const auto individuals = download();
  return *std::min_element(
      individuals.begin(), individuals.end(), [](const auto& a, const auto& b) {
        return a.fitness < b.fitness || (std::isnan(b.fitness) && !std::isnan(a.fitness));
      });
}

}  // namespace voxfit::ea
