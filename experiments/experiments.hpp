// Each experiment prints a table, and returns whether its checks held.
#pragma once

#include "kernels/runtime/device.hpp"
#include "src/case/case.hpp"

namespace voxfit::experiments {

/// Fast evolutionary programming on four functions, beside its published means.
bool evolution(kernels::Device& device, Index runs);

/// The time of a generation against the population's size, on every device.
bool populations(Index largest);

/// Per second.
struct Peak {
  double operations;
  double bytes;
};

Peak measure_peak(kernels::Device& device);

/// The main kernels and a whole solve.
bool time_kernels(kernels::Device& device, const std::string& model_name);

/// Multigrid, the direct method and substructuring, on cubes of about this many voxels a side.
bool compare_methods(kernels::Device& device, Index edge);

/// Interface iterations for each model, and a split between unequal workers for the first.
bool substructures(kernels::Device& device, const std::vector<std::string>& models);

struct BenchmarkOptions {
  std::vector<std::string> models{"bone:64", "bone:128", "bone:276", "tibia:4", "tibia"};
  std::string device;
  Path other;  ///< another build of voxfit, such as an earlier release
  Index repeats = 3;
  std::vector<Index> ranks;  ///< for runs under mpirun, on one thread a rank
  /// PETSc needs about 6 kB an element.
  Index peer_limit = 1'000'000;
};

/// voxfit beside PETSc. A case with ranges is fitted, beside one cold solve.
bool benchmark(const BenchmarkOptions& options);

struct RelaxationOptions {
  Path alsi;  ///< a case of the paper's Al-Si scan, which is not ours to distribute
  Index iterations = 10;
  double scale = 0.5;  ///< of the steel's 256 x 256 x 100 voxels
};

bool relaxation(kernels::Device& device, const RelaxationOptions& options);

}  // namespace voxfit::experiments
