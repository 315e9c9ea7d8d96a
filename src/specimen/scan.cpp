#include "src/specimen/scan.hpp"

namespace voxfit {

Scan upright_scan(const ImageSource& scan, const std::optional<ImageSource>& labels,
                  const ImageSpec& spec, const std::optional<ImageSource>& mask) {
  const UprightGrid grid = upright_grid(scan.header(), spec);
  const auto alike = [&](const ImageSource& other, const Path& file) {
    return UprightImage(grid, other,
                        indices_in(other.header(), file, scan.header(), spec) * grid.to_file);
  };
  const UprightImage greys(grid, scan, grid.to_file);
  Scan upright{greys, labels ? alike(*labels, spec.labels.value()) : greys};
  if (mask) upright.mask = alike(*mask, spec.mask.value());
  upright.greys.look_for_integers();
  return upright;
}

Slab::Slab(Reading reading, const UprightImage& as_read, const ImageSpec& spec)
    : Reading(std::move(reading)), thickness(as_read.spacing()[2] * as_read.frame().coarsening) {
  const Index layers = (as_read.size()[2] * spec.refine + spec.coarsen - 1) / spec.coarsen;
  first = comm.first_of(comm.rank(), layers);
  end = comm.first_of(comm.rank() + 1, layers);
}

VoxelBox Slab::slices_of(const UprightImage& image) const {
  const auto slice = [&](Index layer) {
    return static_cast<long>(static_cast<double>(layer) * thickness / image.spacing()[2] + 1e-6);
  };
  return image.box().at_slice(slice(first), slice(end) - slice(first)).clipped(image.box());
}

ValueRange value_range(const UprightImage& image, const Slab& slab) {
  ValueRange range{{HUGE_VAL, -HUGE_VAL}};
  const auto extend = [&](double low, double high, bool is_nan) {
    range = {{std::min(range.low, low), std::max(range.high, high)}, range.has_nan || is_nan};
  };
  for (const VoxelBox& portion : image.portions(slab.slices_of(image))) {
    slab.progress(fmt::format("looking at slice {} of {}", portion.first[2], image.size()[2]));
    image.for_rows(portion, [&](const std::vector<double>& row) {
      for (const double value : row) extend(value, value, std::isnan(value));
    });
  }
  for (const ValueRange& own : slab.comm.gather(std::vector{range}))
    extend(own.low, own.high, own.has_nan);
  return range;
}

}  // namespace voxfit
