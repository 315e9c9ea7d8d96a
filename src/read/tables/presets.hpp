// The layouts in which correlation programs save their displacements.
#pragma once

#include <array>

#include "src/read/tables/table.hpp"

namespace voxfit {

struct Unit {
  double millimetres = 1;
  bool voxels = false;  ///< indices of the image file instead

  bool operator==(const Unit&) const = default;
};

struct NamedUnit {
  const char* name;
  const char* words;
  Unit unit;
};

inline constexpr std::array<NamedUnit, 4> units{{{"mm", "millimetres", {}},
                                                 {"um", "micrometres", {1e-3}},
                                                 {"m", "metres", {1e3}},
                                                 {"voxel", "voxels", {1, true}}}};

struct Preset {
  std::string name;
  /// The headings of x, y, z, ux, uy and uz.
  std::array<WantedColumn, 6> columns;
  /// Headings that together give the program away.
  std::vector<WantedColumn> signature = {};
  Unit unit = {};
  /// The column that tells a good point from a failed one.
  WantedColumn status = {};
  bool (*is_valid)(double status) = nullptr;
  bool states_unit = true;
  /// Whether cameras saw the points, so that `surface` overrules their depth.
  bool on_surface = false;
  /// Whether the program strains its windows as it matches them, and so reports affine fits.
  bool fits_affine = false;
  /// What to add where the columns are missing.
  std::string hint = {};
};

/// The first is the plain table. Where a header has two signatures, the earlier preset is right.
const std::vector<Preset>& presets();

}  // namespace voxfit
