#include "ea/objective.hpp"

namespace voxfit::ea {

Objective batch_on_host(
    kernels::Device& device,
    std::function<std::vector<double>(const std::vector<double>&, const Batch&)> function) {
  return [&device, function = std::move(function)](const Batch& batch) {
    std::vector<double> row(batch.count);
    std::vector<double> genes(batch.count * batch.gene_count);
    for (Index j = 0; j < batch.gene_count; ++j) {
      device.download(row.data(), batch.genes + j * batch.stride, row.size() * sizeof(double));
      for (Index i = 0; i < batch.count; ++i) genes[i * batch.gene_count + j] = row[i];
    }
    const std::vector<double> fitness = function(genes, batch);
    for (Index k = 0; k < batch.objectives; ++k) {
      for (Index i = 0; i < batch.count; ++i) row[i] = fitness.at(i * batch.objectives + k);
      device.upload(batch.fitness + k * batch.stride, row.data(), row.size() * sizeof(double));
    }
  };
}

Objective on_host(kernels::Device& device,
                  std::function<double(std::span<const double>)> function) {
  return batch_on_host(device, [function = std::move(function)](const std::vector<double>& genes,
                                                                const Batch& batch) {
    std::vector<double> fitness(batch.count);
    for (Index i = 0; i < batch.count; ++i)
      fitness[i] = function(std::span(genes).subspan(i * batch.gene_count, batch.gene_count));
    return fitness;
  });
}

}  // namespace voxfit::ea
