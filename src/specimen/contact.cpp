#include "src/specimen/contact.hpp"

#include <numeric>
#include <set>

#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

/// About 6 degrees. A specimen that is sawn or set more askew needs its own boundary.
constexpr double steepest_slope = 0.1;
/// The search for the tilt tries this many slopes each way, and then refines the best.
constexpr int slopes_each_way = 6;
constexpr Index most_searched_columns = 20'000;
/// A tilted plane must hold this many times as much as a level one. Among so many, some hold a
/// little more by chance.
constexpr double least_tilt_gain = 1.25;
// Within a plane's two layers lie these shares of all that is seen down to two layers behind them.
// An end that is evenly rough has 0.4 there, and a little more along the best of many tilts.
constexpr double least_level_flatness = 0.45;
constexpr double least_tilted_flatness = 0.6;
/// Blur leaves a plane's first layer with this share of the next one's section, at least.
constexpr double least_first_layer = 0.65;
/// With less than this share, the plane runs through the middle of that layer, and thin struts
/// that reach it end in the next.
constexpr double whole_first_layer = 0.8;
/// Layers with less than this share of the usual cross-section are tips or specks.
constexpr double least_section = 0.1;
/// Oblique struts soon bring more into view than this many usual cross-sections. That is no
/// roughness.
constexpr double most_section = 1.5;
/// A rough end is whole where its cross-section reaches this share of that a little further in.
constexpr double whole_section = 0.85;
/// "A little further in" is one part in this many of the length, and at least three layers.
constexpr Index look_ahead_ratio = 20;

/// An element that is seen from the side, in voxels.
struct Column {
  fem::Cell voxel;
  Eigen::Vector2d place;  ///< from the middle of the end
  int layer;              ///< from the outermost

  int behind(const Eigen::Vector2d& slope) const {
    return layer - static_cast<int>(std::lround(slope.dot(place)));
  }
};

struct Plane {
  Eigen::Vector2d slope;
  int layer = 0;    ///< its first, as Column::behind counts
  double area = 0;  ///< of what is seen in its two layers; 0 where the end is no plane
  double fill = 0;  ///< its first layer's section over its second's
};

/// The first layer along this slope that is more than tips, if it starts a plane.
Plane plane_along(const std::vector<Column>& columns, const Eigen::Vector2d& slope, double usual) {
  std::vector<int> layers(columns.size());
  std::ranges::transform(columns, layers.begin(),
                         [&](const Column& column) { return column.behind(slope); });
  const auto [first, last] = std::ranges::minmax(layers);
  std::vector<double> seen(last - first + 5);
  for (const int layer : layers) ++seen[layer - first + 1];
  std::partial_sum(seen.begin(), seen.end(), seen.begin());
  Index k = 1;
  while (k + 4 < seen.size() &&
         seen[k] < std::max(least_section * usual, least_first_layer * seen[k + 1]))
    ++k;
  const Index tips = std::max<Index>(k, 2) - 2;
  const double band = std::max(seen[k + 1] - seen[k - 1], seen[k] - seen[tips]);
  const double flatness = slope.isZero() ? least_level_flatness : least_tilted_flatness;
  if (band < flatness * std::min(seen[k + 3], most_section * usual)) return {slope};
  return {slope, first + static_cast<int>(k) - 1, band, seen[k] / seen[k + 1]};
}

/// `usual` is the usual cross-section, as a share of the columns.
Plane find_plane(const std::vector<Column>& all, double usual) {
  std::vector<Column> columns;
  double reach = 1;
  for (const Index c : scattered(all.size(), most_searched_columns)) {
    columns.push_back(all[c]);
    reach = std::max(reach, all[c].place.lpNorm<Eigen::Infinity>());
  }
  usual *= static_cast<double>(columns.size());
  const Plane level = plane_along(columns, Eigen::Vector2d::Zero(), usual);
  Plane best = level;
  constexpr int across = 2 * slopes_each_way + 1;
  for (double step = steepest_slope / slopes_each_way;; step /= slopes_each_way) {
    const Eigen::Vector2d middle = best.slope;
    for (int k = 0; k < across * across; ++k) {
      const Eigen::Vector2i steps(k % across - slopes_each_way, k / across - slopes_each_way);
      const Plane other = plane_along(columns, middle + step * steps.cast<double>(), usual);
      if (other.area > best.area) best = other;
    }
    if (step * reach < 0.5) break;
  }
  return best.area > least_tilt_gain * level.area ? best : level;
}

