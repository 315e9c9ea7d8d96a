// The readers of a case's larger tables, and the values that they share.
#pragma once

#include "src/case/case.hpp"
#include "src/case/entry.hpp"

namespace voxfit {

ImageSpec read_image_spec(const Entry& entry, Case& spec);
std::vector<MaterialSpec> read_materials(const Entry& entry);
MaterialAxes read_axes(const Entry& entry);
/// Needs all materials' own ranges.
void read_ties(const Entry& entry, std::vector<MaterialSpec>& materials);
inline bool is_tie(const Entry& entry) {
  return entry.is_table() && (entry.find("of") || entry.find("ratio"));
}
Cylinder read_cylinder(const Entry& entry);
FixtureShape read_fixture_shape(const Entry& entry);
MeasuredSpec read_measured_spec(const Entry& entry, Case& spec);
/// Needs the case's materials.
TimeSpec read_time(const Entry& entry, const Case& spec);
/// Each needs the case's materials, and adds to its warnings.
BoundarySpec read_boundary(const Entry& entry, Case& spec);
LoadSpec read_load(const Entry& entry, Case& spec);

inline constexpr std::int64_t longest_side = fem::most_voxels_a_side;

inline Point read_point(const Entry& entry, double (Entry::*read)() const = &Entry::number) {
  const auto items = entry.items(3, "[x, y, z]");
  return {(items[0].*read)(), (items[1].*read)(), (items[2].*read)()};
}

inline Point read_one_or_three(const Entry& entry) {
  if (entry.is_array()) return read_point(entry, &Entry::positive);
  return {entry.positive(), entry.positive(), entry.positive()};
}

inline fem::Side read_side(const Entry& entry) {
  const Index side = entry.choice({"x-", "x+", "y-", "y+", "z-", "z+"});
  return {side / 2, side % 2 == 1};
}

inline Index read_material_name(const Entry& name, const std::vector<MaterialSpec>& materials) {
  const auto found = std::ranges::find(materials, name.text(), &MaterialSpec::name);
  if (found == materials.end()) name.fail("there is no material '{}'", name.text());
  return found - materials.begin();
}

/// Other flags name files from the working folder, so a path in --set may have been meant so.
inline Path read_path(const Entry& entry, Case& spec) {
  const Path typed = entry.text();
  Path path = spec.file.parent_path() / typed;
  std::error_code absent;
  if (entry.is_override() && exists(typed, absent) && !equivalent(typed, path, absent)) {
    warn(spec.warnings, code::override_path,
         "{}: reads {}, beside the case file, and not the working folder's {}", entry.where(),
         path.string(), typed.string());
  }
  return path;
}

}  // namespace voxfit
