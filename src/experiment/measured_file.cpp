#include "src/experiment/measured_file.hpp"

#include <algorithm>
#include <cmath>

#include "src/base/errors.hpp"

namespace voxfit {
namespace {

Table read_field(const MeasuredSpec& spec, const Arrays& arrays) {
  const Image field = read_vector_image(spec.file, spec.displacement_unit.value().voxels, arrays);
  Table table{std::vector<std::vector<double>>(column_keys.size()), {}};
  const auto [columns, rows, slices] = field.size;
  for (Index i = 0; i < columns * rows * slices; ++i) {
    const Triple<Index> indices{i % columns, i / columns % rows, i / columns / rows};
    const Point position = position_of(field, indices);
    for (Index c = 0; c < 3; ++c) {
      table.columns[c].push_back(position[c]);
      table.columns[3 + c].push_back(std::get<std::vector<double>>(field.voxels)[3 * i + c]);
    }
    table.lines.push_back(i + 1);
  }
  return table;
}

/// Guessing is unsafe: programs with nearly the same header disagree on what marks a failure.
void require_right_preset(const MeasuredSpec& spec, const TableFile& file, Warnings& warnings) {
  const auto known = std::ranges::find_if(presets(), [&](const Preset& preset) {
    return !preset.signature.empty() && file.has(preset.signature);
  });
  if (known == presets().end() || &*known == spec.format || spec.format == presets().data()) return;
  const std::string message = fmt::format(
      "{0}: {1} has the header of {2}: give format = \"{2}\", which knows its unit and its failed "
      "points, or format = \"table\" if it is not from there",
      spec.where, spec.file.string(), known->name);
  if (spec.format != nullptr || !spec.names_components()) throw InputError("{}", message);
  warn(warnings, code::other_format, "{}", message);
}

std::optional<WantedColumn> column_for(const MeasuredSpec& spec, const Preset& preset, Index key) {
  if (spec.columns[key]) return WantedColumn{*spec.columns[key], true, true};
  if (key >= 3) return spec.names_components() ? std::nullopt : std::optional(preset.columns[key]);
  const bool names_coordinates = spec.columns[0] || spec.columns[1] || spec.columns[2];
  if (!spec.surface) return preset.columns[key];
  if (spec.surface->axis == key && names_coordinates) return std::nullopt;
  // Voxel indices and turned frames need not run along the surface's axis.
  WantedColumn column = preset.columns[key];
  const bool plain = preset.signature.empty();
  column.required &= !plain || (spec.surface->axis != key && !spec.unit.voxels && !spec.transform);
  return column;
}

}  // namespace

Table read_measured(const MeasuredSpec& spec, Warnings& warnings, const Arrays& arrays) {
  if (spec.is_field()) return read_field(spec, arrays);
  if (is_volume(spec.file))
    throw InputError("{}: {} is an image: give format = \"field\"", spec.where, spec.file.string());
  const TableFile file(spec.file, arrays);
  require_right_preset(spec, file, warnings);
  const Preset& preset = spec.format != nullptr ? *spec.format : presets()[0];

  std::vector<WantedColumn> wanted;
  std::vector<Index> keys;
  for (Index key = 0; key < column_keys.size(); ++key) {
    if (const auto column = column_for(spec, preset, key)) {
      wanted.push_back(*column);
      keys.push_back(key);
    }
  }
  if (preset.is_valid != nullptr) wanted.push_back(preset.status);
  Table found = file.read(wanted, preset.hint);

  Table table{std::vector<std::vector<double>>(column_keys.size()), std::move(found.lines)};
  table.units.resize(column_keys.size());
  for (Index i = 0; i < keys.size(); ++i) {
    std::vector<double>& column = found.columns[i];
    if (!column.empty() &&
        std::ranges::none_of(column, [](double value) { return std::isfinite(value); })) {
      throw InputError(
          "{}: the column '{}' holds no number; remove it, or name the others in 'columns'",
          spec.file.string(), wanted[i].heading);
    }
    table.columns[keys[i]] = std::move(column);
    table.units[keys[i]] = found.units[i];
  }
  table.marks_failures = preset.is_valid != nullptr && !found.columns.back().empty();
  auto* is_valid = preset.is_valid;
  if (preset.is_usable != nullptr && std::ranges::none_of(found.columns.back(), is_valid) &&
      std::ranges::any_of(found.columns.back(), preset.is_usable)) {
    is_valid = preset.is_usable;
    warn(warnings, code::unconverged_points,
         "no point of {} is marked as converged, so those that were filtered or stopped early are "
         "used. A filter flattens strains, which can double a modulus and is in no error bar; fit "
         "the unfiltered table if there is one",
         spec.file.string());
  }
  for (Index row = 0; table.marks_failures && row < table.lines.size(); ++row) {
    if (is_valid(found.columns.back()[row])) continue;
    for (auto& column : table.columns) {
      if (!column.empty()) column[row] = std::nan("");
    }
  }
  return table;
}

Table read_noise(const MeasuredSpec& spec, Warnings& warnings, const Arrays& arrays) {
  if (!spec.noise) return {};
  MeasuredSpec unloaded = spec;
  unloaded.file = *spec.noise;
  return read_measured(unloaded, warnings, arrays);
}

}  // namespace voxfit
