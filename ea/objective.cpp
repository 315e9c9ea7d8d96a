#include "ea/objective.hpp"

namespace voxfit::ea {

Objective on_host(kernels::Device& device,
                  std::function<double(std::span<const double>)> function) {
  return [&device, function = std::move(function)](const Batch& batch) {
    std::vector<double> genes((batch.gene_count - 1) * batch.stride + batch.count);
    device.download(genes.data(), batch.genes, genes.size() * sizeof(double));
    std::vector<double> own(batch.gene_count);
    std::vector<double> fitness(batch.count);
    for (Index i = 0; i < batch.count; ++i) {
      for (Index j = 0; j < batch.gene_count; ++j) own[j] = genes[j * batch.stride + i];
      fitness[i] = function(own);
    }
    device.upload(batch.fitness, fitness.data(), fitness.size() * sizeof(double));
  };
}

}  // namespace voxfit::ea
