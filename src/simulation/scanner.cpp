#include "src/simulation/scanner.hpp"

#include <numbers>

#include "fem/mesh/location.hpp"
#include "kernels/runtime/threads.hpp"
#include "src/base/errors.hpp"
#include "src/simulation/contrast.hpp"
#include "src/simulation/smooth_noise.hpp"

namespace voxfit {
namespace {

/// The shares w of a row of voxels that one element fills. Lengths are in voxels.
class Footprint {
 public:
  /// The weights of the voxels from `first` to before `end`.
  struct Span {
    long first = 0;
    long end = 0;
    std::vector<float> weights = {};
  };

  Footprint(double element, double blur)
      : reach_(std::lround(std::ceil(element / 2 + sigmas * blur))), taps_(2 * reach_ + 1) {
    // A Gaussian, integrated twice. Its second differences convolve it with the two boxes.
    const auto ramp = [&](double t) {
      if (blur == 0) return std::max(t, 0.0);
      const double z = t / blur / std::numbers::sqrt2;
      return t * std::erfc(-z) / 2 + blur * std::exp(-z * z) / std::sqrt(2 * std::numbers::pi);
    };
    const auto step = [&](double t) { return ramp(t + element / 2) - ramp(t - element / 2); };
    for (long row = 0; row <= steps; ++row) {
      const double low = static_cast<double>(-reach_) - static_cast<double>(row) / steps;
      // The tails that are cut off would lose a little mass.
      const double scale = element / (step(low + static_cast<double>(taps_)) - step(low));
      for (long k = 0; k < taps_; ++k) {
        const double edge = low + static_cast<double>(k);
        table_.push_back(static_cast<float>(scale * (step(edge + 1) - step(edge))));
      }
    }
  }

  /// For an element at `centre`, among the voxels from `first` to before `end`. False for none.
  bool place(float centre, long first, long end, Span& span) const {
    const auto reach = static_cast<float>(reach_ + 1);
    if (!(centre > static_cast<float>(first) - reach && centre < static_cast<float>(end) + reach))
      return false;
    const double nearest = std::floor(centre + 0.5);
    const long lowest = static_cast<long>(nearest) - reach_;
    span.first = std::max(first, lowest);
    span.end = std::min(end, lowest + taps_);
    if (span.first >= span.end) return false;
    const double phase = (centre + 0.5 - nearest) * steps;
    const long row = std::min(static_cast<long>(phase), steps - 1);
    const auto rest = static_cast<float>(phase - static_cast<double>(row));
    const float* below = &table_[row * taps_ + span.first - lowest];
    span.weights.resize(span.end - span.first);
    for (long k = 0; k < span.end - span.first; ++k)
      span.weights[k] = below[k] + rest * (below[k + taps_] - below[k]);
    return true;
  }

 private:
  /// Beyond this many, a Gaussian's tails move an element's image by less than 0.001 voxel.
  static constexpr double sigmas = 3.5;
  /// The table's rows, between which it is interpolated, divide a voxel into this many.
  static constexpr long steps = 1024;

