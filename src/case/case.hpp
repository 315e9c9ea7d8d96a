// What a case file says, checked for everything that needs no other file.
//
// Each `where` starts a message about that part of the case, as in "case.toml:7: material.bone".
#pragma once

#include <Eigen/Geometry>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fem/mesh/boundary.hpp"
#include "fem/solvers/iteration/convergence.hpp"
#include "kernels/elasticity/material.hpp"
#include "src/base/warnings.hpp"
#include "src/case/search_spec.hpp"
#include "src/case/shapes.hpp"
#include "src/read/images/image.hpp"
#include "src/read/tables/presets.hpp"
#include "voxfit/homogenised.hpp"

namespace voxfit {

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

/// What a scanner's stored numbers are turned into.
enum class ImageValues { stored, hounsfield, density };
/// How the slices of a DICOM series are counted in what refers to them by index.
enum class SliceOrder { files, positions };

struct ImageSpec {
  std::string where;
  Path file;
  std::optional<Path> labels;
  std::optional<Point> spacing;
  std::optional<Point> origin;
  std::optional<Crop> crop;
  std::optional<Cylinder> region;
  std::optional<Path> mask;
  Index coarsen = 1;
  KeptParts parts = KeptParts::largest;
  std::optional<RawLayout> raw;
  double smooth = 0;  ///< a Gaussian's sigma, in the scan's voxels
  Index refine = 1;   ///< elements along a voxel's edge
  /// The scanner's, as a Gaussian's sigma in mm.
  std::optional<double> blur = {};
  /// The standard error of the surface's position, in mm.
  std::optional<double> surface_error = {};
  double spacing_error = 0;  ///< relative
  ImageValues values = ImageValues::stored;
  std::vector<Range> background = {};  ///< greys or labels that are meant to be void
  std::optional<SliceOrder> slice_order = {};
  std::optional<Path> repeat = {};  ///< a second scan without load
};

/// The greys of two phases, between which a surface is to be found. Those left out are estimated.
struct TwoPhases {
  std::optional<double> void_grey = {};
  std::optional<double> solid_grey = {};
};

/// density = slope * grey + intercept
struct Calibration {
  double slope = 1;
  double intercept = 0;
};

/// Where an anisotropic material's directions lie in physical space, before its angles turn them.
struct MaterialAxes {
  Eigen::Matrix3d rows = Eigen::Matrix3d::Identity();
  /// With a point, they are radial, circumferential and along the line through it, which is the
  /// last row.
  std::optional<Eigen::Vector3d> point = {};
};

/// A constant that is a multiple of another.
struct Tie {
  Index material;
  Index constant;
  double ratio;
};

/// A modulus for each cell.
struct MapSpec {
  double edge;
  std::optional<double> weight = {};  ///< of the total variation, in 1/mm^2
};

struct MaterialSpec {
  std::string where;
  std::string name;
  std::optional<double> label = {};
  std::optional<Range> grey = {};
  /// Where the modulus follows the density.
  std::optional<Calibration> law = {};
  /// In the order of kernels::material_constants.
  std::array<Range, kernels::Material::constant_count> constants = {};
  std::optional<double> mass_density = {};
  /// In place of `grey`.
  std::optional<TwoPhases> two_phases = {};
  /// Whether it was added to the scan as a shape, whose surface is exact.
  bool fixture = false;
  FixtureShape shape = {};  ///< of a fixture; otherwise it has no faces
  /// Whether it counts as bone, where the case says.
  std::optional<bool> tissue = {};
  kernels::Symmetry symmetry = kernels::Symmetry::isotropic;
  MaterialAxes axes = {};
  /// By constant. Its range among `constants` is the other's times the ratio.
  std::map<Index, Tie> ties = {};
  std::optional<MapSpec> map = {};

  bool is_isotropic() const { return symmetry == kernels::Symmetry::isotropic; }
  /// Whether a constant is fitted under its own name.
  bool is_parameter(Index constant) const {
    return constants[constant].fitted() && !ties.contains(constant);
  }
  bool has_ranges() const { return std::ranges::any_of(constants, &Range::fitted); }
  /// How many entries of its stiffness may be other than 0, in the frame of its `axes`.
  Index stiffness_entries() const;
  /// Throws InputError unless these constants make every strain cost energy.
  void require_definite(const kernels::Material& values, std::string_view context = "") const;

  /// The key of a constant in the case, as in "nu" or "E.b". Null for one that the material lacks.
  const char* key(Index constant) const {
    const kernels::Constant& declared = kernels::material_constants[constant];
    if (!declared.belongs_to(symmetry)) return nullptr;
    return law ? declared.key : declared.plain_key;
  }
  /// The constants that the material has.
  std::vector<Index> own_constants() const;
  /// As in "bone.E".
  std::string parameter_name(Index constant) const { return name + "." + key(constant); }
};

struct BoundarySpec {
  std::string where;
  std::string name;
  std::optional<fem::Side> face;
  Index depth = 0;
  bool finds_depth = false;  ///< whether the depth is "auto"
  /// Selects this material's nodes.
  std::optional<Index> material;
  std::optional<std::array<Point, 2>> box;
  Triple<std::optional<double>> displacement;  ///< 0 where measured, or on a platen
  Triple<bool> measured{};
  /// Whether components that the measurement lacks are left free, and are no error.
  bool whatever_is_measured = false;
  Triple<bool> platen{};  ///< the components that follow a rigid plate
  Point force{};
  double force_sigma = 0;  ///< of its size
  Triple<std::optional<double>> reaction;
  Point reaction_sigma{};
  /// In N mm, on the specimen. A platen that is free to tilt has two of 0.
  Triple<std::optional<double>> moment;
  Point moment_sigma{};  ///< 0 where a moment is exact
  /// What moments are taken about, in physical space. By default the boundary's centre.
  std::optional<Point> pivot;

