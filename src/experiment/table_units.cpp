#include "src/experiment/table_units.hpp"

#include "src/base/errors.hpp"
#include "src/experiment/placement.hpp"

namespace voxfit {
namespace {

/// In voxels, as an rms about the mean. No correlation resolves a field that varies less.
constexpr double least_resolved_motion = 0.02;
/// No test that is fitted here moves its points by more than this share of their own spread.
constexpr double most_relative_motion = 0.1;

/// Of the three columns from `first` on. Where the case gives the key, a riddle does not matter.
std::optional<Unit> stated_unit(const MeasuredSpec& spec, const Table& table, Index first,
                                bool given) {
  std::optional<Unit> stated;
  for (Index c = first; c < std::min(first + 3, table.units.size()); ++c) {
    if (table.units[c].empty()) continue;
    const std::optional<Unit> own = unit_named(table.units[c]);
    // A heading that the user has spelled out may have anything in its brackets.
    if (!own && (given || spec.columns[c])) continue;
    if (own && stated.value_or(*own) == *own) {
      stated = own;
    } else if (!given) {
      throw InputError("{}: {} has {} in '{}', which is {}; give '{}', or convert it", spec.where,
                       spec.file.string(), column_keys[c], table.units[c].substr(0, 40),
                       own ? "not the unit of the column before" : "no unit of length",
                       first == 0 ? "unit" : "displacement_unit");
    }
  }
  return stated;
}

double spread_of(const Eigen::MatrixXd& columns) {
  return (columns.colwise() - Eigen::VectorXd(columns.rowwise().mean())).norm() /
         std::sqrt(static_cast<double>(columns.cols()));
}

/// For a program that multiplies its displacements by a voxel size, which is 1 unless it is given.
void judge_scale(MeasuredSpec& spec, const Table& table, const Frame& frame, Warnings& warnings) {
  const Cloud cloud = place_points(spec, table, frame);
  const double voxel = spec.binning * frame.voxel_steps.colwise().norm().mean();
  if (cloud.size() < 2 || std::abs(voxel - 1) < 0.01) return;
  const double motion = spread_of(cloud.values) / voxel;
  if (motion > most_relative_motion * spread_of(cloud.positions)) return;
  if (motion < least_resolved_motion && voxel < 1) spec.displacement_unit = Unit{};
  warn(warnings, code::assumed_unit,
       "{}: {} multiplies its displacements by the voxel size that it was given, and does not "
       "save that. These vary by {:.2g}, and are read as {}; give 'displacement_unit'",
       spec.where, spec.format->name, motion, spec.displacement_unit ? "mm" : "voxels");
}

}  // namespace

void settle_units(MeasuredSpec& spec, const Table& table, const Frame& frame, Warnings& warnings) {
  if (spec.transform || spec.is_field()) return;
  const bool gives_moves = spec.displacement_unit.has_value();
  const auto of_positions = stated_unit(spec, table, 0, spec.gives_unit);
  const auto of_moves = stated_unit(spec, table, 3, gives_moves);
  if (of_positions && !spec.gives_unit) spec.unit = *of_positions;
  // One key overrules both where the header has one unit for both.
  if (of_moves && !gives_moves && of_moves != of_positions) spec.displacement_unit = of_moves;
  const Unit moves = spec.displacement_unit.value_or(spec.unit);
  if (of_positions.value_or(spec.unit) != spec.unit || of_moves.value_or(moves) != moves) {
    warn(warnings, code::heading_unit,
         "{}: the header of {} names another unit than the case, which is believed", spec.where,
         spec.file.string());
  }
  if (spec.format == nullptr) return;
  if (!spec.format->states_unit && !spec.gives_unit && !of_positions) {
    warn(warnings, code::assumed_unit,
         "{}: this {} file states no unit, and mm is assumed; give 'unit'", spec.where,
         spec.format->name);
  }
  if (spec.format->may_scale && !spec.displacement_unit && !spec.gives_unit && !of_moves)
    judge_scale(spec, table, frame, warnings);
}

}  // namespace voxfit