  long reach_;
  long taps_;
  std::vector<float> table_;
};

void add_element(const Triple<Footprint::Span>& spans, float contrast, const Image::Size& size,
                 std::vector<float>& sums) {
  const auto& [x, y, z] = spans;
  const float* along = x.weights.data();
  const long count = x.end - x.first;
  for (long k = z.first; k < z.end; ++k) {
    for (long j = y.first; j < y.end; ++j) {
      const float across = contrast * z.weights[k - z.first] * y.weights[j - y.first];
      float* row = &sums[(k * size[1] + j) * size[0] + x.first];
      for (long i = 0; i < count; ++i) row[i] += across * along[i];
    }
  }
}

}  // namespace

Scanner::Scanner(const Specimen& specimen, Laboratory laboratory, std::uint64_t seed)
    : specimen_(&specimen), laboratory_(std::move(laboratory)), voxel_(laboratory_.voxel.value()) {
  constexpr double most_voxels = 4e9;
  const Eigen::Array3d before = to_vector(laboratory_.offset.value()).array() + laboratory_.margin;
  const Eigen::Array3d counts =
      (before + specimen.box.sizes().array() / voxel_ - 1e-9).ceil() + laboratory_.margin;
  if (counts.prod() > most_voxels) {
    throw InputError("--voxel {}: makes scans of {:.2g} voxels, and the limit is {:.0g}", voxel_,
                     counts.prod(), most_voxels);
  }
  first_ = specimen.box.min().array() + (0.5 - before) * voxel_;
  grid_.spacing = {voxel_, voxel_, voxel_};
  grid_.origin = to_point(specimen.frame.to_physical(to_point(first_)));
  for (Index axis = 0; axis < 3; ++axis) {
    grid_.size[axis] = static_cast<Index>(counts(axis));
    grid_.axes[axis] = to_point(specimen.frame.axes.col(axis));
  }
  contrasts_ = element_contrasts(specimen, laboratory_, seed);
}

Scanner::Centres Scanner::centres(const fem::Field& displacements,
                                  const Eigen::Isometry3d& motion) const {
  const fem::Mesh& mesh = specimen_->mesh;
  const Frame& frame = specimen_->frame;
  const Eigen::Matrix3d turn = frame.axes.transpose() * motion.linear() * frame.axes / voxel_;
  const Eigen::Vector3d shift = (to_vector(frame.to_mesh(motion * frame.corner)) - first_) / voxel_;
  Centres all(mesh.element_count());
  kernels::in_parallel(all.size(), [&](Index e) {
    const fem::Location middle{static_cast<fem::Id>(e), {0.5, 0.5, 0.5}};
    const Eigen::Vector3d moved =
        to_vector(position(mesh, middle)) + to_vector(interpolate(mesh, displacements, middle));
    Eigen::Vector3f::Map(all[e].data()) = (turn * moved + shift).cast<float>();
  });
  return all;
}

std::vector<float> Scanner::project(const Centres& centres, const std::vector<float>& contrasts,
                                    double blur) const {
  const Point& element = specimen_->mesh.spacing;
  const Footprint x(element[0] / voxel_, blur);
  const Footprint y(element[1] / voxel_, blur);
  const Footprint z(element[2] / voxel_, blur);
  const Image::Size& size = grid_.size;
  const auto slices = static_cast<long>(size[2]);
  std::vector<float> sums(size[0] * size[1] * size[2]);
  // Each thread fills slabs of its own, so every voxel adds its elements up in their order.
  const long slab = std::max(slices / 64, 16L);
  kernels::in_parallel((slices + slab - 1) / slab, [&](Index own) {
    const long first = static_cast<long>(own) * slab;
    Triple<Footprint::Span> spans;
    for (Index e = 0; e < centres.size(); ++e) {
      if (contrasts[e] != 0 &&
          z.place(centres[e][2], first, std::min(first + slab, slices), spans[2]) &&
          y.place(centres[e][1], 0, static_cast<long>(size[1]), spans[1]) &&
          x.place(centres[e][0], 0, static_cast<long>(size[0]), spans[0]))
        add_element(spans, contrasts[e], size, sums);
    }
  });
  return sums;
}

Image Scanner::scan(const fem::Field& displacements, const Eigen::Isometry3d& motion,
                    std::uint64_t seed) const {
  const std::vector<float> sums =
      project(centres(displacements, motion), contrasts_, laboratory_.blur.value() / voxel_);
  const std::vector<float> noise =
      smooth_noise(grid_.size, laboratory_.grey_noise_length / voxel_, seed);
  const double sigma = laboratory_.grey_noise * (laboratory_.solid_grey - laboratory_.void_grey);
  Image image = grid_;
  auto& greys = image.voxels.emplace<std::vector<std::uint16_t>>(sums.size());
  for (Index i = 0; i < greys.size(); ++i) {
    const long grey = std::lround(laboratory_.void_grey + sums[i] + sigma * noise[i]);
    greys[i] = std::clamp<long>(grey, 0, std::numeric_limits<std::uint16_t>::max());
  }
  return image;
}

Image Scanner::labels() const {
  const Centres unmoved =
      centres(fem::Field(specimen_->mesh.node_count()), Eigen::Isometry3d::Identity());
  Image image = grid_;
  const Index count = grid_.size[0] * grid_.size[1] * grid_.size[2];
  auto& numbers = image.voxels.emplace<std::vector<std::uint16_t>>(count);
  std::vector<float> solid(count);
  std::vector<float> most(count);
  std::vector<float> own(unmoved.size());
  for (Index m = 0; m < specimen_->materials.size(); ++m) {
    if (specimen_->materials[m].fixture) continue;
    for (Index e = 0; e < own.size(); ++e) own[e] = specimen_->material_of(e) == m ? 1 : 0;
    const std::vector<float> shares = project(unmoved, own, 0);
    for (Index i = 0; i < count; ++i) {
      solid[i] += shares[i];
      if (shares[i] > most[i]) numbers[i] = m + 1;
      most[i] = std::max(most[i], shares[i]);
    }
  }
  for (Index i = 0; i < count; ++i) {
    if (solid[i] < 0.5) numbers[i] = 0;
  }
  return image;
}

}  // namespace voxfit
