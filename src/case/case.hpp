// What a case file says, checked for everything that needs no other file.
//
// Each `where` starts a message about that part of the case, as in "case.toml:7: material.bone".
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fem/boundary.hpp"
#include "fem/convergence.hpp"

namespace voxfit {

using fem::Index;
using fem::Point;
using fem::Triple;
using Path = std::filesystem::path;

struct Range {
  double low = 0;
  double high = 0;

  bool fitted() const { return low < high; }
};

struct Crop {
  Triple<Index> start;
  Triple<Index> size;
};

enum class KeptParts { largest, spanning };

struct ImageSpec {
  std::string where;
  Path file;
  std::optional<Path> labels;
  std::optional<Point> spacing;
  std::optional<Point> origin;
  std::optional<Crop> crop;
  Index coarsen = 1;
  KeptParts parts = KeptParts::largest;
};

struct MaterialSpec {
  std::string where;
  std::string name;
  std::optional<double> label;
  std::optional<Range> grey;
  Range modulus;
  Range poisson;
};

struct BoundarySpec {
  std::string where;
  std::string name;
  std::optional<fem::Side> face;
  Index depth = 0;
  std::optional<std::array<Point, 2>> box;
  Triple<std::optional<double>> displacement;
  Point force{};
  Triple<std::optional<double>> reaction;
  double reaction_sigma = 0;
};

/// The keys of `columns`, which are also the default headings.
inline constexpr std::array<const char*, 6> column_keys{"x", "y", "z", "ux", "uy", "uz"};

struct MeasuredSpec {
  std::string where;
  Path file;
  std::array<std::optional<std::string>, 6> columns;
  /// Millimetres for one unit of the file; none for voxel indices.
  std::optional<double> unit = 1.0;
  std::optional<fem::Side> surface;
  std::optional<Point> sigma;
  bool rigid_motion = true;
};

struct LoadSpec {
  std::string where;
  std::string name;
  std::vector<BoundarySpec> boundaries;
  std::optional<MeasuredSpec> measured;
};

struct SearchSpec {
  Index population = 128;
  Index generations = 60;
  std::uint64_t seed = 0;
  bool polish = true;
};

struct SolverSpec {
  fem::SolverOptions options;
  double tolerance = 1e-5;
  Index max_iterations = 1000;
};

/// Materials, loads and boundaries are in the order of their names.
struct Case {
  Path file;
  std::string text;  ///< as TOML, after the overrides
  ImageSpec image;
  std::vector<MaterialSpec> materials;
  std::vector<LoadSpec> loads;
  SearchSpec search;
  SolverSpec solver;
  std::vector<std::string> warnings;
};

/// Each override is KEY=VALUE, as `--set` takes it.
Case read_case(const Path& file, const std::vector<std::string>& overrides = {});

/// The same for text that is already in memory. Paths are relative to `file`.
Case parse_case(const std::string& text, const Path& file,
                const std::vector<std::string>& overrides = {});

}  // namespace voxfit
