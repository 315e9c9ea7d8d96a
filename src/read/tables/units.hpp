// Units of length, as a case and a table name them.
#pragma once

#include <array>
#include <optional>
#include <string>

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

/// As in "mm", "[voxel]" or "(µm)".
std::optional<Unit> unit_named(const std::string& text);

struct Heading {
  std::string name;
  std::string unit;  ///< what it has in brackets at its end
};

Heading split_heading(const std::string& heading);

}  // namespace voxfit
