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
// A plateau's smoothed levels scatter by less than this, within a Gaussian of this sigma in voxels.
constexpr float most_plateau_scatter = 0.035F;
constexpr double plateau_sigma = 1.2;
/// A plateau further than this from the solid's level is more than its mineralisation explains.
constexpr float most_solid_variation = 0.16F;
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

/// The share of each cell that lies above a level, from the cell's distance to that level. A row
/// has at least two cells.
[[gnu::target_clones("avx2", "default")]] Volume shares_above(Volume cells, float level) {
  // Levels change by less than twice this from one cell to the next.
  constexpr float far = 0.3F;
  const auto [nx, ny, nz] = cells.size;
  // The shares replace the levels, so those of the last two planes are kept aside.
  Eigen::ArrayXf plane = cells.values.head(nx * ny);
  Eigen::ArrayXf plane_below(plane.size());
  for (Index r = 0; r < ny * nz; ++r) {
    if (r % ny == 0) {
      plane.swap(plane_below);
      plane = cells.values.segment(r * nx, nx * ny);
    }
    float* out = cells.values.data() + r * nx;
    const float* row = plane.data() + r % ny * nx;
    const float* south = r % ny > 0 ? row - nx : row;
    const float* north = r % ny + 1 < ny ? row + nx : row;
    const float* below = plane_below.data() + r % ny * nx;
    const float* above = r / ny + 1 < nz ? out + nx * ny : row;
    const auto share_at = [=](Index x, float dx) {
      const float height = row[x] - level;
      const float dy = north[x] - south[x];
      const float dz = above[x] - below[x];
      const float slope = std::sqrt(dx * dx + dy * dy + dz * dz + 1e-9F) / 2;
      // Without a branch, the loop is vectorised.
      const float beyond = std::abs(height) > far ? HUGE_VALF : 1;
      return std::min(std::max(0.5F + beyond * height / slope, 0.0F), 1.0F);
    };
    out[0] = share_at(0, row[1] - row[0]);
    for (Index x = 1; x + 1 < nx; ++x) out[x] = share_at(x, row[x + 1] - row[x - 1]);
    out[nx - 1] = share_at(nx - 1, row[nx - 1] - row[nx - 2]);
  }
  return cells;
}

/// The voxels that are far too bright, or lie on a plateau of another level.
Index count_third_phase(const Volume& smooth, const Eigen::ArrayX<bool>& wanted, const Box& core) {
  const Filter around = smoothing(smooth.size, plateau_sigma);
  const Eigen::ArrayXf mean = filtered(smooth, around).values;
  const Eigen::ArrayXf variance =
      filtered({smooth.size, smooth.values.square()}, around).values - mean.square();
  Index count = 0;
  smooth.for_voxels(core, [&](Index i, const Size&) {
    const bool is_plateau = variance(i) < most_plateau_scatter * most_plateau_scatter &&
                            mean(i) > pure_level && std::abs(mean(i) - 1) > most_solid_variation;
    if (wanted(i) && (is_plateau || smooth.values(i) > brightest_level)) ++count;
  });
  return count;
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
  const auto near = [&](const Eigen::ArrayX<bool>& marks,
                        const Size& radius) -> Eigen::ArrayX<bool> {
    return marks.any() ? dilated(marks_of(size, marks), radius).values > 0 : marks;
  };
  // A region may be a tight mask of the solid, and the void just beside it is needed too.
  const Eigen::ArrayX<bool> wanted =
      source.region ? near(source.region(box).values > 0, {2, 2, 2})
                    : Eigen::ArrayX<bool>::Constant(smooth.size(), true).eval();
  const Eigen::ArrayX<bool> foreign = smooth < static_cast<float>(-model.darkest) ||
                                      smooth > brightest_level || (!wanted && smooth > pure_level);
  const Eigen::ArrayX<bool> spoilt =
      missing || near(foreign, {band[0] - 1, band[1] - 1, band[2] - 1});
  greys = spoilt.select(greys.max(low).min(high), greys);

  // An edge keeps its volume only as a whole. Where one side is spoilt, the other must go too.
  const Eigen::ArrayX<bool> cut = spoilt && near(smooth > 0.5F && !spoilt, {1, 1, 1});
  const Eigen::ArrayX<bool> counts = near(smooth > pure_level && !spoilt, band) &&
                                     near(smooth < 1 - pure_level, band) && wanted && !spoilt &&
                                     !near(cut, band);
  piece.counted.for_voxels(core, [&](Index i, const Size&) {
    piece.counted.values(i) = counts(i) ? 1 : 0;
    if (!wanted(i) || spoilt(i) || std::abs(smooth(i) - 0.6F) > 0.2F) return;
    ++piece.edges;
    piece.counted_edges += counts(i) ? 1 : 0;
  });
  piece.third_phase = count_third_phase({size, smooth}, wanted, core);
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
  Volume cells =
      filtered(deblurred(levels, blur), resampling(size, {{}, size}, 2, 1, Interpolation::cubic));
  const float level = level_for_volume(cells, counted, (levels.values * counted.values).sum());
  return filtered(shares_above(std::move(cells), level), scanning(size, blur, 2));
}

}  // namespace voxfit::surface
