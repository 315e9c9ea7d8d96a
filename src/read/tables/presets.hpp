// The layouts in which correlation programs save their displacements.
#pragma once

#include <array>

#include "src/read/tables/table.hpp"
#include "src/read/tables/units.hpp"

namespace voxfit {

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
  /// Where no point is valid, those that are used all the same.
  bool (*is_usable)(double status) = nullptr;
  bool states_unit = true;
  /// Whether the user may have had the displacements scaled, which the file does not tell.
  bool may_scale = false;
  /// Whether the program crops both ends of an axis so that its bins fit.
  bool centres_bins = false;
  /// Whether z is the number in a slice's name.
  bool numbers_slices = false;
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
