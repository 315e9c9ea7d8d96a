#include "src/surface/calibration.hpp"

#include <fmt/format.h>

#include <Eigen/LU>
#include <algorithm>
#include <cmath>

#include "kernels/runtime/threads.hpp"
#include "src/surface/filter.hpp"
#include "src/surface/noise.hpp"

namespace voxfit::surface {
namespace {

using Eigen::Matrix3d;
using Eigen::Vector3d;

/// The unknowns are the void's and the solid's grey in units of the first guess at the contrast,
/// and the logarithm of an edge's width: the blur together with a voxel's own, in the finest
/// voxels.
enum Unknown : Index { void_grey, solid_grey, width };

constexpr double voxel_variance = 1.0 / 12;
constexpr int most_newton_steps = 14;
/// Of the third mean by the third unknown. Far from the true width that mean levels off, and only
/// its sign is of use.
constexpr double usual_width_rate = -0.15;
/// While the solid's grey is off by more than this share of the contrast, the width stays as it is.
constexpr double rough_grey_step = 0.1;
/// Noise of more than this share of the contrast turns voxels of one phase into the other.
constexpr double most_noise = 0.3;
/// Greys that are known no better than this share of their contrast do not make a surface.
constexpr double most_grey_error = 0.08;
/// Where the rescanned solid misses the smoothed scan by more than this share of the contrast,
/// noise apart, the greys vary within the phases about as much as between them.
constexpr double most_misfit = 0.12;
/// A given grey that the scan misses by more than this share of the contrast is not the scan's.
constexpr double most_grey_misfit = 0.05;

/// Between a drawing's phases. The first guess at the solid's grey tends to be high.
constexpr double valley_level = 0.42;
/// Even without blur, the void's voxels beside a scan's surface are a tenth of the contrast
/// brighter than the rest. A drawing's are not.
constexpr double most_drawn_fringe = 0.015;

// What the scatter between parts of the scan does not show, as shares of the contrast. They are
// set so that the errors cover those of virtual scans (docs/surface.md).
constexpr double least_void_error = 0.001;
constexpr double least_solid_error = 0.004;
/// Times how far the thickest parts stay below the solid's grey.
constexpr double extrapolation_error = 0.04;
/// Times the variation of the solid's grey, of which thick parts need not be a fair sample.
constexpr double mineral_error = 0.12;

/// The weighted residuals of a block, with a column for each of its octants.
struct Moments {
  Eigen::Matrix<double, 3, 8> sums = Eigen::Matrix<double, 3, 8>::Zero();
  Eigen::Matrix<double, 3, 8> weights = Eigen::Matrix<double, 3, 8>::Zero();
  double peak = 0;              ///< the rescanned level, weighted as for the solid's grey
  double solid_variance = 0;    ///< of the smoothed residuals, weighted alike
  double overall_variance = 0;  ///< of the smoothed residuals, unweighted
  double noise = 0;

  Vector3d total_weights() const { return weights.rowwise().sum().array() + 1e-30; }
  Vector3d means() const { return sums.rowwise().sum().cwiseQuotient(total_weights()); }
};

double eighth_power(double x) { return (x * x) * (x * x) * ((x * x) * (x * x)); }

Moments moments_of(const Block& block, const Volume& levels, const Volume& model) {
  const Eigen::ArrayXf& counted = block.piece.counted.values;
  const Eigen::ArrayXf edge = model.values * (1 - model.values);
  // A threshold keeps the volume only nearly. What it misses is taken off along the surface.
  Volume residuals{model.size, levels.values - model.values};
  residuals.values -= edge * ((counted * residuals.values).sum() / ((counted * edge).sum() + 1));
  const Filter smooth = smoothing(model.size, 0.7);
  const Eigen::ArrayXf widening = filtered(model, smooth).values - model.values;
  const Eigen::ArrayXf misfits = filtered(residuals, smooth).values.square();

  Moments moments;
  const Size& size = block.core.size;
  model.for_voxels(block.core, [&](Index i, const Size& at) {
    if (counted(i) == 0) return;
    const Index octant = (2 * at[0] >= size[0] ? 1 : 0) + (2 * at[1] >= size[1] ? 2 : 0) +
                         (2 * at[2] >= size[2] ? 4 : 0);
    const double level = model.values(i);
    const Vector3d weights(eighth_power(1 - level), eighth_power(level), widening(i) * edge(i));
    moments.sums.col(octant) += weights * residuals.values(i);
    moments.weights.col(octant) += weights.cwiseAbs();
    moments.peak += weights(solid_grey) * level;
    moments.solid_variance += weights(solid_grey) * misfits(i);
  });
  moments.peak /= moments.total_weights()(solid_grey);
  moments.solid_variance /= moments.total_weights()(solid_grey);
  moments.overall_variance = (counted * misfits).sum() / counted.sum();
  return moments;
}

class MomentEquations {
 public:
  MomentEquations(const Sample& sample, const Point& spacing, const Known& known)
      : sample_(&sample),
        spacing_(spacing),
        voxel_(std::ranges::min(spacing)),
        free_(known.void_grey ? 0 : 1, known.solid_grey ? 0 : 1, known.blur ? 0 : 1) {
    for (const Block& block : sample.blocks)
      white_.push_back(white_noise(block.box.size, white_.size() + 1));
  }

