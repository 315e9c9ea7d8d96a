#include "src/correlation/window_field.hpp"

#include "kernels/launch/launch.hpp"
#include "kernels/runtime/threads.hpp"
#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

/// A window needs this share of its voxels on the solid, and a few for each of its 14 unknowns.
constexpr double least_solid_share = 0.05;
constexpr int least_solid_voxels = 50;
/// Chance gives unrelated windows a correlation of up to this, once they have been warped to fit.
constexpr float least_quality = 0.6F;
/// A match above this is right whatever its residual, which in clean scans varies widely.
constexpr float sure_quality = 0.95F;
/// A false match leaves this many times the usual residual.
constexpr double most_residual_ratio = 3;
/// In voxels, before the noise's correlation triples it. Beyond that a value tells nothing.
constexpr float most_independent_error = 0.1F;
constexpr double most_window_strain = 0.3;
/// A window that its neighbours would put this many bins away must match better than most do.
constexpr double most_departure = 1.5;
constexpr int most_retries = 4;

/// The windows of one brick, whose greys stay on the device while they are retried.
class BrickMatcher {
 public:
  /// Keeps references to the pair and the field. `first` and `last` are indices in its grid.
  BrickMatcher(const ScanPair& pair, WindowField& field, const Eigen::Array3i& first,
               const Eigen::Array3i& last)
      : pair_(&pair), field_(&field), to_bins_(unbinning(field.layout.bin).inverse()) {
    const WindowLayout& layout = field.layout;
    const Eigen::AlignedBox3d reach(
        Eigen::Vector3d(((first + 1) * layout.step - layout.half).cast<double>()),
        Eigen::Vector3d(((last + 1) * layout.step + layout.half).cast<double>()));
    box_ = voxels_around(reach).clipped(pair.solid_bins(layout.bin));
    for (Index z = first.z(); std::cmp_less_equal(z, last.z()); ++z) {
      for (Index y = first.y(); std::cmp_less_equal(y, last.y()); ++y) {
        for (Index x = first.x(); std::cmp_less_equal(x, last.x()); ++x) {
          const Index window = (z * field.counts.y() + y) * field.counts.x() + x;
          if (pair.solid->box().contains(field.centre_of(window))) windows_.push_back(window);
        }
      }
    }
  }

  /// `usual` is the median residual of the last brick that had enough windows to tell.
  void match(double& usual) {
    if (windows_.empty() || box_.count() == 0) return;
    const long bin = field_->layout.bin;
    std::vector<LocalMap> starts(windows_.size());
    kernels::in_parallel(starts.size(), [&](Index i) {
      starts[i] = field_->coarser->map_at(field_->centre_of(windows_[i]));
    });
    Eigen::AlignedBox3d reached;
    for (Index i = 0; i < starts.size(); ++i)
      reached.extend(to_bins_ * (starts[i].warp * field_->centre_of(windows_[i])));
    const Eigen::Vector3d half = Eigen::Vector3d::Constant(1.3 * field_->layout.half.maxCoeff());
    deformed_ = pair_->deformed_around({reached.min() - half, reached.max() + half}, bin);
    if (!deformed_) return;
    texture_ = pair_->texture(box_, bin, pair_->solid->nearest_elements(box_, bin));
    refine(windows_, starts);

    std::vector<double> residuals;
    for (const Index window : windows_) {
      if (field_->windows[window].state == MatchedWindow::valid)
        residuals.push_back(field_->windows[window].residual);
    }
    if (residuals.size() > (usual > 0 ? 30 : 0))
      usual = median(Eigen::VectorXd::Map(residuals.data(), std::ssize(residuals)));
    reject_false_matches(windows_, usual);
    for (int round = 0; round < most_retries && retry(usual); ++round) {
    }
  }

 private:
  void refine(const std::vector<Index>& windows, const std::vector<LocalMap>& starts) {
    const WindowLayout& layout = field_->layout;
    const auto about = [&](Index window) -> Eigen::Affine3d {
      return unbinning(layout.bin) * Eigen::Translation3d(to_bins_ * field_->centre_of(window));
    };
    std::vector<kernels::WindowMatch> matches(windows.size());
    kernels::in_parallel(windows.size(), [&](Index i) {
      const Eigen::Array3i centre =
          (field_->indices_at(windows[i]) + 1) * layout.step - first_of(box_).cast<int>().array();
      matches[i] = {deformed_->warp_of(to_bins_ * starts[i].warp * about(windows[i])),
                    {centre.x(), centre.y(), centre.z()},
                    0,
                    static_cast<float>(starts[i].gain),
                    static_cast<float>(starts[i].offset),
                    NAN,
                    NAN,
                    NAN,
                    false};
    });
    const int least =
        std::max(least_solid_voxels,
                 static_cast<int>(least_solid_share * (2 * layout.half + 1).cast<double>().prod()));
    kernels::Buffer<kernels::WindowMatch> on_device(*pair_->device, matches);
    for_each(*pair_->device, matches.size(),
             kernels::MatchWindows{texture_.data(),
                                   {static_cast<int>(box_.size[0]), static_cast<int>(box_.size[1]),
                                    static_cast<int>(box_.size[2])},
                                   deformed_->spline(),
                                   deformed_->bounds(),
                                   {layout.half.x(), layout.half.y(), layout.half.z()},
                                   least,
                                   on_device.data()});
    matches = on_device.download();
    kernels::in_parallel(windows.size(), [&](Index i) {
      const kernels::WindowMatch& match = matches[i];
      const Eigen::Affine3d warp =
          unbinning(layout.bin) * deformed_->map_of(match.warp) * about(windows[i]).inverse();
      const bool sound =
          match.converged && match.quality > least_quality &&
          match.error < most_independent_error &&
          (warp.linear() - field_->start.warp.linear()).cwiseAbs().maxCoeff() < most_window_strain;
      const auto state = match.voxels < least ? MatchedWindow::empty
                         : sound              ? MatchedWindow::valid
                                              : MatchedWindow::failed;
      field_->windows[windows[i]] = {{warp, match.gain, match.offset},
                                     state,
                                     match.quality,
                                     match.residual,
                                     match.error * static_cast<float>(layout.bin)};
    });
  }

