#include "src/diagnostics/mix_ups.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <numbers>

#include "src/base/errors.hpp"

namespace voxfit {
namespace {

constexpr Index most_trial_rows = 2000;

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
struct Reading {
  std::string unit;   ///< in words, and empty where it is the declared one
  std::string order;  ///< likewise
  double hits = 0;
  double likeness = 0;
};

std::string describe_order(const Triple<Index>& order) {
  if (std::ranges::is_sorted(order)) return {};
  return fmt::format("on swapped axes, with x, y, z in the columns {}, {}, {}",
                     column_keys[order[0]], column_keys[order[1]], column_keys[order[2]]);
}

std::string describe_reading(const Reading& reading, const Reading& declared, Index rows) {
  const auto percent = [&](const Reading& of) { return 100 * of.hits / static_cast<double>(rows); };
  return fmt::format(
      "The positions are likely {}{}{}: then they {} and {:.0f}% lie in the specimen, against "
      "{:.0f}% now",
      reading.unit, reading.unit.empty() || reading.order.empty() ? "" : ", and ", reading.order,
      reading.likeness > declared.likeness ? "match its extent better" : "span it",
      percent(reading), percent(declared));
}

MixUp weigh_readings(const Reading& best, const Reading& declared, Index rows,
                     const MeasuredSpec& spec) {
  if (best.unit.empty() && best.order.empty()) return {};
  const bool far_more_hits = best.hits >= 2 * declared.hits &&
                             best.hits - declared.hits > 3 * std::sqrt(best.hits) &&
                             best.likeness > std::max(0.5, 0.95 * declared.likeness);
  const bool far_better_extent =
      best.hits >= 0.7 * declared.hits && best.likeness > std::max(0.7, 1.3 * declared.likeness);
  // Points that all fall into one corner may still all hit.
  const bool shrunk = best.likeness > std::max(0.5, 20 * declared.likeness);
  if (!far_more_hits && !far_better_extent && !shrunk && declared.hits > 0) return {};
  return {describe_reading(best, declared, rows), (far_more_hits || shrunk) && !spec.transform};
}

/// A field that was made from the scans has their header, also where the case corrects that.
std::string doubt_grid(const Cloud& field, const Frame& frame) {
  const Eigen::Affine3d to_physical = Eigen::Translation3d(frame.corner) * frame.axes;
  const Eigen::AlignedBox3d box = box_of(field.positions);
  const Eigen::AlignedBox3d moved =
      box.transformed(to_physical.inverse() * frame.correction * to_physical);
  const double shift = std::max((moved.min() - box.min()).norm(), (moved.max() - box.max()).norm());
  const double declared = likeness(box, frame.image_box, {});
  const double corrected = likeness(moved, frame.image_box, {});
  if (!(shift > 1e-3 * box.sizes().norm()) || corrected < (declared > 0.85 ? 1 : 0.7) * declared)
    return {};
  return "The case's spacing or origin corrects the scan's header, and not this field's. If that "
         "has the same fault, correct it in the file";
}

/// The displacements' gradient in the mesh's frame, and the standard error of each column.
struct MeanGradient {
  Eigen::Matrix3d gradient;
  Eigen::Vector3d errors;
};

MeanGradient mean_gradient(const Cloud& cloud) {
  const Eigen::Matrix3Xd x =
      cloud.positions.colwise() - Eigen::Vector3d(cloud.positions.rowwise().mean());
  const Eigen::Matrix3Xd u =
      cloud.directions * (cloud.values.colwise() - Eigen::VectorXd(cloud.values.rowwise().mean()));
  Eigen::Matrix3d moments = x * x.transpose();
  moments.diagonal().array() += 1e-9 * moments.trace() + 1e-200;
  const Eigen::Matrix3d inverse = moments.inverse();
  const Eigen::Matrix3d gradient = u * x.transpose() * inverse;
  const double scatter =
      (u - gradient * x).norm() / std::sqrt(static_cast<double>(cloud.values.size()));
  return {gradient, scatter * inverse.diagonal().cwiseSqrt()};
}

/// The strain that two opposite faces impose along their axis, where there are just those.
std::optional<std::pair<Index, double>> imposed_strain(const LoadSpec& load,
                                                       const std::vector<fem::Boundary>& boundaries,
                                                       const fem::Mesh& mesh) {
  if (boundaries.size() != 2 || boundaries[0].varies() || boundaries[1].varies())
    return std::nullopt;
  const auto& first = load.boundaries[0];
  const auto& second = load.boundaries[1];
  if (!first.face || !second.face || first.face->axis != second.face->axis ||
      first.face->upper == second.face->upper)
    return std::nullopt;
  const Index axis = first.face->axis;
  if (!first.displacement[axis] || !second.displacement[axis]) return std::nullopt;
  const double stretch =
      (*first.displacement[axis] - *second.displacement[axis]) * (first.face->upper ? 1 : -1);
  for (Index c = 0; c < 3; ++c) {
    const bool sheared =
        c != axis && (first.displacement[c].value_or(0) != second.displacement[c].value_or(0) ||
                      first.force[c] != 0 || second.force[c] != 0);
    if (sheared || stretch == 0) return std::nullopt;
  }
  return std::pair(axis, stretch / box_of(mesh).sizes()(axis));
}

}  // namespace

MixUp find_misplacement(const MeasuredSpec& spec, const Table& table, const fem::Mesh& mesh,
                        const Frame& frame) {
  const Table few = thinned(table);
  const Cloud as_declared = place_points(spec, few, frame);
  if (as_declared.size() == 0) return {};
  if (spec.is_field()) return {spec.transform ? "" : doubt_grid(as_declared, frame)};
  const Locator locator(mesh, as_declared.surface);
  const Eigen::AlignedBox3d specimen = box_of(mesh);
  const auto rate = [&](const Cloud& cloud, Reading reading) {
    for (const auto& point : cloud.positions.colwise()) reading.hits += locator(point) ? 1 : 0;
    const Eigen::AlignedBox3d box = box_of(cloud.positions);
    reading.likeness = std::max(likeness(box, specimen, cloud.surface),
                                likeness(box, frame.image_box, cloud.surface));
    return reading;
  };
  const Reading declared = rate(as_declared, {});
  const auto merit = [](const Reading& reading) {
    return reading.hits * std::pow(reading.likeness + 1e-6, 2);
  };

  Reading best = declared;
  Triple<Index> order{0, 1, 2};
  do {
    Table reordered = few;
    for (Index axis = 0; axis < 3; ++axis) reordered.columns[axis] = few.columns[order[axis]];
    // One mistake is likelier than two.
    const double handicap = std::ranges::is_sorted(order) ? 1.01 : 1.2;
    for (const auto& [name, words, unit] : units) {
      MeasuredSpec other = spec;
      other.unit = unit;
      other.deformed = false;
      try {
        const Reading reading =
            rate(place_points(other, reordered, frame),
                 {unit == spec.unit ? "" : fmt::format("in {} (unit = \"{}\")", words, name),
                  describe_order(order)});
        if (merit(reading) > handicap * merit(best)) best = reading;
      } catch (const InputError&) {
        // This order takes the missing coordinate off the surface's normal.
      }
    }
  } while (std::next_permutation(order.begin(), order.end()));

  return weigh_readings(best, declared, as_declared.size(), spec);
}

std::string doubt_strain(const LoadSpec& load, const std::vector<fem::Boundary>& boundaries,
                         const Cloud& cloud, const fem::Mesh& mesh) {
  if (cloud.size() < 20) return {};
  const auto [gradient, errors] = mean_gradient(cloud);
  Index most = 0;
  const double largest = (gradient.diagonal().cwiseAbs() - 5 * errors).maxCoeff(&most);
  if (largest > 0.3) {
    return fmt::format(
        "its mean strain in {} is {:.3g}, far too much for linear elasticity; the displacements "
        "likely have a smaller unit than the positions: see 'displacement_unit'",
        column_keys[most], gradient(most, most));
  }
  const auto imposed = imposed_strain(load, boundaries, mesh);
  if (!imposed || !cloud.covers(imposed->first)) return {};
  const auto [axis, strain] = *imposed;
  const double own = gradient(axis, axis) / strain;
  const double doubt = 5 * errors(axis) / std::abs(strain);
  const std::string compared =
      fmt::format("its mean strain in {} is {:.3g}, and the boundaries impose {:.3g}",
                  column_keys[axis], gradient(axis, axis), strain);
  for (const Index other : fem::Side{axis, true}.other_axes()) {
    const double normal = gradient(other, other) / strain;
    const double shear = std::abs((gradient(other, axis) + gradient(axis, other)) / strain);
    const double rival = std::max(normal, shear) - doubt - 5 * errors(other) / std::abs(strain);
    if (rival > 0.3 && rival > 2 * own)
      return fmt::format("{}; {} and {} are likely swapped", compared, column_keys[axis],
                         column_keys[other]);
  }
  if (own < -doubt) return compared + "; the axis is likely reversed, or the two scans swapped";
  if (own - doubt > 8 || own + doubt < 0.02)
    return compared + "; check the unit of the displacements, and that image.spacing is in mm";
  return {};
}

}  // namespace voxfit
