#include <Eigen/LU>

#include "src/case/sections.hpp"

namespace voxfit {
namespace {

Unit read_unit(const Entry& entry) {
  Entry::Names names;
  for (const NamedUnit& unit : units) names.emplace_back(unit.name);
  return units[entry.choice(names)].unit;
}

const Preset& read_preset(const Entry& entry) {
  Entry::Names names;
  for (const Preset& preset : presets()) names.push_back(preset.name);
  return presets()[entry.choice(names)];
}

Eigen::Affine3d read_transform(const Entry& entry) {
  Eigen::Matrix4d matrix;
  const auto rows = entry.items(4, "[[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]");
  for (Index row = 0; row < 4; ++row) {
    const auto numbers = rows[row].items(4, "[1, 0, 0, 0]");
    for (Index column = 0; column < 4; ++column) matrix(row, column) = numbers[column].quantity();
  }
  if (matrix.row(3) != Eigen::RowVector4d(0, 0, 0, 1)) {
    entry.fail("its last row must be [0, 0, 0, 1]; the shift goes in the last column");
  }
  if (!(std::abs(matrix.topLeftCorner<3, 3>().colwise().normalized().determinant()) > 0.1)) {
    entry.fail("flattens space: its first three columns must be independent");
  }
  return Eigen::Affine3d(matrix);
}

void read_units(const Entry& entry, MeasuredSpec& measured) {
  if (measured.format != nullptr) measured.unit = measured.format->unit;
  if (const auto unit = entry.find("unit")) {
    measured.unit = read_unit(*unit);
    measured.gives_unit = true;
  }
  if (const auto unit = entry.find("displacement_unit"))
    measured.displacement_unit = read_unit(*unit);
  if (measured.is_field()) {
    // A field's grid is in mm, like any image's, so `unit` is that of its vectors.
    measured.displacement_unit = measured.displacement_unit.value_or(measured.unit);
    measured.unit = {};
  }

  const bool in_voxels = measured.unit.voxels || measured.displacement_unit.value_or(Unit{}).voxels;
  for (const char* key : {"first_index", "binning"}) {
    if (entry.find(key) && !in_voxels) entry[key].fail("is for tables with unit = \"voxel\"");
  }
  if (const auto first = entry.find("first_index"))
    measured.first_index = static_cast<double>(first->integer(0, 1));
  if (const auto binning = entry.find("binning")) measured.binning = binning->positive();
}

void warn_of_idle_keys(const Entry& entry, const MeasuredSpec& measured, Case& spec) {
  if (measured.window_fit && !entry.find("window")) {
    warn(spec.warnings, code::ignored_key, "{}: 'window_fit' is ignored without a 'window'",
         entry.where());
  }
  if (entry.find("fit_offset") && measured.fit_offset &&
      (!measured.surface || measured.window > 0)) {
    warn(spec.warnings, code::ignored_key,
         "{}: 'fit_offset' is ignored, since it is for points on a 'surface', without a 'window'",
         entry.where());
  }
}

void read_direction(const Entry& entry, MeasuredSpec& measured) {
  if (const auto deformed = entry.find("deformed")) measured.deformed = deformed->flag();
  const auto inverse = entry.find("inverse");
  if (!inverse || !inverse->flag()) return;
  if (entry.find("deformed") && !measured.deformed)
    inverse->fail("an inverse field stands at the deformed positions; leave out 'deformed'");
  measured.inverse = measured.deformed = true;
}

Loss read_loss(const Entry& entry) {
  return static_cast<Loss>(entry.choice({"squared", "huber", "cauchy"}));
}

MeasuredSpec read_scan(const Entry& entry, const Entry::Names& keys, Case& spec) {
  const Entry::Names own{"scan", "window", "step", "rigid_motion", "loss"};
  for (const std::string_view key : keys) {
    if (entry.find(key) && std::ranges::count(own, key) == 0)
      entry[key].fail("is for a table, and does not go with 'scan'");
  }
  MeasuredSpec measured;
  measured.where = entry.where();
  measured.file = read_path(entry["scan"], spec);
  measured.is_scan = true;
  measured.window_fit = WindowFit::affine;
  // A branch that the mesh has wrong, or a crack, must not pull the answer.
  measured.loss = entry.find("loss") ? read_loss(entry["loss"]) : Loss::cauchy;
  if (const auto window = entry.find("window")) measured.window = window->positive();
  if (const auto step = entry.find("step")) measured.step = step->positive();
  if (const auto rigid = entry.find("rigid_motion")) measured.rigid_motion = rigid->flag();
  return measured;
}

}  // namespace

MeasuredSpec read_measured_spec(const Entry& entry, Case& spec) {
  const Entry::Names keys{"file",        "format",     "columns",    "unit",    "displacement_unit",
                          "first_index", "binning",    "deformed",   "inverse", "transform",
                          "keep_zeros",  "surface",    "sigma",      "window",  "rigid_motion",
                          "loss",        "window_fit", "fit_offset", "pool",    "noise",
                          "scan",        "step"};
  entry.allow(keys);
  if (entry.find("scan")) return read_scan(entry, keys, spec);
  if (const auto step = entry.find("step")) step->fail("is for the correlation of a 'scan'");
  MeasuredSpec measured;
  measured.where = entry.where();
  measured.file = read_path(entry["file"], spec);
  if (const auto format = entry.find("format")) measured.format = &read_preset(*format);
  if (const auto columns = entry.find("columns")) {
    if (measured.is_field()) columns->fail("a field has no columns");
    columns->allow({column_keys.begin(), column_keys.end()});
    for (Index i = 0; i < column_keys.size(); ++i) {
      if (const auto heading = columns->find(column_keys[i])) measured.columns[i] = heading->text();
    }
  }
  read_units(entry, measured);
  read_direction(entry, measured);
  if (const auto transform = entry.find("transform"))
    measured.transform = read_transform(*transform);
  if (const auto keep = entry.find("keep_zeros")) measured.keep_zeros = keep->flag();
  if (const auto surface = entry.find("surface")) measured.surface = read_side(*surface);
  if (const auto sigma = entry.find("sigma")) measured.sigma = read_one_or_three(*sigma);
  if (const auto window = entry.find("window"))
    measured.window = window->number() == 0 ? 0 : window->positive();
  if (const auto fit = entry.find("window_fit"))
    measured.window_fit = static_cast<WindowFit>(fit->choice({"mean", "affine"}));
  if (const auto rigid = entry.find("rigid_motion")) measured.rigid_motion = rigid->flag();
  // Under a uniform strain, an offset would act as the rigid motion that the case rules out.
  if (const auto pool = entry.find("pool")) measured.pool = pool->flag();
  measured.fit_offset = measured.rigid_motion;
  if (const auto offset = entry.find("fit_offset")) measured.fit_offset = offset->flag();
  if (const auto noise = entry.find("noise")) measured.noise = read_path(*noise, spec);
  if (const auto loss = entry.find("loss")) measured.loss = read_loss(*loss);
  warn_of_idle_keys(entry, measured, spec);
  return measured;
}

}  // namespace voxfit