  void reject_false_matches(const std::vector<Index>& windows, double usual) {
    std::vector<char> rejected(windows.size());
    kernels::in_parallel(windows.size(), [&](Index i) {
      const MatchedWindow& own = field_->windows[windows[i]];
      if (own.state != MatchedWindow::valid || own.residual <= usual) return;
      const Eigen::Vector3d centre = field_->centre_of(windows[i]);
      const std::optional<LocalMap> around = field_->blend(centre, windows[i]);
      const double departure = around ? (around->warp * centre - own.warp * centre).norm() : 0;
      rejected[i] = static_cast<char>(
          (own.residual > most_residual_ratio * usual && own.quality < sure_quality) ||
          departure > most_departure * static_cast<double>(field_->layout.bin));
    });
    for (Index i = 0; i < windows.size(); ++i) {
      if (rejected[i] != 0) field_->windows[windows[i]].state = MatchedWindow::failed;
    }
  }

  /// Returns whether it won any window back.
  bool retry(double usual) {
    std::vector<Index> failed;
    std::vector<LocalMap> starts;
    for (const Index window : windows_) {
      if (field_->windows[window].state != MatchedWindow::failed) continue;
      if (const std::optional<LocalMap> start = field_->blend(field_->centre_of(window))) {
        failed.push_back(window);
        starts.push_back(*start);
      }
    }
    refine(failed, starts);
    reject_false_matches(failed, usual);
    return std::ranges::any_of(failed, [&](Index window) {
      return field_->windows[window].state == MatchedWindow::valid;
    });
  }

  const ScanPair* pair_;
  WindowField* field_;
  Eigen::Affine3d to_bins_;
  VoxelBox box_;
  std::vector<Index> windows_;
  kernels::Buffer<kernels::Float4> texture_;
  std::optional<Brick> deformed_;
};

}  // namespace

Eigen::Array3i WindowField::indices_at(Index window) const {
  const auto i = static_cast<int>(window);
  return {i % counts.x(), i / counts.x() % counts.y(), i / counts.x() / counts.y()};
}

Eigen::Vector3d WindowField::centre_of(Index window) const {
  const auto bin = static_cast<double>(layout.bin);
  return ((indices_at(window) + 1) * layout.step).cast<double>() * bin + (bin - 1) / 2;
}

std::optional<LocalMap> WindowField::blend(const Eigen::Vector3d& place, Index without) const {
  LocalMap sum{Eigen::Affine3d(Eigen::Matrix4d::Zero()), 0, 0};
  double total = 0;
  const Eigen::Array3d spacing = layout.step.cast<double>() * static_cast<double>(layout.bin);
  for_neighbours(place, [&](Index window) {
    if (window == without) return;
    const MatchedWindow& own = windows[window];
    const double squares = ((centre_of(window) - place).array() / spacing).square().sum();
    const double weight = std::exp(-2 * std::min(squares, 100.0)) / (own.error * own.error + 1e-8);
    sum.warp.matrix() += weight * own.warp.matrix();
    sum.gain += weight * own.gain;
    sum.offset += weight * own.offset;
    total += weight;
  });
  if (total == 0) return std::nullopt;
  return LocalMap{Eigen::Affine3d(sum.warp.matrix() / total), sum.gain / total, sum.offset / total};
}

LocalMap WindowField::map_at(const Eigen::Vector3d& place) const {
  for (const WindowField* field = this; field != nullptr; field = field->coarser.get()) {
    if (const std::optional<LocalMap> found = field->blend(place)) return *found;
  }
  return start;
}

WindowField match_windows(const ScanPair& pair, const WindowLayout& layout,
                          std::shared_ptr<const WindowField> coarser) {
  WindowField field{coarser->start, std::move(coarser), layout};
  const VoxelBox crop = binned(pair.reference->box(), layout.bin);
  field.counts = indices_of(crop).max().cast<int>().array() / layout.step;
  field.windows.resize(field.counts.cast<Index>().prod());
  const Eigen::Array3i at_most = (static_cast<int>(brick_edge) / layout.step).max(1);
  const Eigen::Array3i bricks = (field.counts + at_most - 1) / at_most;
  double usual = 0;
  for (int b = 0; b < bricks.prod(); ++b) {
    pair.progress(fmt::format("correlating {}, binned by {}: {}%", pair.name, layout.bin,
                              100 * b / bricks.prod()));
    const Eigen::Array3i place(b % bricks.x(), b / bricks.x() % bricks.y(),
                               b / bricks.x() / bricks.y());
    BrickMatcher(pair, field, place * field.counts / bricks,
                 (place + 1) * field.counts / bricks - 1)
        .match(usual);
  }
  return field;
}

}  // namespace voxfit
