#include "src/diagnostics/mix_ups.hpp"

#include <algorithm>
#include <numbers>

#include "src/base/errors.hpp"

namespace voxfit {
namespace {

/// Enough to tell readings apart, and few enough to try them all at once.
constexpr Index most_trial_rows = 2000;
/// Points whose box has less `likeness` than this to the specimen's do not span it.
constexpr double fair_likeness = 0.5;
constexpr double good_likeness = 0.7;
/// A reading is far better when it has this many times the hits, and more than chance explains.
constexpr double far_more_hits_ratio = 2;
constexpr double hits_by_chance = 3;  ///< in standard deviations of a count
/// It may have lost this much likeness, since the hits of a thin specimen hardly show in a box.
constexpr double least_likeness_kept = 0.95;
/// It is also far better when it has this many times the likeness, and keeps this share of the
/// hits.
constexpr double far_better_extent_ratio = 1.3;
constexpr double least_hits_kept = 0.7;
/// Where this share of the points hits, a wider reading is no better by that alone: they may well
/// lie in one part of the specimen.
constexpr double all_hits_share = 0.98;
/// Neighbouring units differ by more than this factor.
constexpr double shrunk_ratio = 20;
// What another reading's merit must exceed the best one's by. One mistake is likelier than two.
constexpr double unit_handicap = 1.01;
constexpr double order_handicap = 1.2;
/// A field whose corner the case's correction would move by less of its diagonal is unaffected.
constexpr double least_field_shift = 1e-3;
/// A field with this likeness to the image covers it as it stands, and is only doubted where the
/// correction makes it fit even better.
constexpr double covering_likeness = 0.85;

/// Rows from all over the table, in steps that no grid's period divides.
Table thinned(const Table& table) {
  const Index rows = table.lines.size();
  if (rows <= most_trial_rows) return table;
  Table few{std::vector<std::vector<double>>(table.columns.size()),
            std::vector<std::size_t>(most_trial_rows)};
  for (Index i = 0; i < most_trial_rows; ++i) {
    const auto row = static_cast<Index>(std::fmod(static_cast<double>(i) * std::numbers::phi, 1) *
                                        static_cast<double>(rows));
    for (Index key = 0; key < table.columns.size(); ++key) {
      if (!table.columns[key].empty()) few.columns[key].push_back(table.columns[key][row]);
    }
  }
  return few;
}

/// The mean over the axes of the intersection over the union, from 0 to 1.
double likeness(const Eigen::AlignedBox3d& points, const Eigen::AlignedBox3d& body,
                std::optional<fem::Side> surface) {
  const Eigen::Array3d shares =
      points.intersection(body).sizes().cwiseMax(0).cwiseQuotient(points.merged(body).sizes());
  return surface ? (shares.sum() - shares(surface->axis)) / 2 : shares.mean();
}

/// One way to read the positions, and how well it places them.
struct Interpretation {
  std::string unit;   ///< in words, and empty where it is the declared one
  std::string order;  ///< likewise
  double hits = 0;
  double likeness = 0;
  bool in_voxels = false;
  bool crowded = false;  ///< whether its box has more points than voxels
};

/// Correlation programs put their points on whole or half voxels.
bool has_whole_positions(const Table& table) {
  const auto is_whole = [](double value) { return !(std::abs(std::remainder(value, 0.5)) > 1e-6); };
  return std::ranges::all_of(
      table.columns.begin(), table.columns.begin() + 3,
      [&](const auto& column) { return std::ranges::all_of(column, is_whole); });
}

std::string describe_order(const Triple<Index>& order) {
  if (std::ranges::is_sorted(order)) return {};
  return fmt::format("on swapped axes, with x, y, z in the columns {}, {}, {}",
                     column_keys[order[0]], column_keys[order[1]], column_keys[order[2]]);
}

std::string describe_reading(const Interpretation& reading, const Interpretation& declared,
                             Index rows) {
  const auto percent = [&](const Interpretation& of) {
    return 100 * of.hits / static_cast<double>(rows);
  };
  return fmt::format(
      "The positions are likely {}{}{}: then they {} and {:.0f}% lie in the specimen, against "
      "{:.0f}% now",
      reading.unit, reading.unit.empty() || reading.order.empty() ? "" : ", and ", reading.order,
      reading.likeness > declared.likeness ? "match its extent better" : "span it",
      percent(reading), percent(declared));
}

MixUp weigh_readings(const Interpretation& best, const Interpretation& declared, Index rows,
                     const MeasuredSpec& spec, bool whole_positions) {
  if (best.unit.empty() && best.order.empty()) return {};
  const bool far_more_hits =
      best.hits >= far_more_hits_ratio * declared.hits &&
      best.hits - declared.hits > hits_by_chance * std::sqrt(best.hits) &&
      best.likeness > std::max(fair_likeness, least_likeness_kept * declared.likeness);
  const bool far_better_extent =
      best.hits >= least_hits_kept * declared.hits &&
      best.likeness > std::max(good_likeness, far_better_extent_ratio * declared.likeness);
  // Points that all fall into one corner may still all hit.
  const bool shrunk = best.likeness > std::max(fair_likeness, shrunk_ratio * declared.likeness);
  if (!far_more_hits && !far_better_extent && !shrunk && declared.hits > 0) return {};
  const bool certain = far_more_hits || (shrunk && declared.crowded);
  const bool suits_the_numbers =
      best.in_voxels != declared.in_voxels && best.in_voxels == whole_positions;
  if (!certain && !shrunk && !suits_the_numbers &&
      declared.hits >= all_hits_share * static_cast<double>(rows))
    return {};
  return {describe_reading(best, declared, rows), certain && !spec.transform};
}

/// A field that was made from the scans has their header, also where the case corrects that.
std::string check_field_header(const Cloud& field, const Frame& frame) {
  const Eigen::Affine3d to_physical = Eigen::Translation3d(frame.corner) * frame.axes;
  const Eigen::AlignedBox3d box = box_of(field.positions);
  const Eigen::AlignedBox3d moved =
      box.transformed(to_physical.inverse() * frame.correction * to_physical);
  const double shift = std::max((moved.min() - box.min()).norm(), (moved.max() - box.max()).norm());
  const double declared = likeness(box, frame.image_box, {});
  const double corrected = likeness(moved, frame.image_box, {});
  if (!(shift > least_field_shift * box.sizes().norm()) ||
      corrected < (declared > covering_likeness ? 1 : good_likeness) * declared)
    return {};
  return "The case's spacing or origin corrects the scan's header, and not this field's. If that "
         "has the same fault, correct it in the file";
}

double count_hits(const Locator& locator, const Cloud& cloud) {
  double hits = 0;
  for (const auto& point : cloud.positions.colwise()) hits += locator(point) ? 1 : 0;
  return hits;
}

}  // namespace

MixUp find_misplacement(const MeasuredSpec& spec, const Table& table, const fem::Mesh& mesh,
                        const Frame& frame) {
  const Table few = thinned(table);
  const Cloud as_declared = place_points(spec, few, frame);
  if (as_declared.size() == 0) return {};
  if (spec.is_field()) return {spec.transform ? "" : check_field_header(as_declared, frame)};
  const Locator as_placed(mesh, as_declared);
  const Eigen::AlignedBox3d specimen = box_of(mesh);
  const auto rate = [&](const Cloud& cloud, Interpretation reading) {
    // A surface is the same for every reading.
    std::optional<Locator> own;
    const Locator& locator = cloud.surface ? as_placed : own.emplace(mesh, cloud);
    reading.hits = count_hits(locator, cloud);
    const Eigen::AlignedBox3d box = box_of(cloud.positions);
    reading.likeness = std::max(likeness(box, specimen, cloud.surface),
                                likeness(box, frame.image_box, cloud.surface));
    const Eigen::Array3d voxels =
        frame.coarsening * box.sizes().array() / to_vector(mesh.spacing).array();
    reading.crowded = static_cast<double>(cloud.size()) > (voxels + 1).prod();
    return reading;
  };
  const Interpretation declared =
      rate(as_declared, {.unit = "", .order = "", .in_voxels = spec.unit.voxels});
  const auto merit = [](const Interpretation& reading) {
    return reading.hits * std::pow(reading.likeness + 1e-6, 2);
  };

  Interpretation best = declared;
  Triple<Index> order{0, 1, 2};
  do {
    Table reordered = few;
    for (Index axis = 0; axis < 3; ++axis) reordered.columns[axis] = few.columns[order[axis]];
    const double handicap = std::ranges::is_sorted(order) ? unit_handicap : order_handicap;
    for (const auto& [name, words, unit] : units) {
      MeasuredSpec other = spec;
      other.unit = unit;
      other.deformed = false;
      try {
        const Interpretation reading = rate(
            place_points(other, reordered, frame),
            {.unit = unit == spec.unit ? "" : fmt::format("in {} (unit = \"{}\")", words, name),
             .order = describe_order(order),
             .in_voxels = unit.voxels});
        if (merit(reading) > handicap * merit(best)) best = reading;
      } catch (const InputError&) {
        // This order takes the missing coordinate off the surface's normal.
      }
    }
  } while (std::next_permutation(order.begin(), order.end()));

  return weigh_readings(best, declared, as_declared.size(), spec, has_whole_positions(few));
}

}  // namespace voxfit
