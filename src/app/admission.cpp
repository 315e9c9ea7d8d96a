#include "src/app/admission.hpp"

#include "src/base/errors.hpp"
#include "src/base/memory_use.hpp"
#include "src/specimen/segmentation.hpp"

namespace voxfit {
namespace {

/// So many are meshed in a moment and in 60 MB, and the mesh then tells the need exactly.
constexpr double always_meshed = 1e6;
/// A sample may promise this many times too much, and loose parts are still to be removed.
constexpr double sample_margin = 2;
/// A larger crop takes too long to read once for each `coarsen`.
constexpr Index most_tried_voxels = Index{1} << 26;
constexpr Index most_coarsen = 64;

/// Those of a solid model that fit.
double most_elements(const MemoryLimit& limit) {
  const double each = memory_for(1, Command::solve).low - program_bytes;
  return std::max((static_cast<double>(limit.bytes) - program_bytes) / each, always_meshed);
}

}  // namespace

Segmented Admission::segment(const Inputs& inputs, Reading reading,
                             const MemoryLimit& limit) const {
  const auto ranks = static_cast<double>(ranks_);
  reading.most_elements = sample_margin * ranks * most_elements(limit);
  double elements = 0;
  try {
    Segmented segmented = segment_inputs(*spec_, inputs, reading);
    elements = static_cast<double>(segmented.whole.elements);
    if (elements <= ranks * most_elements(limit)) return segmented;
  } catch (const TooManyElements& error) {
    elements = error.elements;
    if (elements <= reading.most_elements) throw;
  }
  const Range needed = memory_for(elements / ranks, command_);
  refuse("at least", needed.low, needed.high, limit);
}

void Admission::require(const Analysis& analysis, const MemoryLimit& limit) const {
  const auto needed = static_cast<double>(bytes_for(analysis, limit));
  if (needed <= static_cast<double>(limit.bytes)) return;
  const auto elements = static_cast<double>(analysis.problem.mesh().element_count());
  refuse("about", needed, std::max(needed, memory_for(elements, command_).high), limit);
}

/// Each is tried on the real image, since pores close and struts break as it is coarsened.
std::optional<Index> Admission::coarsen_that_fits(const Inputs& inputs,
                                                  const MemoryLimit& limit) const {
  Case spec = *spec_;
  for (int step = 0; step < 16 && spec.image.coarsen < most_coarsen; ++step) {
    ++spec.image.coarsen;
    try {
      const Reading reading{.most_elements = sample_margin * most_elements(limit)};
      if (bytes_for(set_up(spec, inputs, segment_inputs(spec, inputs, reading)), limit) <=
          limit.bytes)
        return spec.image.coarsen;
    } catch (const TooManyElements&) {
      continue;
    } catch (const InputError&) {
      break;  // A material or a boundary has vanished.
    }
  }
  return std::nullopt;
}

void Admission::refuse(const char* about, double needed, double porous,
                       const MemoryLimit& limit) const {
  const std::string start =
      fmt::format("{}: the {} needs {} {} MiB{}, and {} {} MiB", spec_->file.string(),
                  name_of(command_), about, mebibytes(static_cast<std::size_t>(needed)),
                  ranks_ > 1 ? " a rank" : "", limit.name, limit.bytes >> 20);
  const double excess =
      (porous - program_bytes) / (static_cast<double>(limit.bytes) - program_bytes);
  const ImageSpec& image = spec_->image;
  const Inputs inputs = read_inputs(*spec_, *arrays_);
  Triple<Index> crop = image.crop ? image.crop->size : inputs.scan.header().size;
  std::optional<Index> coarsen;
  if (limit.bytes > program_bytes && ranks_ == 1 &&
      VoxelBox{{}, crop}.count() <= most_tried_voxels) {
    coarsen = coarsen_that_fits(inputs, limit);
  } else if (limit.bytes > program_bytes) {
    coarsen = static_cast<Index>(std::ceil(static_cast<double>(image.coarsen) * std::cbrt(excess)));
  }
  if (coarsen.value_or(SIZE_MAX) > most_coarsen) {
    throw InputError(
        "{}; no image.coarsen makes it fit, so allow more, or crop the image or shrink the search",
        start);
  }
  for (Index& side : crop)
    side = std::max<Index>(static_cast<Index>(static_cast<double>(side) / std::cbrt(excess)), 1);
  const bool splits =
      command_ == Command::solve ? spec_->solver.options.splits() : spec_->may_split();
  throw InputError(
      "{}; it would fit with image.coarsen = {}, or with an image.crop of about [{}] voxels{}",
      start, *coarsen, fmt::join(crop, ", "),
      splits ? fmt::format(", or on {:.0f} ranks with that memory each",
                           std::ceil(static_cast<double>(ranks_) * excess))
             : "");
}

}  // namespace voxfit
