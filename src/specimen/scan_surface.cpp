#include "src/specimen/scan_surface.hpp"

#include <algorithm>
#include <cmath>

#include "fem/mesh/pieces.hpp"

namespace voxfit {
namespace {

constexpr Index histogram_bins = 120;
/// The histogram reaches this share of the contrast beyond each phase.
constexpr double histogram_margin = 0.5;
constexpr Index most_histogram_voxels = 2'000'000;
/// More voxels or elements across a slice would hide the outline.
constexpr Index most_slice_voxels = 96;
constexpr Index most_slice_cells = 256;

GreyHistogram histogram_of(const UprightImage& greys, const surface::ScanModel& model) {
  const double span = (1 + 2 * histogram_margin) * model.contrast();
  GreyHistogram histogram{model.void_grey - histogram_margin * model.contrast(),
                          span / histogram_bins};
  if (greys.has_integers()) {
    // Bins that held different numbers of integers would make a comb.
    histogram.start = std::floor(histogram.start) - 0.5;
    histogram.width = std::ceil(histogram.width);
  }
  histogram.counts.resize(std::lround(span / histogram.width) + 1);
  const auto [nx, ny, nz] = greys.size();
  std::vector<double> row(nx);
  const std::vector<VoxelBox> sample = greys.sampled_portions();
  const Index depth = sample[0].size[2];
  const Index slices = (sample.size() - 1) * depth + sample.back().size[2];
  for (Index r = 0; r < ny * slices; r += 1 + nx * ny * slices / most_histogram_voxels) {
    const VoxelBox& portion = sample[r / ny / depth];
    greys.read_row(r % ny, portion.first[2] + r / ny % depth, row);
    for (const double grey : row) {
      const double bin = (grey - histogram.start) / histogram.width;
      if (bin >= 0 && bin < static_cast<double>(histogram.counts.size()))
        ++histogram.counts[static_cast<Index>(bin)];
    }
  }
  return histogram;
}

/// Around the element `middle`.
GreySlice slice_of(const UprightImage& greys, const ImageSpec& spec, const fem::Solid& solid,
                   const fem::Communicator& comm, const GreyHistogram& histogram,
                   const Triple<Index>& middle, Index across) {
  const Index most = std::min(most_slice_voxels, most_slice_cells * spec.coarsen / spec.refine);
  surface::Box voxels;
  surface::Box cells;
  GreySlice slice;
  for (Index axis = 0; axis < 3; ++axis) {
    const Index count = greys.size()[axis];
    Index first = std::min((2 * middle[axis] + 1) * spec.coarsen / (2 * spec.refine), count - 1);
    voxels.size[axis] = cells.size[axis] = 1;
    cells.first[axis] = static_cast<long>(middle[axis]);
    if (axis != across) {
      voxels.size[axis] = std::min(count, most);
      // The pictures start where a voxel and an element both do.
      first = std::min(first - std::min(first, most / 2), count - voxels.size[axis]);
      first -= first % spec.coarsen;
      cells.first[axis] = static_cast<long>(first * spec.refine / spec.coarsen);
      cells.size[axis] = (voxels.size[axis] * spec.refine + spec.coarsen - 1) / spec.coarsen;
    }
    voxels.first[axis] = static_cast<long>(first);
    const double inset = axis == across ? 0.5 : 0;
    slice.box.min()(axis) = (static_cast<double>(first) + inset) * greys.spacing()[axis];
    slice.box.max()(axis) = (static_cast<double>(voxels.end(axis)) - inset) * greys.spacing()[axis];
  }
  const auto [u, v] = fem::Side{across, false}.other_axes();
  slice.voxels = {voxels.size[u], voxels.size[v]};
  slice.cells = {cells.size[u], cells.size[v]};
  const double span = histogram.width * static_cast<double>(histogram.counts.size());
  const surface::Volume values = source_of(greys).greys(voxels);
  for (const float grey : values.values) {
    slice.greys.push_back(static_cast<std::uint8_t>(
        std::fmin(std::fmax(256 * (grey - histogram.start) / span, 0), 255)));
  }
  std::vector<double> found;
  for (const surface::Box& cell : surface::tiles_of(cells.size, 1)) {
    const Triple<long> at{cells.first[0] + cell.first[0], cells.first[1] + cell.first[1],
                          cells.first[2] + cell.first[2]};
    found.push_back(solid.find(at) ? 1 : 0);
  }
  comm.sum(found);
  slice.solid.assign(found.begin(), found.end());
  return slice;
}

}  // namespace

void picture_surface(const UprightImage& greys, const ImageSpec& spec, const fem::Solid& solid,
                     const fem::Communicator& comm, ScanSurface& found) {
  found.histogram = histogram_of(greys, found.calibration.model);
  // The element nearest to the centroid, which in a hollow bone lies in the wall.
  const auto place = [](const fem::Cell& cell) {
    return Eigen::Vector3d(cell[0], cell[1], cell[2]);
  };
  const auto sum_of = [&](Index begin, Index end) {
    Eigen::Vector3d sum = Eigen::Vector3d::Zero();
    for (Index e = begin; e < end; ++e) sum += place(solid.cells[e]);
    return sum;
  };
  const Eigen::Vector3d centroid =
      summed(comm, fem::sum_of_pieces<Eigen::Vector3d>(solid.element_count(),
                                                       Eigen::Vector3d::Zero(), sum_of)) /
      static_cast<double>(comm.count(solid.element_count()));
  const auto distance = [&](const fem::Cell& cell) {
    return (place(cell) - centroid).squaredNorm();
  };
  const std::vector<fem::Cell> nearest =
      fem::in_pieces(solid.element_count(), [&](Index begin, Index end) {
        return std::ranges::min(std::span(solid.cells).subspan(begin, end - begin), {}, distance);
      });
  const fem::Cell middle = std::ranges::min(comm.gather(nearest), {}, distance);
  for (Index axis = 0; axis < 3; ++axis) {
    found.slices[axis] = slice_of(greys, spec, solid, comm, found.histogram,
                                  {middle[0], middle[1], middle[2]}, axis);
  }
}

}  // namespace voxfit
