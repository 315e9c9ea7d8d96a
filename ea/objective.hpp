// What a search minimises. Genes lie in [0, 1]; their meaning is the objective's business.
#pragma once

#include <functional>
#include <span>

#include "kernels/runtime/device.hpp"

namespace voxfit::ea {

using kernels::Index;

/// Individuals in device memory. Gene j of individual i is genes[j * stride + i], and its
/// objective k is fitness[k * stride + i].
struct Batch {
  Index count;
  Index gene_count;
  Index stride;
  const double* genes;
  double* fitness;
  Index objectives = 1;
};

/// Writes the fitness of every individual. Lower is better.
using Objective = std::function<void(const Batch&)>;

/// Makes an objective of a host function of one individual's genes, at the price of two copies.
Objective on_host(kernels::Device& device, std::function<double(std::span<const double>)> function);

/// The same for a function of the whole batch. Its genes and its objectives come individual after
/// individual.
Objective batch_on_host(
    kernels::Device& device,
    std::function<std::vector<double>(const std::vector<double>& genes, const Batch&)> function);

}  // namespace voxfit::ea
