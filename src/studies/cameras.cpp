#include "src/studies/cameras.hpp"

#include "fem/dense/algebra.hpp"
#include "src/inference/correlation.hpp"

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Eigen::Vector3d;
using Eigen::VectorXd;

/// The standard deviation of each amount before any data, in radii: about 3% of a specimen's
/// length.
constexpr double offset_prior = 0.1;
/// The data fix an amount when they leave at most this share of that.
constexpr double most_share_of_prior = 1.0 / 3;
// In standard errors: what shows an offset, and what is worth another fit once the points have
// moved.
constexpr double significant_offset = 4;
constexpr double worthwhile_offset = 0.5;
// Correlated residuals widen an offset's error many times. It is real all the same where it takes
// away this much of chi2, and this share of it.
constexpr double telling_gain = 30;
constexpr double telling_share = 0.05;
/// In voxels. Less than this is the error of interpolating within an element.
constexpr double least_offset = 0.02;
/// In radii. A tenth of a specimen's length is more likely a wrong frame or model than an offset.
constexpr double most_offset = 0.35;
constexpr Index most_offset_fits = 6;
constexpr int most_offset_steps = 30;

/// In the mesh's frame.
Eigen::Isometry3d motion_of(const CameraOffset& camera, const Vector3d& amounts) {
  const auto [first, second] = camera.observation->points().surface.value().other_axes();
  const Vector3d along = Vector3d::Unit(first);
  const Vector3d across = Vector3d::Unit(second);
  return Eigen::Translation3d(camera.centre + amounts(0) * along + amounts(1) * across) *
         Eigen::AngleAxisd(amounts(2) / camera.radius, along.cross(across)) *
         Eigen::Translation3d(-camera.centre);
}

std::vector<CameraOffset> cameras_of(const Problem& problem) {
  std::vector<CameraOffset> cameras;
  for (Index l = 0; l < problem.experiments.size(); ++l) {
    const auto& observation = problem.experiments[l].observation;
    if (!observation->measurement().view) continue;
    const Cloud& used = observation->points();
    const Vector3d centre = used.positions.rowwise().mean();
    const double radius = std::sqrt((used.positions.colwise() - centre).squaredNorm() /
                                    static_cast<double>(used.size()));
    cameras.push_back({.load = l,
                       .centre = centre,
                       .radius = std::max(radius, problem.mesh().voxel_length()),
                       .observation = observation});
  }
  return cameras;
}

/// What a field gives for the points that a camera now uses, at other amounts. One that leaves the
/// surface is extrapolated from its present element, so that all amounts are judged on the same
/// points.
class OffsetSampler {
 public:
  OffsetSampler(const CameraOffset& camera, const fem::Mesh& mesh, const fem::Field& field)
      : camera_(&camera),
        mesh_(&mesh),
        field_(&field),
        locator_(camera.observation->measurement().view->skin,
                 camera.observation->points().surface) {
    for (const fem::Cell& cell : locator_.solid().cells)
      elements_.push_back(mesh.find({cell[0], cell[1], cell[2]}).value_or(fem::no_id));
  }

  VectorXd operator()(const Vector3d& amounts) const {
    const Measurement& now = camera_->observation->measurement();
    const Cloud moved = now.used.moved(motion_of(*camera_, amounts) * now.offset.inverse());
    Eigen::Matrix3Xd values = Eigen::Matrix3Xd::Zero(3, moved.positions.cols());
    for (Index p = 0; p < moved.size(); ++p) {
      const Vector3d point = moved.positions.col(p);
      auto location = locator_.near(point);
      if (!location) {
        const fem::Id present = locator_.near(now.used.positions.col(p)).value().element;
        location = extrapolate(locator_.solid(), present, to_point(point));
      }
      location->element = elements_[location->element];
      if (location->element != fem::no_id)
        values.col(p) = to_vector(interpolate(*mesh_, *field_, *location));
    }
    return dense::transposed_times(moved.directions, summed(mesh_->comm(), std::move(values)))
        .reshaped();
  }

 private:
  const CameraOffset* camera_;
  const fem::Mesh* mesh_;
  const fem::Field* field_;
  Locator locator_;
  /// For each element of the skin, its number in this rank's share of the mesh, or no_id.
  std::vector<fem::Id> elements_;
};

