#include "src/correlation/dvc.hpp"

#include "fem/dense/algebra.hpp"
#include "kernels/runtime/threads.hpp"
#include "src/base/statistics.hpp"
#include "src/correlation/rigid_start.hpp"
#include "src/correlation/smooth_field.hpp"
#include "src/correlation/texture.hpp"

namespace voxfit {
namespace {

/// In voxels. Three lengths of a texture hold a few struts each way.
constexpr double window_in_textures = 3;
constexpr double least_chosen_window = 13;
constexpr double least_window = 5;
/// A noisy scan gets larger windows, until their error is this, or three of them span the solid.
constexpr double wanted_window_error = 0.025;
constexpr double windows_across = 3;
constexpr double most_windows = 3e7;
constexpr int coarse_half = 6;
/// With fewer valid windows, the valid ones are in doubt too.
constexpr double least_valid_share = 0.3;
constexpr Index fewest_windows = 4;
/// The median of chi2 with three degrees of freedom.
constexpr double median_of_three = 2.366;
/// Blocks cut the correlation short, and the windows have fitted a part of it. Measured on foams.
constexpr double hidden_noise = 1.4;

double voxel_of(const ScanPair& pair) {
  return std::cbrt(to_vector(pair.reference->spacing()).prod());
}

void require_comparable(const ScanPair& pair) {
  const Eigen::Array3d own = to_vector(pair.reference->spacing());
  const Eigen::Array3d other = to_vector(pair.deformed->spacing());
  if (((other / own - 1).abs() > 1e-4).any()) {
    throw InputError(
        "{}: its voxel size is {:g} mm, and the first scan's {:g}. Scan both alike, or give "
        "image.spacing if a header is wrong",
        pair.name, fmt::join(pair.deformed->spacing(), " x "),
        fmt::join(pair.reference->spacing(), " x "));
  }
  if (std::ranges::min(pair.solid_bins(1).size) < kernels::TryShifts::edge) {
    throw InputError("{}: the specimen is too thin to correlate; it needs {} voxels each way",
                     pair.name, kernels::TryShifts::edge + 2);
  }
  const Eigen::AlignedBox3d solid = pair.solid->box().transformed(pair.reference_to_mm());
  const Eigen::AlignedBox3d scan =
      indices_of(pair.deformed->box()).transformed(pair.deformed_to_mm());
  if (solid.intersects(scan)) return;
  throw InputError(
      "{}: does not overlap the specimen: by their origins, they lie {:.3g} mm apart. Give both "
      "scans the same origin",
      pair.name, solid.exteriorDistance(scan));
}

[[noreturn]] void refuse_pair(const ScanPair& pair, const std::string& symptom) {
  const bool first = texture_length(*pair.reference, pair.solid->box()).has_value();
  const Eigen::Affine3d by_headers = pair.deformed_to_mm().inverse() * pair.reference_to_mm();
  if (!first || !texture_length(*pair.deformed, pair.solid->box().transformed(by_headers))) {
    throw InputError(
        "{}: {}, since {} has no texture inside the specimen, beyond its noise. A correlation "
        "needs pores, struts or particles",
        pair.name, symptom, first ? "it" : "the first scan");
  }
  throw InputError(
      "{}: {}. It shows a different specimen, or too little overlap with the first scan, or is "
      "flipped, "
      "or has moved by over a quarter of the image or turned by over 10 degrees",
      pair.name, symptom);
}

/// The field of the last binned scans.
std::shared_ptr<const WindowField> match_coarsely(const ScanPair& pair) {
  require_comparable(pair);
  const std::optional<Eigen::Affine3d> start = find_rigid_start(pair);
  if (!start) refuse_pair(pair, "the specimen was not found in it");
  auto field = std::make_shared<const WindowField>(WindowField{{*start}});
  for (long bin = std::max(coarsest_bin(pair), 2L); bin > 1; bin /= 2) {
    const Eigen::Array3i half = Eigen::Array3i::Constant(coarse_half);
    field = std::make_shared<const WindowField>(match_windows(pair, {bin, half, half + 2}, field));
  }
  return field;
}

WindowLayout layout_for(const ScanPair& pair, double window, double step) {
  const Eigen::Array3d voxel = to_vector(pair.reference->spacing());
  const Eigen::Array3d size = indices_of(pair.reference->box()).sizes().array() + 1;
  if (window < least_window * voxel_of(pair) * (1 - 1e-3) || window > (size * voxel).maxCoeff()) {
    throw InputError(
        "{}: a 'window' of {:g} mm is {:.3g} voxels, and must be from {:g} to the scan's size; 17 "
        "voxels are {:.4g} mm",
        pair.name, window, window / voxel_of(pair), least_window, 17 * voxel_of(pair));
  }
  const Eigen::Array3i half = ((window / voxel - 1) / 2 + 1e-3).round().max(1).cast<int>();
  const Eigen::Array3d steps =
      step > 0 ? Eigen::Array3d((step / voxel).round().max(1)) : half.cast<double>();
  if ((steps >= size).any() || (size / steps).prod() > most_windows) {
    throw InputError("{}: a 'step' of {:g} mm makes {:.3g} windows, and 1 to {:g} are allowed",
                     pair.name, (steps * voxel).maxCoeff(), ((size - 1) / steps).floor().prod(),
                     most_windows);
  }
  return {1, half, steps.cast<int>()};
}

/// By least squares over its neighbours. The window's own gradient decides what they leave open.
Eigen::Matrix3d gradient_at(const WindowField& field, Index window) {
  const Eigen::Vector3d centre = field.centre_of(window);
  const Eigen::Vector3d moved = field.windows[window].warp * centre;
  Eigen::Matrix4d moments = Eigen::Matrix4d::Zero();
  Eigen::Matrix<double, 3, 4> products = Eigen::Matrix<double, 3, 4>::Zero();
  field.for_neighbours(centre, [&](Index other) {
    const Eigen::Vector3d own = field.centre_of(other);
    const Eigen::Vector4d arm = (own - centre).homogeneous();
    moments += arm * arm.transpose();
    products += (field.windows[other].warp * own - moved) * arm.transpose();
  });
  const double weight = 0.1 * field.layout.half.cast<double>().square().mean();
  moments.diagonal().head<3>().array() += weight;
  products.leftCols<3>() += weight * field.windows[window].warp.linear();
  return (products * moments.inverse()).leftCols<3>();
}

Eigen::Matrix3d strain_of(const Eigen::Matrix3d& deformation) {
  return (deformation.transpose() * deformation - Eigen::Matrix3d::Identity()) / 2;
}

/// Its errors are those of independent residuals.
Dvc points_of(const ScanPair& pair, const WindowField& field) {
  const Eigen::Translation3d to_mesh(
      to_vector(pair.solid->specimen().frame.to_mesh(pair.reference->frame().corner)));
  const Eigen::Affine3d from = to_mesh * pair.reference_to_mm();
  const Eigen::Affine3d to = to_mesh * pair.deformed_to_mm();
  const Eigen::Vector3d voxel = to_vector(pair.reference->spacing());
  Dvc dvc{((2 * field.layout.half + 1).cast<double>() * voxel.array()).mean(), voxel,
          from.translation(), field.layout.step, field.counts};
  std::vector<Index> tried;
  for (Index window = 0; window < field.windows.size(); ++window) {
    if (field.windows[window].state != MatchedWindow::empty) tried.push_back(window);
  }
  dvc.points.resize(tried.size());
  kernels::in_parallel(tried.size(), [&](Index p) {
    const MatchedWindow& own = field.windows[tried[p]];
    const Eigen::Vector3d centre = field.centre_of(tried[p]);
    DvcPoint& point = dvc.points[p] = {field.indices_at(tried[p]),
                                       from * centre,
                                       Eigen::Vector3d::Constant(NAN),
                                       Eigen::Matrix3d::Constant(NAN),
                                       std::isnan(own.quality) ? 0 : own.quality,
                                       NAN,
                                       own.residual};
    if (own.state != MatchedWindow::valid) return;
    point.displacement = to * (own.warp * centre) - point.position;
    point.strain =
        strain_of(to.linear() * gradient_at(field, tried[p]) * voxel.cwiseInverse().asDiagonal());
    point.error = own.error * voxel_of(pair);
  });
  return dvc;
}

void fit_rigid(Dvc& dvc) {
  const auto [from, to] = dvc.tracks();
  dvc.rigid = fit_rigid_motion(from, to);
}

/// Smoothing and the scanner both correlate the noise of neighbouring voxels. The blocks show by
/// how much that widens an error: a shift explains more of their residual than chance would.
void widen_errors(Dvc& dvc) {
  const std::vector<GreyBlock>& blocks = dvc.greys.blocks;
  if (blocks.empty()) return;
  const double ratio = median(Eigen::VectorXd::NullaryExpr(blocks.size(), [&](Index b) {
    return blocks[b].explained / (blocks[b].residual * blocks[b].residual + 1e-100);
  }));
  for (DvcPoint& point : dvc.points)
    point.error *= hidden_noise * std::sqrt(std::max(ratio / median_of_three, 1.0));
}

Dvc correlate_finely(const ScanPair& pair, const std::shared_ptr<const WindowField>& coarse,
                     const DvcSettings& settings) {
  const WindowField field =
      match_windows(pair, layout_for(pair, settings.window, settings.step), coarse);
  Dvc dvc = points_of(pair, field);
  const Index valid = dvc.points.size() - dvc.failures();
  if (dvc.points.size() < fewest_windows) {
    throw InputError(
        "{}: only {} windows lie in the specimen and in both scans; give a smaller 'window' or "
        "'step'",
        pair.name, dvc.points.size());
  }
  if (valid < fewest_windows ||
      static_cast<double>(valid) < least_valid_share * static_cast<double>(dvc.points.size()))
    refuse_pair(pair, fmt::format("only {} of {} windows of {:.3g} mm match", valid,
                                  dvc.points.size(), dvc.window));
  fit_rigid(dvc);
  const Eigen::Translation3d to_mesh(dvc.first_voxel - dvc.voxel / 2);
  dvc.greys =
      linearise_greys(pair, field, to_mesh.inverse() * dvc.rigid * to_mesh, settings.for_fit);
  widen_errors(dvc);
  dvc.mean_strain =
      strain_of(Eigen::Matrix3d::Identity() + fit_smooth_field(dvc.greys.blocks, 1).gradient);
  const double quality = dvc.median_of(&DvcPoint::quality);
  dvc.contrast = dvc.median_of(&DvcPoint::residual) * quality /
                 std::sqrt(std::max(1 - quality * quality, 1e-12));
  return dvc;
}

}  // namespace

std::pair<Eigen::Matrix3Xd, Eigen::Matrix3Xd> Dvc::tracks() const {
  Eigen::Matrix3Xd from(3, points.size() - failures());
  Eigen::Matrix3Xd to(3, from.cols());
  for (Index next = 0; const DvcPoint& point : points) {
    if (point.failed()) continue;
    from.col(next) = point.position;
    to.col(next++) = point.position + point.displacement;
  }
  return {from, to};
}

double Dvc::median_of(double DvcPoint::*member) const {
  Eigen::VectorXd values(points.size() - failures());
  for (Index next = 0; const DvcPoint& point : points) {
    if (!point.failed()) values(next++) = point.*member;
  }
  return median(std::move(values));
}

Dvc correlate(const ScanPair& pair, const DvcSettings& settings) {
  if (settings.window > 0) layout_for(pair, settings.window, settings.step);
  const std::shared_ptr<const WindowField> coarse = match_coarsely(pair);
  if (settings.window > 0) return correlate_finely(pair, coarse, settings);

  const double largest =
      std::max(pair.solid->box().sizes().minCoeff() / windows_across, least_window + 4);
  const double length = texture_length(*pair.reference, pair.solid->box()).value_or(0);
  const double first =
      std::min(std::max(window_in_textures * length, least_chosen_window), largest);
  const auto with_window = [&](double voxels) {
    return correlate_finely(pair, coarse,
                            {voxels * voxel_of(pair), settings.step, settings.for_fit});
  };
  Dvc dvc = with_window(first);
  // The error falls with the root of a window's volume.
  const double excess = dvc.median_of(&DvcPoint::error) / voxel_of(pair) / wanted_window_error;
  const double second = std::min(first * std::pow(excess, 2.0 / 3), largest);
  return second > first + 2 ? with_window(second) : std::move(dvc);
}

std::vector<WindowNoise> survey_noise(const ScanPair& pair, double window) {
  const std::shared_ptr<const WindowField> coarse = match_coarsely(pair);
  std::vector<WindowNoise> all;
  for (const double factor : {0.5, 0.75, 1.0, 1.5, 2.0}) {
    const double voxels = factor * window / voxel_of(pair);
    if (voxels < least_window || voxels > pair.solid->box().sizes().minCoeff()) continue;
    Dvc dvc = points_of(pair, match_windows(pair, layout_for(pair, factor * window, 0), coarse));
    const Index valid = dvc.points.size() - dvc.failures();
    if (valid < 2 * fewest_windows) continue;
    fit_rigid(dvc);
    Eigen::Array3d sums = Eigen::Array3d::Zero();
    for (const DvcPoint& point : dvc.points) {
      if (point.failed()) continue;
      const double strain =
          (point.strain.cwiseAbs().sum() + point.strain.diagonal().cwiseAbs().sum()) / 12;
      sums += Eigen::Array3d(dvc.deformation_at(point).squaredNorm() / 3, strain, strain * strain) /
              static_cast<double>(valid);
    }
    all.push_back({dvc.window, std::sqrt(sums(0)), sums(1),
                   std::sqrt(std::max(sums(2) - sums(1) * sums(1), 0.0))});
  }
  return all;
}

}  // namespace voxfit
