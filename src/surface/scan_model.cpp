#include "src/surface/scan_model.hpp"

#include <algorithm>
#include <cmath>

#include "src/surface/filter.hpp"

namespace voxfit::surface {
namespace {

/// Mineralisation and noise leave smoothed levels below this, so more is a third phase.
constexpr float brightest_level = 1.5F;
/// Smoothed levels within this of 0 or of 1 may be noise in one phase.
constexpr float pure_level = 0.2F;
/// More steps sharpen thin struts little further, and roughen the surface with noise.
constexpr int deblurring_steps = 8;

Volume marks_of(const Size& size, const Eigen::ArrayX<bool>& marks) {
  return {size, marks.cast<float>()};
}

/// The level above which the counted cells hold this volume, judged by one cell of each voxel.
float level_for_volume(const Volume& cells, const Volume& counted, double volume) {
  std::vector<float> sample;
  counted.for_voxels({{}, counted.size}, [&](Index i, const Size& at) {
    if (counted.values(i) == 0) return;
    const auto [x, y, z] = at;
    const Index row = (2 * z + x % 2) * cells.size[1] + 2 * y + z % 2;
    sample.push_back(cells.values(row * cells.size[0] + 2 * x + y % 2));
  });
  if (sample.empty()) return 0.5F;
  const auto above = std::clamp<long>(std::lround(volume), 1, std::ssize(sample));
  std::ranges::nth_element(sample, sample.end() - above);
  return static_cast<float>(
      std::clamp<double>(*(sample.end() - above), least_level, 1 - least_level));
}

/// The share of each cell that lies above a level, from the cell's distance to that level.
Volume shares_above(const Volume& cells, float level) {
  // Levels change by less than twice this from one cell to the next.
  constexpr float far = 0.3F;
  const auto [nx, ny, nz] = cells.size;
  Volume shares{cells.size, Eigen::ArrayXf(cells.values.size())};
  for (Index r = 0; r < ny * nz; ++r) {
    const float* row = cells.values.data() + r * nx;
    const float* south = r % ny > 0 ? row - nx : row;
    const float* north = r % ny + 1 < ny ? row + nx : row;
    const float* below = r >= ny ? row - nx * ny : row;
    const float* above = r / ny + 1 < nz ? row + nx * ny : row;
    float* out = shares.values.data() + r * nx;
    for (Index x = 0; x < nx; ++x) {
      const float height = row[x] - level;
      out[x] = static_cast<float>(height > 0);
      if (std::abs(height) > far) continue;
      const float dx = row[std::min(x + 1, nx - 1)] - row[std::max<Index>(x, 1) - 1];
      const float dy = north[x] - south[x];
      const float dz = above[x] - below[x];
      const float slope = std::sqrt(dx * dx + dy * dy + dz * dz + 1e-9F) / 2;
      out[x] = std::clamp(0.5F + height / slope, 0.0F, 1.0F);
    }
  }
  return shares;
}

}  // namespace

Volume ScanModel::levels_of(const Volume& greys) const {
  return {greys.size,
          (greys.values - static_cast<float>(void_grey)) * static_cast<float>(1 / contrast())};
}

Piece read_piece(const GreySource& source, const Box& box, const Box& core, const ScanModel& model,
                 const Size& band) {
  const Size& size = box.size;
  const auto low = static_cast<float>(model.void_grey);
  const auto high = static_cast<float>(model.solid_grey);
  Piece piece{source.greys(box), {size, Eigen::ArrayXf::Zero(count_of(size))}};
  Eigen::ArrayXf& greys = piece.greys.values;
  const Eigen::ArrayX<bool> missing = !greys.isFinite();
  greys = missing.select(low, greys);

  const Eigen::ArrayXf smooth = filtered(model.levels_of(piece.greys), smoothing(size, 1)).values;
  const Eigen::ArrayX<bool> foreign =
      missing || smooth < static_cast<float>(-model.darkest) || smooth > brightest_level;
  const Volume near_foreign = dilated(marks_of(size, foreign), band);
  greys = (near_foreign.values > 0).select(greys.max(low).min(high), greys);

  Eigen::ArrayXf counts = dilated(marks_of(size, smooth > pure_level), band).values *
                          dilated(marks_of(size, smooth < 1 - pure_level), band).values *
                          (1 - near_foreign.values);
  const Volume region = source.region ? source.region(box) : Volume{};
  // A region may be a tight mask of the solid, and the void just beside it is needed too.
  if (source.region) counts *= dilated(region, {2, 2, 2}).values;
  piece.counted.for_voxels(core, [&](Index i, const Size&) {
    piece.counted.values(i) = counts(i);
    if (smooth(i) > brightest_level && (!source.region || region.values(i) > 0)) ++piece.bright;
  });
  return piece;
}

// Least squares within 0 <= u <= 1, by projected gradients with Nesterov's momentum.
Volume deblurred(const Volume& levels, const Point& blur) {
  const Filter scan = scanning(levels.size, blur, 1);
  Eigen::ArrayXf shares = levels.values.max(0).min(1);
  Volume ahead{levels.size, shares};
  for (int step = 0;; ++step) {
    Volume residuals = filtered(ahead, scan);
    residuals.values = levels.values - residuals.values;
    ahead.values += filtered(residuals, scan).values;
    if (step + 1 == deblurring_steps) return ahead;
    const float momentum = static_cast<float>(step) / static_cast<float>(step + 3);
    residuals.values = ahead.values.max(0).min(1);
    ahead.values = residuals.values + momentum * (residuals.values - shares);
    shares.swap(residuals.values);
  }
}

Volume rescanned(const Volume& levels, const Volume& counted, const Point& blur) {
  const Size& size = levels.size;
  const Volume cells =
      filtered(deblurred(levels, blur), resampling(size, {{}, size}, 2, 1, Interpolation::cubic));
  const float level = level_for_volume(cells, counted, (levels.values * counted.values).sum());
  return filtered(shares_above(cells, level), scanning(size, blur, 2));
}

}  // namespace voxfit::surface