  Vector3d start() const {
    return {0, 1, std::log(std::pow(sample_->guess.blur / voxel_, 2) + voxel_variance) / 2};
  }
  /// 1 for an unknown and 0 for what is known.
  const Vector3d& free() const { return free_; }

  ScanModel model_at(const Vector3d& x) const {
    ScanModel model = sample_->guess;
    model.void_grey += x(void_grey) * sample_->guess.contrast();
    model.solid_grey += (x(solid_grey) - 1) * sample_->guess.contrast();
    if (free_(width) > 0)
      model.blur = voxel_ * std::sqrt(std::max(std::exp(2 * x(width)) - voxel_variance, 0.0));
    return model;
  }

  /// The scan's moments less the simulation's.
  Moments mismatch(Index b, const Vector3d& x) const {
    const Block& block = sample_->blocks[b];
    const Volume& counted = block.piece.counted;
    const ScanModel model = model_at(x);
    const Point blur = model.blur_in(spacing_);
    const Volume levels = model.levels_of(block.piece.greys);
    const Volume ideal = rescanned(levels, counted, blur);
    Moments moments = moments_of(block, levels, ideal);

    const Noise noise = measure_noise({ideal.size, levels.values - ideal.values}, ideal, counted);
    const Volume simulation{ideal.size, ideal.values + coloured(white_[b], noise).values};
    const Moments simulated = moments_of(block, simulation, rescanned(simulation, counted, blur));
    moments.sums -= moments.total_weights().cwiseQuotient(simulated.total_weights()).asDiagonal() *
                    simulated.sums;
    moments.solid_variance -= simulated.solid_variance;
    moments.overall_variance -= simulated.overall_variance;
    moments.noise = noise.sigma;
    return moments;
  }

  /// The derivatives of the first block's mismatch, which is `here` at x, by finite differences.
  Matrix3d linearise(const Vector3d& x, const Moments& here) const {
    const Vector3d steps(0.01, -0.04, 0.08);
    std::array<Moments, 3> near;
    kernels::in_parallel(3, [&](Index k) {
      if (free_(k) > 0) near[k] = mismatch(0, x + steps(k) * Vector3d::Unit(k));
    });
    Matrix3d jacobian;
    for (Index k = 0; k < 3; ++k) jacobian.col(k) = (near[k].means() - here.means()) / steps(k);
    if (!(jacobian(width, width) < usual_width_rate / 4))
      jacobian.col(width) = usual_width_rate * Vector3d::Unit(width);
    return jacobian;
  }

