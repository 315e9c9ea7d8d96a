#include "src/surface/recovery.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "kernels/runtime/threads.hpp"
#include "src/surface/filter.hpp"
#include "src/surface/necks.hpp"

namespace voxfit::surface {
namespace {

/// Tiles of this edge stay within some tens of megabytes a thread, and waste little on margins.
constexpr Index tile_edge = 96;
/// Between two lines of progress.
constexpr Index tiles_at_once = 128;
/// Where less of the surface is clear of other phases, it is mostly scraps with one side missing.
constexpr double enough_coverage = 0.5;
/// The voxels on each side that cubic interpolation reads.
constexpr Index cubic_reach = 3;

/// A multiple of `coarsen`, so that each tile holds whole elements.
Index edge_of_tiles(const Regridding& grid) {
  const Index edge = std::max<Index>(std::min(tile_edge, tile_edge * 3 / 2 / grid.refine), 16);
  return (edge + grid.coarsen - 1) / grid.coarsen * grid.coarsen;
}

Index smoothing_reach(const Regridding& grid) { return std::lround(4 * grid.smooth); }

Volume regridded(Volume volume, const Box& core, const Regridding& grid) {
  if (grid.smooth > 0) volume = filtered(volume, smoothing(volume.size, grid.smooth));
  return filtered(volume,
                  resampling(volume.size, core, grid.refine, grid.coarsen, Interpolation::cubic));
}

/// The elements that a box of voxels becomes.
Box elements_of(const Box& voxels, const Regridding& grid) {
  Box box;
  for (Index axis = 0; axis < 3; ++axis) {
    box.first[axis] = static_cast<long>(voxels.first[axis] * grid.refine / grid.coarsen);
    box.size[axis] = (voxels.size[axis] * grid.refine + grid.coarsen - 1) / grid.coarsen;
  }
  return box;
}

/// Writes a tile's levels into `image`, and returns its volumes.
Recovery recover_tile(const GreySource& source, const ScanModel& model, const Regridding& grid,
                      const Box& tile, LevelImage& image) {
  const Point blur = model.blur_in(source.spacing);
  Size band{};
  Size margin{};
  for (Index axis = 0; axis < 3; ++axis) {
    band[axis] = std::max(4L, std::lround(2.5 * blur[axis]));
    margin[axis] = band[axis] + cubic_reach + smoothing_reach(grid);
  }
  const Box box = tile.grown(margin, source.image);
  const Box core = tile.within(box);
  const Piece piece = read_piece(source, box, core, model, band);
  const Volume levels = model.levels_of(piece.greys);
  Recovery sums{.image = {},
                .third_phase = piece.third_phase,
                .edges = piece.edges,
                .counted_edges = piece.counted_edges};
  levels.for_voxels(core, [&](Index i, const Size&) {
    sums.volume += piece.counted.values(i);
    sums.solid_volume += piece.counted.values(i) * levels.values(i);
  });

  const Volume shares = regridded(with_necks(deblurred(levels, blur)), core, grid);
  const Volume counted = filtered(
      piece.counted, resampling(box.size, core, grid.refine, grid.coarsen, Interpolation::nearest));
  const Triple<long> first = elements_of(tile, grid).first;
  const Index start = image.box.place_of(first[0], first[1], first[2]);
  // In voxels, along an axis. The crop may end within the last element.
  const auto length = [&](const Size& at, Index axis) {
    const Index pieces =
        std::min(grid.coarsen, tile.size[axis] * grid.refine - at[axis] * grid.coarsen);
    return static_cast<double>(pieces) / static_cast<double>(grid.refine);
  };
  shares.for_voxels({{}, shares.size}, [&](Index i, const Size& at) {
    const auto level = static_cast<std::uint8_t>(std::clamp(shares.values(i), 0.0F, 1.0F) *
                                                 (LevelImage::full + 0.99F));
    image.levels[start + (at[2] * image.box.size[1] + at[1]) * image.box.size[0] + at[0]] = level;
    if (counted.values(i) > 0)
      sums.volume_by_level[level] +=
          counted.values(i) * length(at, 0) * length(at, 1) * length(at, 2);
  });
  return sums;
}

void add_volumes(const Recovery& part, Recovery& whole) {
  std::ranges::transform(whole.volume_by_level, part.volume_by_level, whole.volume_by_level.begin(),
                         std::plus());
  whole.volume += part.volume;
  whole.solid_volume += part.solid_volume;
  whole.edges += part.edges;
  whole.counted_edges += part.counted_edges;
  whole.third_phase += part.third_phase;
}

/// The tiles are the same however the layers are shared, and so is the solid. A tile's volumes
/// count for the rank that has its first layer.
Recovery recover_layers(const GreySource& source, const ScanModel& model, const Regridding& grid,
                        const Layers& layers) {
  std::vector<Box> tiles = tiles_of(source.size, edge_of_tiles(grid));
  std::erase_if(tiles, [&](const Box& tile) {
    const Box own = elements_of(tile, grid);
    return std::max<Index>(own.first[2], layers.first) >= std::min<Index>(own.end(2), layers.end);
  });
  if (tiles.empty()) return {};
  const long first = elements_of(tiles[0], grid).first[2];
  Recovery sums{{elements_of({{}, source.size}, grid)
                     .at_slice(first, elements_of(tiles.back(), grid).end(2) - first)}};
  sums.image.levels.resize(sums.image.box.count());
  for (Index done = 0; done < tiles.size(); done += tiles_at_once) {
    layers.progress(fmt::format("recovering the surface: {}%", 100 * done / tiles.size()));
    std::vector<Recovery> parts(std::min(tiles_at_once, tiles.size() - done));
    kernels::in_parallel(parts.size(), [&](Index t) {
      parts[t] = recover_tile(source, model, grid, tiles[done + t], sums.image);
    });
    for (Index t = 0; t < parts.size(); ++t) {
      if (std::cmp_greater_equal(elements_of(tiles[done + t], grid).first[2], layers.first))
        add_volumes(parts[t], sums);
    }
  }
  return sums;
}

}  // namespace

double Recovery::coverage() const {
  const double share = static_cast<double>(counted_edges + 1) / static_cast<double>(edges + 1);
  return std::min(std::pow(share / enough_coverage, 2), 1.0);
}

double Recovery::volume_from(int level) const {
  return std::accumulate(volume_by_level.begin() + level, volume_by_level.end(), 0.0);
}

Recovery recover_solid(const GreySource& source, const ScanModel& model, const Regridding& grid,
                       const Layers& layers) {
  Recovery whole = recover_layers(source, model, grid, layers);
  layers.comm.sum(whole.volume_by_level);
  for (double* sum : {&whole.volume, &whole.solid_volume}) *sum = layers.comm.sum(*sum);
  for (Index* count : {&whole.edges, &whole.counted_edges, &whole.third_phase})
    *count = layers.comm.count(*count);
  // Of levels that keep the volume equally well, the one nearest to a half is safest from noise.
  const auto miss = [&](int level) {
    return std::pair(std::abs(whole.volume_from(level) - whole.solid_volume),
                     std::abs(2 * level - LevelImage::full));
  };
  const auto least = static_cast<int>(least_level * LevelImage::full);
  for (int level = least; level <= LevelImage::full - least; ++level) {
    if (miss(level) < miss(whole.image.threshold)) whole.image.threshold = level;
  }
  const int half = LevelImage{}.threshold;
  whole.image.threshold =
      half + static_cast<int>(std::lround(whole.coverage() * (whole.image.threshold - half)));
  return whole;
}

void regrid_greys(const GreySource& source, const Regridding& grid, const Box& slices,
                  const std::function<void(const Box&, const Volume&)>& take) {
  const Regridding fine{grid.smooth, grid.refine, 1};
  const Index reach = smoothing_reach(fine) + (fine.refine > 1 ? cubic_reach : 0);
  const Index first = slices.first[2] / fine.refine;
  const Index depth = (slices.end(2) - 1) / fine.refine + 1 - first;
  std::vector<Box> tiles = tiles_of({source.size[0], source.size[1], depth}, edge_of_tiles(fine));
  for (Box& tile : tiles) tile.first[2] += static_cast<long>(first);
  kernels::in_parallel(tiles.size(), [&](Index t) {
    const Box box = tiles[t].grown({reach, reach, reach}, source.image);
    take(elements_of(tiles[t], fine), regridded(source.greys(box), tiles[t].within(box), fine));
  });
}

}  // namespace voxfit::surface
