// What a command works on. Most members are the command line's flags of the same name.
#pragma once

#include <filesystem>
#include <functional>

#include "voxfit/data.hpp"

namespace voxfit {

/// Receives a line about the work in hand, many times a second, and from several threads where
/// there are several GPUs. It may throw to stop the work.
using Progress = std::function<void(const std::string&)>;

struct Options {
  std::filesystem::path case_file = {};
  /// The case as TOML, in place of the file's contents. Paths stay relative to `case_file`.
  std::optional<std::string> case_text = {};
  std::vector<std::string> overrides = {};  ///< each is KEY=VALUE
  Arrays arrays = {};

  /// Without one nothing is written, and there is no checkpoint.
  std::optional<std::filesystem::path> output = {};
  bool fields = true;       ///< whether the folder gets the .vti files
  bool report = true;       ///< whether it gets report.html
  bool keep_tables = true;  ///< whether the outcome gets a copy of each CSV file

  std::string device = "auto";             ///< or "cpu", "cuda" or "cuda:N"
  int threads = 0;                         ///< 0 for all
  std::optional<std::size_t> memory = {};  ///< in bytes
  std::optional<double> time_limit = {};   ///< in seconds
  std::optional<std::uint64_t> seed = {};  ///< of a fit's search, or of a solve's noise
  bool resume = false;                     ///< goes on from the folder's checkpoint
  Progress progress = [](const std::string&) {};

  // Of a fit: a result.json whose values the summary prints beside its own.
  std::optional<std::filesystem::path> truth_file = {};

  // Of a solve.
  std::map<std::string, double> values = {};              ///< for the ranges, by parameter
  std::optional<std::filesystem::path> values_file = {};  ///< a result.json with further ones
  std::optional<std::string> values_text = {};  ///< or a fit's Outcome::json, in place of that file
  std::optional<std::filesystem::path> probe_file = {};  ///< a table of x, y and z
  std::optional<double> probe_grid = {};                 ///< a spacing in mm
  double noise = 0;                                      ///< on the probes, in mm

  // Of a sweep, which needs one of the first three.
  std::optional<std::size_t> grid = {};             ///< values of each parameter
  std::optional<std::size_t> sobol = {};            ///< sets in all
  std::optional<std::filesystem::path> table = {};  ///< with a column for each parameter
  double accuracy = 1e-3;  ///< of forces, relative to a load's largest; chi2 gets ten times as much
};

}  // namespace voxfit