 private:
  const Sample* sample_;
  Point spacing_;
  double voxel_;
  Vector3d free_;
  std::vector<Volume> white_;
};

/// The inverse among the free unknowns, with zeros for the others.
Matrix3d inverse_among(const Matrix3d& jacobian, const Vector3d& free) {
  const Matrix3d keep = free.asDiagonal();
  return keep * Matrix3d(keep * jacobian * keep + Matrix3d::Identity() - keep).inverse() * keep;
}

/// Newton's step, which stops where a scan has no blur at all.
Vector3d newton_step(const Vector3d& x, const Vector3d& means, const Matrix3d& jacobian,
                     Vector3d free) {
  Vector3d step = -inverse_among(jacobian, free) * means;
  const double room = std::min(std::log(voxel_variance) / 2 - x(width), 0.0);
  if (step(width) >= room) return step;
  free(width) = 0;
  step = -inverse_among(jacobian, free) * (means + room * jacobian.col(width));
  step(width) = room;
  return step;
}

/// The length of a step, in units of the longest over which the equations are about linear.
double stride_of(const Vector3d& step) {
  return step.cwiseQuotient(Vector3d(0.05, 0.12, 0.3)).lpNorm<Eigen::Infinity>();
}

struct Root {
  Vector3d x;
  Matrix3d jacobian = Matrix3d::Zero();
  Moments moments = {};  ///< of the first block, at x
};

/// The unknowns are relative, so scans of bone all have about these derivatives.
Matrix3d usual_jacobian() {
  return Matrix3d{{-0.8, 0.05, -0.04}, {0.6, -0.7, 0.15}, {-0.8, 0.15, -0.2}};
}

/// On the first block. The derivatives are renewed only after long steps, and a long first one does
/// with the usual ones, unless a given blur may be unusual.
Root solve_first_block(const MomentEquations& equations) {
  constexpr double long_stride = 0.6;
  Root root{equations.start(), usual_jacobian()};
  std::optional<Vector3d> linearised_at;
  for (int count = 0;; ++count) {
    root.moments = equations.mismatch(0, root.x);
    const bool starts_far = count == 0 && equations.free()(width) > 0 &&
                            stride_of(newton_step(root.x, root.moments.means(), root.jacobian,
                                                  equations.free())) > long_stride;
    if (linearised_at ? stride_of(root.x - *linearised_at) > long_stride : !starts_far) {
      root.jacobian = equations.linearise(root.x, root.moments);
      linearised_at = root.x;
    }
    Vector3d step = newton_step(root.x, root.moments.means(), root.jacobian, equations.free());
    if (root.moments.means()(solid_grey) * equations.free()(solid_grey) > rough_grey_step) {
      step = newton_step(root.x, root.moments.means(), root.jacobian,
                         equations.free().cwiseProduct(Vector3d(1, 1, 0)));
    }
    const Vector3d next = root.x + step / std::max(stride_of(step), 1.0);
    const bool lost = !step.allFinite() || next(solid_grey) - next(void_grey) < 0.3 ||
                      next(width) > std::log(widest_edge);
    if (lost || (linearised_at && stride_of(step) < 0.06) || count == most_newton_steps)
      return root;
    root.x = next;
  }
}

/// What all blocks say together.
struct Pooled {
  Vector3d step;
  Vector3d variances;  ///< of the unknowns, from the scatter between the blocks' octants
  Moments mean;
};

Pooled pool(const std::vector<Moments>& blocks, const Root& root, const Vector3d& free) {
  Pooled pooled{Vector3d::Zero(), Vector3d::Zero(), {}};
  Moments& mean = pooled.mean;
  for (const Moments& block : blocks) {
    mean.sums += block.sums;
    mean.weights += block.weights;
  }
  const Vector3d total = mean.total_weights();
  const Matrix3d inverse = inverse_among(root.jacobian, free);
  for (const Moments& block : blocks) {
    const Vector3d share = block.total_weights().cwiseQuotient(total);
    mean.peak += share(solid_grey) * block.peak;
    mean.solid_variance += share(solid_grey) * block.solid_variance;
    mean.overall_variance += share(width) * block.overall_variance;
    mean.noise += share(void_grey) * block.noise;
    for (Index octant = 0; octant < 8; ++octant) {
      const Vector3d excess =
          block.sums.col(octant) - block.weights.col(octant).cwiseProduct(mean.means());
      pooled.variances += (inverse * excess.cwiseQuotient(total)).cwiseAbs2();
    }
  }
  const double octants = 8 * static_cast<double>(blocks.size());
  pooled.variances *= octants / (octants - 1);
  pooled.step = newton_step(root.x, mean.means(), root.jacobian, free);
  return pooled;
}

std::string doubt_about(const Calibration& result, const Moments& mean, const Root& root,
                        const Vector3d& free) {
  const double contrast = result.model.contrast();
  if (mean.noise > most_noise) {
    return fmt::format("its noise is {:.0f}% of the contrast at its edges", 100 * mean.noise);
  }
  if (free(width) * std::exp(root.x(width)) > 0.8 * widest_edge)
    return "its greys change smoothly, with no sharp edges";
  if (!(std::hypot(result.void_error, result.solid_error) < most_grey_error * contrast))
    return "no two greys explain its edges";
  if (mean.overall_variance > most_misfit * most_misfit)
    return "its greys vary about as much within its parts as between them";
  for (const Index phase : {void_grey, solid_grey}) {
    const double misfit = mean.means()(phase);
    if (free(phase) > 0 || std::abs(misfit) < most_grey_misfit) continue;
    return fmt::format("its {} is {} than the given grey, by {:.0f}% of the contrast or more",
                       phase == void_grey ? "void" : "solid", misfit > 0 ? "brighter" : "darker",
                       100 * std::abs(misfit));
  }
  return {};
}

/// For a drawing with noise, whose voxels are each of one phase. Any true scan has voxels that the
/// surface crosses, with all levels between.
std::optional<Calibration> calibrate_drawing(const Sample& sample) {
  // For the void and for the solid: the count, the sum and the sum of squares of their greys.
  Eigen::Matrix<double, 3, 2> sums = Eigen::Matrix<double, 3, 2>::Zero();
  double edges = 0;
  double fringes = 0;  // the sum of the void's greys at those
  for (const Block& block : sample.blocks) {
    const Volume levels = sample.guess.levels_of(block.piece.greys);
    levels.for_voxels(block.core, [&](Index i, const Size& at) {
      if (block.piece.counted.values(i) == 0) return;
      const double grey = block.piece.greys.values(i);
      const bool solid = levels.values(i) > valley_level;
      sums.col(solid ? 1 : 0) += Vector3d(1, grey, grey * grey);
      if (at[0] == 0 || solid == (levels.values(i - 1) > valley_level)) return;
      ++edges;
      fringes += block.piece.greys.values(solid ? i - 1 : i);
    });
  }
  Calibration result{sample.guess};
  result.model.void_grey = sums(1, 0) / sums(0, 0);
  result.model.solid_grey = sums(1, 1) / sums(0, 1);
  const double fringe = fringes / edges - result.model.void_grey;
  if (!(std::abs(fringe) < most_drawn_fringe * result.model.contrast())) return std::nullopt;
  result.model.blur = 0;
  result.void_error = least_void_error * result.model.contrast();
  result.solid_error = least_solid_error * result.model.contrast();
  result.noise =
      std::sqrt(std::max(sums(2, 0) / sums(0, 0) - std::pow(result.model.void_grey, 2), 0.0));
  return result;
}

}  // namespace

Calibration calibrate(const Sample& sample, const Point& spacing, const Known& known) {
  if (sample.blocks.empty())
    return {.model = sample.guess, .doubt = "it has no edges that stand out from its noise"};
  if (!known.void_grey && !known.solid_grey && known.blur.value_or(0) == 0) {
    if (const std::optional<Calibration> drawing = calibrate_drawing(sample)) return *drawing;
  }
  const MomentEquations equations(sample, spacing, known);
  const Vector3d& free = equations.free();
  Root root = solve_first_block(equations);
  std::vector<Moments> blocks(sample.blocks.size(), root.moments);
  kernels::in_parallel(blocks.size() - 1,
                       [&](Index b) { blocks[b + 1] = equations.mismatch(b + 1, root.x); });
  const auto [step, scatter, mean] = pool(blocks, root, free);
  const Vector3d taken = step / std::max(stride_of(step), 1.0);
  root.x += taken;

  // A long last step is a rough one, and what is left of it is an error outright.
  Vector3d variances = scatter + (0.2 * taken).cwiseAbs2() + (step - taken).cwiseAbs2();
  variances(void_grey) += std::pow(least_void_error, 2);
  variances(solid_grey) += std::pow(least_solid_error, 2) +
                           std::pow(extrapolation_error * (1 - mean.peak), 2) +
                           std::pow(mineral_error, 2) * std::max(mean.solid_variance, 0.0);
  const Vector3d errors = variances.cwiseProduct(free).cwiseSqrt();

  Calibration result{equations.model_at(root.x)};
  result.void_error = errors(void_grey) * sample.guess.contrast();
  result.solid_error = errors(solid_grey) * sample.guess.contrast();
  result.blur_error =
      equations.model_at(root.x + errors(width) * Vector3d::Unit(width)).blur - result.model.blur;
  result.noise = mean.noise * result.model.contrast();
  result.doubt = doubt_about(result, mean, root, free);
  return result;
}

}  // namespace voxfit::surface