/// Fits the amounts of all cameras, three after three, to the fields of one best fit. The genes and
/// the nuisance follow linearly.
class OffsetFit {
 public:
  /// At some amounts. The unknowns are changes of the genes, and then of the amounts.
  struct State {
    VectorXd amounts;
    Linearisations loads;  ///< by all unknowns, with the nuisance eliminated
    MatrixXd covariance;   ///< of the unknowns, for independent noise
    VectorXd step;         ///< of Gauss and Newton
    double squares;        ///< with the genes at their best for these amounts
  };

  OffsetFit(const ReducedProblem& reduced, const BestFit& best,
            const std::vector<CameraOffset>& cameras)
      : reduced_(&reduced),
        best_(&best),
        cameras_(&cameras),
        loads_(reduced.linearise_loads(best.genes)) {
    for (Index c = 0; c < cameras.size(); ++c) {
      samplers_.emplace_back(cameras[c], reduced.problem().mesh(),
                             best.loads[cameras[c].load].displacements);
      present_.push_back(readings_at(c, cameras[c].amounts));
    }
  }

  /// The derivatives of a camera's residuals at its present amounts.
  const MatrixXd& rates(Index camera) const { return present_[camera].rates; }

  /// Amounts where `free` is 0 are held.
  State optimum(const VectorXd& start, const VectorXd& free) const {
    const double least = 0.1 * least_offset * reduced_->problem().mesh().voxel_length();
    State state = state_at(start, free);
    double length = 1;
    for (int step = 0; step < most_offset_steps && !reduced_->job().interrupted(); ++step) {
      const VectorXd move = length * state.step.tail(start.size()).cwiseProduct(free);
      if (!(move.norm() > least)) break;
      State next = state_at(state.amounts + move, free);
      const bool better = next.squares < state.squares;
      if (better) state = std::move(next);
      length = better ? 1 : length / 4;
    }
    return state;
  }

  /// Of the amounts, by the scatter and the correlation of the residuals that they leave.
  VectorXd errors(const State& state) const {
    VectorXd all(state.amounts.size());
    for (Index c = 0; c < cameras_->size(); ++c) {
      const CameraOffset& camera = (*cameras_)[c];
      const Cloud& used = camera.observation->points();
      const Index values = camera.observation->size();
      const LoadLinearisation& load = state.loads[place_of(camera)];
      const MatrixXd jacobian = load.jacobian.topRows(values);
      const VectorXd residuals = load.residuals.head(values) + jacobian * state.step;
      const Index first = best_->genes.size() + 3 * c;
      const MatrixXd influence = dense::times(jacobian, state.covariance.middleCols(first, 3));
      const Correlation correlation =
          find_correlation(used.positions, residuals.reshaped(used.values.rows(), Eigen::AutoSize),
                           influence, load.nuisance.cols() + jacobian.cols());
      // An unknown sigma was estimated with the offset's misfit in it.
      const double level = std::max(residuals.squaredNorm() / static_cast<double>(values),
                                    camera.observation->noise_freedom() > 0 ? 0.0 : 1.0);
      const Vector3d of_noise = influence.colwise().squaredNorm();
      const Vector3d of_rest = state.covariance.diagonal().segment<3>(first) - of_noise;
      all.segment<3>(3 * c) =
          (of_rest.cwiseMax(0) + level * (of_noise + correlation.covariance.diagonal().cwiseMax(0)))
              .cwiseSqrt();
    }
    return all;
  }

 private:
  /// A camera's whitened samples, and their derivatives by its amounts.
  struct Readings {
    VectorXd values;
    MatrixXd rates;
  };

  Index place_of(const CameraOffset& camera) const {
    return std::ranges::find(loads_, camera.load, &LoadLinearisation::load) - loads_.begin();
  }

  /// The derivatives are secants over a voxel on either side, which smooth the steps between
  /// elements.
  Readings readings_at(Index c, const Vector3d& amounts) const {
    const CameraOffset& camera = (*cameras_)[c];
    const double reach = reduced_->problem().mesh().voxel_length();
    MatrixXd columns(camera.observation->size(), 4);
    for (Index k = 0; k < 3; ++k) {
      const Vector3d step = reach * Vector3d::Unit(k);
      columns.col(k) = (samplers_[c](amounts + step) - samplers_[c](amounts - step)) / (2 * reach);
    }
    columns.col(3) = samplers_[c](amounts);
    columns =
        reduced_->whitening(camera.load).whiten(columns) / loads_[place_of(camera)].noise_scale;
    return {columns.col(3), columns.leftCols(3)};
  }