  bool is_platen() const { return platen != Triple<bool>{}; }
  bool has_reaction() const { return reaction[0] || reaction[1] || reaction[2]; }
  bool has_moment() const { return moment[0] || moment[1] || moment[2]; }
};

/// The keys of `columns`, which are also the default headings.
inline constexpr std::array<const char*, 6> column_keys{"x", "y", "z", "ux", "uy", "uz"};

enum class Loss { squared, huber, cauchy };
/// What a correlation reports of its window: the mean, or an affine fit at the centre.
enum class WindowFit { mean, affine };

struct MeasuredSpec {
  std::string where;
  Path file;
  const Preset* format = nullptr;
  std::array<std::optional<std::string>, 6> columns;
  Unit unit;
  std::optional<Unit> displacement_unit;  ///< where it is not `unit`
  bool gives_unit = false;                ///< whether the case does
  std::optional<double> first_index;
  double binning = 1;
  bool deformed = false;
  bool inverse = false;  ///< whether the vectors lead back from the deformed positions
  std::optional<Eigen::Affine3d> transform;
  bool keep_zeros = false;
  std::optional<fem::Side> surface;
  std::optional<Point> sigma;
  double window = 0;
  bool rigid_motion = true;
  Loss loss = Loss::squared;
  std::optional<WindowFit> window_fit;  ///< where the case gives it
  bool pool = true;                     ///< whether very many points may be averaged in groups
  bool fit_offset = true;               ///< of the cameras' frame, for points on a surface
  std::optional<Path> noise;            ///< a table like `file`, measured without load

  bool is_scan = false;  ///< whether `file` is the scan under load
  double step = 0;       ///< between the windows of its correlation

  bool is_field() const { return format != nullptr && format->name == "field"; }
  bool names_components() const { return columns[3] || columns[4] || columns[5]; }
};

/// Pistoia's criterion.
struct FailureSpec {
  double strain = 0.007;
  double fraction = 0.02;
  std::vector<Index> materials;  ///< that may fail; empty for the specimen's tissue
};

struct TimeSpec {
  double step = 0;
  Index steps = 0;
  std::vector<std::array<double, 2>> amplitude{{0, 1}};  ///< by time
  double mass_damping = 0;
  double stiffness_damping = 0;
  Index fields_every = 1;

  double time_of(Index number) const { return static_cast<double>(number) * step; }
  /// Linear between the points, and constant beyond them.
  double amplitude_at(double time) const;
};

struct LoadSpec {
  std::string where;
  std::string name;
  std::vector<BoundarySpec> boundaries;
  std::optional<MeasuredSpec> measured;
  FailureSpec failure;
  std::optional<TimeSpec> time = {};

  bool has_scan() const { return measured && measured->is_scan; }
  bool has_platen() const { return std::ranges::any_of(boundaries, &BoundarySpec::is_platen); }
};

struct SolverSpec {
  fem::SolverOptions options;
  double tolerance = 1e-5;
  Index max_iterations = 1000;
  /// Whether the ranks of a fit or a sweep split the model, or each hold it whole.
  std::optional<bool> split = {};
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
  Warnings warnings;
  /// Whether the solid only masks a correlation, so that its surface may be rough.
  bool only_masks = false;
  /// Where the case is read for its apparent stiffness, and has no loads.
  std::optional<Conditions> homogenised = {};

  bool has_map() const {
    return std::ranges::any_of(materials, [](const auto& own) { return own.map.has_value(); });
  }
  bool has_history() const {
    return std::ranges::any_of(loads, [](const LoadSpec& load) { return load.time.has_value(); });
  }
  bool has_scans() const { return std::ranges::any_of(loads, &LoadSpec::has_scan); }

  bool estimates_sigma() const {
    return std::ranges::any_of(loads, [](const LoadSpec& load) {
      return load.measured && !load.measured->sigma && !load.measured->noise;
    });
  }
  /// Whether a fit or a sweep can work on a model that is split between ranks.
  bool may_split() const { return solver.options.splits() && !search.in_full; }
};

/// Each override is KEY=VALUE, as `--set` takes it.
Case read_case(const Path& file, const std::vector<std::string>& overrides = {});

/// The same for text that is already in memory. Paths are relative to `file`. Text without a file
/// has no lines for a message to name.
Case parse_case(const std::string& text, const Path& file,
                const std::vector<std::string>& overrides = {});

}  // namespace voxfit