/// How many layers lie before the first whole cross-section.
int roughness_of(const Eigen::VectorXd& sections) {
  const Index layers = sections.size();
  const Index ahead = std::max<Index>(3, layers / look_ahead_ratio);
  const double least = 2 * least_section * median(sections);
  Index layer = 0;
  for (; 4 * layer < layers && layer + ahead < layers; ++layer) {
    if (sections(layer) >= std::max(least, whole_section * sections(layer + ahead))) break;
  }
  return static_cast<int>(layer);
}

/// All that is seen down to the plane's first layer, and of its second the rims that blur has
/// rounded off. Other struts there only pass near the platen, unless the first layer is thin.
std::vector<Column> touching(std::vector<Column> columns, const Plane& plane) {
  std::set<std::pair<double, double>> first;
  for (const Column& column : columns) {
    if (column.behind(plane.slope) <= plane.layer)
      first.emplace(column.place.x(), column.place.y());
  }
  std::erase_if(columns, [&](const Column& column) {
    const int behind = column.behind(plane.slope) - plane.layer;
    if (behind != 1 || plane.fill < whole_first_layer) return behind > 1;
    const double x = column.place.x();
    const double y = column.place.y();
    return !first.contains({x - 1, y}) && !first.contains({x + 1, y}) &&
           !first.contains({x, y - 1}) && !first.contains({x, y + 1});
  });
  return columns;
}

}  // namespace

Contact find_contact(const fem::Solid& solid, const fem::Communicator& comm, fem::Side side) {
  const auto ends = fem::extent(solid.cells, comm);
  const auto layer_of = [&](const fem::Cell& cell) {
    return std::abs(cell[side.axis] - ends[side.upper ? 1 : 0][side.axis]);
  };
  Eigen::VectorXd sections = Eigen::VectorXd::Zero(ends[1][side.axis] - ends[0][side.axis] + 1);
  for (const fem::Cell& cell : solid.cells) ++sections(layer_of(cell));
  sections = summed(comm, std::move(sections));
  const auto [u, v] = side.other_axes();
  const Eigen::Vector2d middle((ends[0][u] + ends[1][u]) / 2.0, (ends[0][v] + ends[1][v]) / 2.0);
  std::vector<Column> columns;
  const fem::Solid skin = skin_of(solid, side, comm);
  for (const fem::Id element : visible_elements(skin, side)) {
    if (element == fem::no_id) continue;
    const fem::Cell& cell = skin.cells[element];
    columns.push_back({cell, Eigen::Vector2d(cell[u], cell[v]) - middle, layer_of(cell)});
  }

  Plane plane = find_plane(columns, median(sections) / static_cast<double>(columns.size()));
  if (plane.area == 0) plane.layer = roughness_of(sections);
  // Where the image ends with the solid, no blur has rounded the struts' ends.
  const Index edge = side.upper ? solid.size[side.axis] - 1 : 0;
  if (plane.layer == 0 && plane.slope.isZero() && ends[side.upper ? 1 : 0][side.axis] == edge)
    std::erase_if(columns, [](const Column& column) { return column.layer > 0; });
  Contact contact;
  for (const Column& column : touching(std::move(columns), plane)) {
    contact.voxels.push_back(column.voxel);
    contact.depth = std::max<Index>(contact.depth, column.layer);
  }
  contact.play = plane.area > 0 ? std::min<Index>(contact.depth, 1) : contact.depth;
  return contact;
}

}  // namespace voxfit