  State state_at(const VectorXd& amounts, const VectorXd& free) const {
    const Eigen::Index genes = best_->genes.size();
    const Eigen::Index unknowns = genes + amounts.size();
    State state{amounts, loads_, {}, {}, 0};
    for (LoadLinearisation& load : state.loads)
      load.jacobian.conservativeResizeLike(MatrixXd::Zero(load.jacobian.rows(), unknowns));
    // A gene is free within its range, unless it is at a bound.
    VectorXd priors(unknowns);
    priors.head(genes) = (best_->genes.array() * (1 - best_->genes.array()) < 1e-9)
                             .select(1e12, VectorXd::Ones(genes));
    for (Index c = 0; c < cameras_->size(); ++c) {
      const CameraOffset& camera = (*cameras_)[c];
      const Vector3d own = amounts.segment<3>(3 * c);
      const Index values = camera.observation->size();
      LoadLinearisation& load = state.loads[place_of(camera)];
      const Readings readings = own == camera.amounts ? present_[c] : readings_at(c, own);
      load.residuals.head(values) += readings.values - present_[c].values;
      load.jacobian.block(0, genes + 3 * c, values, 3) =
          readings.rates * free.segment<3>(3 * c).asDiagonal();
      priors.segment<3>(genes + 3 * c).setConstant(std::pow(offset_prior * camera.radius, -2));
    }
    for (LoadLinearisation& load : state.loads) load.eliminate_nuisance();

    const Linearisation misfit = condense(state.loads);
    MatrixXd normal = dense::transposed_times(misfit.jacobian, misfit.jacobian);
    normal.diagonal() += priors;
    const VectorXd pull = priors.tail(amounts.size()).cwiseProduct(amounts);
    VectorXd gradient = misfit.jacobian.transpose() * misfit.residuals;
    gradient.tail(amounts.size()) += pull;
    state.covariance = dense::invert_semidefinite(normal);
    state.step = -state.covariance * gradient;
    const VectorXd by_genes = gradient.head(genes);
    state.squares = misfit.deviance + pull.dot(amounts) -
                    by_genes.dot(dense::solve(normal.topLeftCorner(genes, genes), by_genes));
    return state;
  }

  const ReducedProblem* reduced_;
  const BestFit* best_;
  const std::vector<CameraOffset>* cameras_;
  Linearisations loads_;
  std::vector<OffsetSampler> samplers_;
  std::vector<Readings> present_;
};

struct BestOffsets {
  VectorXd amounts;
  bool explains_much;  ///< of the misfit that the present amounts leave
};

/// Gives the cameras their errors and rates. Amounts that the data do not fix stay as they are.
BestOffsets estimate_offsets(const OffsetFit& fit, std::vector<CameraOffset>& cameras) {
  VectorXd now(3 * cameras.size());
  VectorXd limits(now.size());
  for (Index c = 0; c < cameras.size(); ++c) {
    now.segment<3>(3 * c) = cameras[c].amounts;
    limits.segment<3>(3 * c).setConstant(most_share_of_prior * offset_prior * cameras[c].radius);
  }
  OffsetFit::State state = fit.optimum(now, VectorXd::Ones(now.size()));
  const VectorXd errors = fit.errors(state);
  const Eigen::ArrayX<bool> fixed =
      state.covariance.diagonal().tail(now.size()).array().sqrt() < limits.array();
  for (Index c = 0; c < cameras.size(); ++c) {
    cameras[c].errors = fixed.segment<3>(3 * c).select(errors.segment<3>(3 * c), HUGE_VAL);
    cameras[c].rates = fit.rates(c);
  }
  if (!fixed.all()) state = fit.optimum(fixed.select(state.amounts, now), fixed.cast<double>());
  const double before = fit.optimum(now, VectorXd::Zero(now.size())).squares;
  return {state.amounts, before - state.squares > std::max(telling_gain, telling_share * before)};
}

