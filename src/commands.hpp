// The commands, from a case file to an output folder.
#pragma once

#include "fem/ranks/launch.hpp"
#include "src/case/case.hpp"
#include "src/progress.hpp"

namespace voxfit {

struct Options {
  Path case_file;
  std::vector<std::string> overrides;
  Path output;
  std::string device = "auto";
  int threads = 0;                    ///< 0 for all
  std::optional<std::size_t> memory;  ///< in bytes
  bool fields = true;
  std::optional<std::uint64_t> seed;
  /// A result.json: for `solve` the values of the ranges, for `fit` those to print beside its own.
  std::optional<Path> values;
  std::optional<Path> probe_file;
  std::optional<double> probe_grid;
  double noise = 0;
  std::optional<Index> grid;
  std::optional<Index> sobol;
  std::optional<Path> table;
  std::optional<double> accuracy;  ///< of a sweep
  bool resume = false;
  std::optional<double> time_limit;  ///< in seconds
  /// It is called from several threads where there are several GPUs.
  Progress progress = no_progress;
  /// All of its ranks run a fit, a solve or a sweep, and the first one's report counts.
  fem::Launch launch;
};

struct Report {
  std::string summary;
  std::vector<std::string> warnings = {};
  bool converged = true;
};

Report run_fit(const Options& options);
Report run_solve(const Options& options);
Report run_sweep(const Options& options);
Report run_check(const Options& options);
Report run_example(const std::string& name, const Options& options);

/// Lists each device with the outcome of its self-check. Returns whether all passed.
bool list_devices(const Options& options, std::string& listing);

}  // namespace voxfit
