#include "src/surface/sample.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/runtime/threads.hpp"
#include "src/surface/filter.hpp"

namespace voxfit::surface {
namespace {

/// A block's core holds as many voxels as a cube of this edge: some dozens of struts.
constexpr Index block_edge = 40;
constexpr Index block_margin = 4;
constexpr Index most_candidates_an_axis = 6;
/// A patch is wide enough to hold both sides of a blurred edge.
constexpr Index patch_edge = 6;
/// In a patch of noise, the smoothed greys span less than this many times what smoothing removed.
constexpr float least_edge_to_noise = 2.8F;
/// Sharpening filters leave fringes of up to this share of the contrast, which are no third phase.
constexpr double least_darkest = 0.12;
/// In voxels. Most scanners have from 0.5 to 1.
constexpr double usual_blur = 0.75;

/// The range of the smoothed greys in a small cube, and the rms that smoothing removed there.
struct Patch {
  float low = HUGE_VALF;
  float high = -HUGE_VALF;
  float noise = 0;

  float span() const { return high - low; }
  bool is_edge(float least_span) const {
    return span() >= least_span && span() > least_edge_to_noise * noise;
  }
};

/// Cores on a lattice over the crop. Those of a thin scan are wider.
std::vector<Box> candidate_cores(const GreySource& source) {
  Box usable;
  for (Index axis = 0; axis < 3; ++axis) {
    const auto margin = static_cast<long>(std::min(block_margin - 1, source.size[axis] / 8));
    usable.first[axis] = std::max(0L, source.image.first[axis] + margin);
    usable.size[axis] =
        std::min(static_cast<long>(source.size[axis]), source.image.end(axis) - margin) -
        usable.first[axis];
  }
  Size size{};
  for (Index edge = block_edge;
       edge < 256 && 5 * count_of(size) < 4 * block_edge * block_edge * block_edge; edge += 4) {
    for (Index axis = 0; axis < 3; ++axis) size[axis] = std::min(edge, usable.size[axis]);
  }
  Size counts{};
  for (Index axis = 0; axis < 3; ++axis) {
    counts[axis] =
        std::min((usable.size[axis] + size[axis] / 2) / size[axis], most_candidates_an_axis);
    size[axis] = std::min(size[axis] + size[axis] / 8, usable.size[axis] / counts[axis]);
  }
  std::vector<Box> cores = tiles_of(counts, 1);
  for (Box& core : cores) {
    for (Index axis = 0; axis < 3; ++axis) {
      const Index middle = (2 * core.first[axis] + 1) * usable.size[axis] / (2 * counts[axis]);
      core.first[axis] = usable.first[axis] + static_cast<long>(middle - size[axis] / 2);
    }
    core.size = size;
  }
  return cores;
}

/// Those in the source's region, without those of one grey, such as a scan's padding.
std::vector<Patch> patches_of(const GreySource& source, const Box& core) {
  const Volume greys = source.greys(core);
  const Volume smooth = filtered(greys, smoothing(core.size, 0.8));
  const Volume region = source.region ? dilated(source.region(core), {1, 1, 1}) : Volume{};
  std::vector<Patch> patches;
  for (const Box& box : tiles_of(core.size, patch_edge)) {
    Patch patch;
    double squares = 0;
    Index inside = 0;
    greys.for_voxels(box, [&](Index i, const Size&) {
      const double removed = greys.values(i) - smooth.values(i);
      squares += removed * removed;
      if (source.region && region.values(i) == 0) return;
      ++inside;
      patch.low = std::min(patch.low, smooth.values(i));
      patch.high = std::max(patch.high, smooth.values(i));
    });
    patch.noise = static_cast<float>(std::sqrt(squares / static_cast<double>(count_of(box.size))));
    const bool whole = 2 * count_of(box.size) >= std::min(patch_edge, core.size[0]) *
                                                     std::min(patch_edge, core.size[1]) *
                                                     std::min(patch_edge, core.size[2]);
    if (whole && 4 * inside >= count_of(box.size) && std::isfinite(patch.noise) &&
        patch.span() > 1e-5F * std::abs(patch.high))
      patches.push_back(patch);
  }
  return patches;
}

double quantile_of(std::vector<float> values, double share) {
  const auto nth = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, nth);
  return *nth;
}

/// The span that parts edges from flat patches: Otsu's threshold on the spans' logarithms.
float least_edge_span(std::vector<float> spans) {
  std::ranges::sort(spans);
  // Without noise, the spans of flat patches would spread over many decades.
  const auto logarithm = [&](float span) { return std::log(span / spans.back() + 0.02); };
  double total = 0;
  for (const float span : spans) total += logarithm(span);
  const auto count = static_cast<double>(spans.size());
  std::pair<double, float> best{0, spans[0]};
  double sum = 0;
  for (Index i = 1; i < spans.size(); ++i) {
    sum += logarithm(spans[i - 1]);
    const auto below = static_cast<double>(i);
    best = std::max(best,
                    {std::pow(sum - total * below / count, 2) / below / (count - below), spans[i]});
  }
  return best.second;
}

/// The peak of the smoothed greys' histogram that is nearest to `start`, by mean shift.
double nearest_peak(const Volume& greys, double start, double half_width) {
  const Volume smooth = filtered(greys, smoothing(greys.size, 0.8));
  for (int step = 0; step < 10; ++step) {
    double sum = 0;
    double count = 0;
    for (const float grey : smooth.values) {
      if (!(std::abs(grey - start) < half_width)) continue;
      sum += grey;
      ++count;
    }
    if (count > 0) start = sum / count;
  }
  return start;
}

/// From the patches on edges, of which there must be one, and the greys of the richest block.
ScanModel first_guess(const std::vector<Patch>& patches, float least_span, const Volume& greys,
                      const Known& known) {
  std::vector<float> lows;
  std::vector<float> highs;
  std::vector<float> flat_spans{0};
  for (const Patch& patch : patches) {
    if (patch.is_edge(least_span)) {
      lows.push_back(patch.low);
      highs.push_back(patch.high);
    } else {
      flat_spans.push_back(patch.span());
    }
  }
  // Only the thicker struts come near the solid's grey. A bright platen's edges are fewer.
  const double low = quantile_of(lows, 0.5);
  const double high =
      std::min(quantile_of(highs, 0.9), low + 1.4 * (quantile_of(highs, 0.5) - low));
  ScanModel guess;
  guess.solid_grey = known.solid_grey.value_or(high);
  guess.void_grey =
      known.void_grey ? *known.void_grey : nearest_peak(greys, low, 0.08 * (high - low));
  guess.darkest = std::max(least_darkest, quantile_of(flat_spans, 0.3) / guess.contrast());
  return guess;
}

/// The richest candidate, and others from all over that have at least a third as many edges.
std::vector<Index> rich_candidates(const std::vector<Index>& edges, Index most) {
  const Index richest = std::ranges::max_element(edges) - edges.begin();
  std::vector<Index> others;
  for (Index c = 0; c < edges.size(); ++c) {
    if (c != richest && 3 * edges[c] >= edges[richest]) others.push_back(c);
  }
  std::vector<Index> chosen{richest};
  const Index count = std::min(most - 1, others.size());
  for (Index k = 0; k < count; ++k)
    chosen.push_back(others[(2 * k + 1) * others.size() / (2 * count)]);
  return chosen;
}

}  // namespace