bool is_worth_moving(const CameraOffset& camera, const Vector3d& amounts, bool explains_much,
                     const fem::Mesh& mesh) {
  const Eigen::Array3d move = (amounts - camera.amounts).array().abs();
  const double errors = camera.amounts.norm() > 0 ? worthwhile_offset : significant_offset;
  return (move > least_offset * mesh.voxel_length() &&
          (move > errors * camera.errors.array() ||
           Eigen::Array<bool, 3, 1>::Constant(explains_much)))
      .any();
}

/// Returns false, and does nothing, where most of the points would leave the specimen.
bool move_points(FullProblem& full, CameraOffset& camera, const Vector3d& amounts) {
  const Experiment& load = full.problem().experiments[camera.load];
  Measurement moved = with_offset(camera.observation->measurement(), motion_of(camera, amounts),
                                  load.mesh(), load.specimen->frame);
  if (2 * moved.size() < camera.observation->measurement().size()) return false;
  camera.amounts = amounts;
  camera.observation = std::make_shared<const Observation>(
      load.spec.measured.value(), std::move(moved), load.mesh(), load.loading.free_motions(),
      full.problem().parameters.size());
  full.observe(camera.load, camera.observation);
  return true;
}

void check_offset(const Experiment& load, const CameraOffset& camera, bool settled,
                  Warnings& warnings) {
  if (settled && camera.amounts.norm() < most_offset * camera.radius) return;
  warn(warnings, code::camera_offset,
       "the points of load '{}' were moved by {:.3g} mm to fit the model, {}. Check their "
       "'transform' and the boundaries; fit_offset = false leaves them where they are",
       load.name(), camera.amounts.norm(),
       settled ? "which is a large part of the specimen" : "and have not come to rest");
}

}  // namespace

BestFit find_aligned_fit(ReducedProblem& reduced, SupportFit& supports, const SearchSpec& spec,
                         std::vector<CameraOffset>& cameras, Verdict& verdict) {
  const Problem& problem = reduced.problem();
  cameras = cameras_of(problem);
  for (Index fits = 1, evaluations = 0;; ++fits) {
    Verdict own;
    BestFit best = find_best_fit(reduced, supports, spec, own);
    best.evaluations = evaluations += best.evaluations;
    bool moved = false;
    if (best.found() && !cameras.empty()) {
      for (const CameraOffset& camera : cameras)
        reduced.full().fetch(camera.load, best.loads[camera.load]);
      const auto [wanted, explains_much] = estimate_offsets({reduced, best, cameras}, cameras);
      for (Index c = 0; c < cameras.size(); ++c) {
        CameraOffset& camera = cameras[c];
        const Vector3d amounts = wanted.segment<3>(3 * c);
        const bool settled = !is_worth_moving(camera, amounts, explains_much, problem.mesh());
        moved |=
            !settled && fits < most_offset_fits && move_points(reduced.full(), camera, amounts);
        check_offset(problem.experiments[camera.load], camera, settled, own.warnings);
      }
    }
    if (!moved) {
      verdict.include(own);
      return best;
    }
    for (CameraOffset& camera : cameras) camera.rates = {};
    reduced.start_afresh();
    supports = SupportFit(reduced);
  }
}

Linearisations with_offsets(Linearisations loads, const std::vector<CameraOffset>& cameras) {
  for (const CameraOffset& camera : cameras) {
    if (camera.rates.size() == 0) continue;
    LoadLinearisation& load = *std::ranges::find(loads, camera.load, &LoadLinearisation::load);
    // The new columns are in units of the prior, which gets three rows of its own.
    const Eigen::Index rows = load.residuals.size() + 3;
    load.residuals.conservativeResizeLike(VectorXd::Zero(rows));
    load.jacobian.conservativeResizeLike(MatrixXd::Zero(rows, load.jacobian.cols()));
    load.nuisance.conservativeResizeLike(MatrixXd::Zero(rows, load.nuisance.cols() + 3));
    load.nuisance.topRightCorner(camera.rates.rows(), 3) =
        offset_prior * camera.radius * camera.rates;
    load.nuisance.bottomRightCorner(3, 3).setIdentity();
  }
  return loads;
}

}  // namespace voxfit