Sample draw_sample(const GreySource& source, const Known& known, Index most_blocks) {
  const std::vector<Box> cores = candidate_cores(source);
  std::vector<std::vector<Patch>> patches(cores.size());
  kernels::in_parallel(cores.size(), [&](Index c) { patches[c] = patches_of(source, cores[c]); });
  std::vector<Patch> all;
  for (const auto& own : patches) all.insert(all.end(), own.begin(), own.end());
  if (all.empty()) return {};
  std::vector<float> spans(all.size());
  std::ranges::transform(all, spans.begin(), &Patch::span);
  const float least_span = least_edge_span(std::move(spans));
  std::vector<Index> edges(cores.size());
  for (Index c = 0; c < cores.size(); ++c) {
    edges[c] = std::ranges::count_if(patches[c],
                                     [&](const Patch& patch) { return patch.is_edge(least_span); });
  }
  const std::vector<Index> chosen = rich_candidates(edges, most_blocks);
  if (edges[chosen[0]] == 0) return {};

  Sample sample{first_guess(all, least_span, source.greys(cores[chosen[0]]), known)};
  sample.guess.blur = known.blur.value_or(usual_blur * std::ranges::min(source.spacing));
  if (!(sample.guess.contrast() > 0)) return sample;
  sample.blocks.resize(chosen.size());
  kernels::in_parallel(chosen.size(), [&](Index b) {
    const Size margin{block_margin, block_margin, block_margin};
    const Box box = cores[chosen[b]].grown(margin, source.image);
    const Box core = cores[chosen[b]].within(box);
    sample.blocks[b] = {box, core, read_piece(source, box, core, sample.guess, margin)};
  });
  std::erase_if(sample.blocks,
                [](const Block& block) { return block.piece.counted.values.sum() == 0; });
  return sample;
}

}  // namespace voxfit::surface
