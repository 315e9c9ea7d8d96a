#include "fem/solvers/multigrid/multigrid.hpp"

#include <algorithm>
#include <cmath>

#include "fem/dense/algebra.hpp"
#include "fem/solvers/multigrid/tuning.hpp"
#include "kernels/launch/launch.hpp"

namespace voxfit::fem {
namespace {

using kernels::flat;
using kernels::flat_size;

/// Enough to find the highest eigenvalue within `eigenvalue_margin`.
constexpr Index lanczos_steps = 8;
/// Lanczos approaches the highest eigenvalue from below.
constexpr double eigenvalue_margin = 1.1;
/// The highest modes may sit on thin parts, whose long polynomial would soon amplify them.
constexpr double thin_margin = 1.15;
/// Where the squared norm of a Lanczos vector shrinks by this, the level has no more modes to find.
constexpr double lanczos_breakdown = 1e-6;
/// Each damping raises the eigenvalues that the smoothers assume by this, which shortens their
/// steps.
constexpr double damping_factor = 1.25;
/// Only hundreds of separate components make a last level this large.
constexpr Index most_inverted_nodes = 400;
/// Of all sides together. A cycle on more is expected to last longer than its launches take to
/// start.
constexpr Index most_nodes_abreast = Index{1} << 21;

bool is_fused(const Stiffness& stiffness) {
  return stiffness.device().is_gpu() && stiffness.comm().alone() &&
         stiffness.coefficients().inertia.empty();
}

CycleKind kind_for(const Elasticity& materials, const VoxelEigenvalues& highest, double fill) {
  if (highest.alone > single_cycle.highest_voxel_eigenvalue) return CycleKind::heavy;
  const bool easy =
      fill >= single_cycle.least_fill && contrast_of(materials) <= single_cycle.most_contrast;
  return easy ? CycleKind::light : CycleKind::sturdy;
}

CycleKind kind_for(double lowest_eigenvalue) {
  if (lowest_eigenvalue < single_cycle.least_eigenvalues[1]) return CycleKind::heavy;
  return lowest_eigenvalue < single_cycle.least_eigenvalues[0] ? CycleKind::sturdy
                                                               : CycleKind::light;
}

const CycleSmoothing& smoothing_of(CycleKind kind) {
  if (kind == CycleKind::light) return single_cycle.light;
  return kind == CycleKind::sturdy ? single_cycle.sturdy : single_cycle.heavy;
}

/// Thin parts of like materials always bring the first levels near the same highest eigenvalues.
/// Those then need no Lanczos steps, which cost more than a cycle.
bool has_known_eigenvalues(const Stiffness& stiffness, const Hierarchy& hierarchy) {
  const auto& [materials, inertia] = stiffness.coefficients();
  return stiffness.comm().any(hierarchy.thin(0).nodes.size() > 0) && inertia.empty() &&
         is_isotropic(materials) && contrast_of(materials) <= single_cycle.most_contrast;
}

}  // namespace

Multigrid::Multigrid(const Stiffness& stiffness)
    : device_(&stiffness.device()),
      stiffness_(&stiffness),
      hierarchy_(stiffness),
      highest_(hierarchy_.level_count()),
      sum_(*device_, 1) {
  cycles_.emplace_back(stiffness, hierarchy_, plan_);
}

void Multigrid::update() {
  ready_cycles_ = 0;
  hierarchy_.update(cycles_[0].solution(0));
  const bool inverted = hierarchy_.node_count(highest_.size() - 1) <= most_inverted_nodes;
  const Elasticity& materials = stiffness_->coefficients().materials;
  const VoxelEigenvalues highest = highest_voxel_eigenvalues(materials, stiffness_->mesh().spacing);
  kind_ = kind_for(materials, highest, hierarchy_.fill());
  const std::vector<double> known = has_known_eigenvalues(*stiffness_, hierarchy_)
                                        ? single_cycle.eigenvalues(highest)
                                        : std::vector<double>{};
  for (Index level = 0; level < highest_.size() - (inverted ? 1 : 0); ++level) {
    highest_[level] = level < known.size() ? known[level]
                                           : eigenvalue_margin * estimate_highest_eigenvalue(level);
  }
  if (inverted) invert_coarsest();

  updated_eigenvalue_ = highest_[0];
  damping_level_ = 0;
}

void Multigrid::adapt() {
  ready_cycles_ = 0;
  highest_[0] = updated_eigenvalue_ * stiffness_->drift();
}

Preconditioner Multigrid::preconditioner() {
  return {[this](const Sides& forces) { return apply(forces); }, [this] { damp(); },
          [this](double lowest) { return raise_to(kind_for(lowest)); }};
}

bool Multigrid::raise_to(CycleKind kind) {
  if (kind <= kind_) return false;
  kind_ = kind;
  ready_cycles_ = 0;
  return true;
}

void Multigrid::damp() {
  ready_cycles_ = 0;
  ++damping_level_;
  for (double& highest : highest_) highest *= damping_factor;
}

/// Lanczos on forces r and displacements D^-1 r. Neither is normalised: `squares` is r D^-1 r.
double Multigrid::estimate_highest_eigenvalue(Index level) {
  Device& device = *device_;
  const float* inverse_diagonal = flat(hierarchy_.inverse_diagonal(level));
  SingleVector scaled(device, cycles_[0].solution(level).size());
  SingleVector* current = &cycles_[0].product(level);
  SingleVector* next = &cycles_[0].solution(level);
  const Index size = flat_size(scaled);
  const auto sum = [&](const auto& kernel) {
    return stiffness_->comm().sum(total(device, size, kernel, sum_));
  };
  const auto orthogonalise = [&](double shift) {
    const double squares = sum(kernels::LanczosOrthogonalise{
        inverse_diagonal, flat(*current), static_cast<float>(shift), flat(*next), flat(scaled)});
    std::swap(current, next);
    return squares;
  };

  current->clear();
  for_each(device, size, kernels::RandomForces{inverse_diagonal, flat(*next)});
  hierarchy_.seam(level).average(*next);
  double squares = orthogonalise(0);
  double growth = 0;
  std::vector<double> diagonal;
  std::vector<double> beside;
  while (squares > 0 && diagonal.size() < lanczos_steps &&
         (diagonal.empty() || growth > lanczos_breakdown)) {
    // Products subtract, so this is Lanczos for -K.
    for_each(device, size, kernels::Convert<float, float>{flat(*next), -growth, flat(*next)});
    hierarchy_.subtract_product(level, scaled, *next);
    diagonal.push_back(-sum(kernels::Dot<float>{flat(scaled), flat(*next)}) / squares);
    growth = orthogonalise(diagonal.back()) / squares;
    squares *= growth;
    beside.push_back(std::sqrt(growth));
  }
  cycles_[0].product(level).clear();
  // The eigenvalues of D^-1 K average a little under 1, and the highest is seldom less.
  return diagonal.empty() ? 1 : std::max(1.0, dense::extreme_eigenvalues(diagonal, beside)[1]);
}

void Multigrid::invert_coarsest() {
  const Index size = 3 * hierarchy_.node_count(highest_.size() - 1);
  const Eigen::MatrixXd inverse = dense::invert_semidefinite(
      Eigen::MatrixXd::Map(hierarchy_.coarsest_matrix().data(), size, size));
  const Index columns = flat_size(cycles_[0].solution(highest_.size() - 1));
  const auto entry = [](Index unknown) { return entry_of(unknown / 3, unknown % 3); };
  std::vector<double> laid_out(columns * columns);
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j)
      laid_out[kernels::blocked(entry(i), entry(j), columns)] = inverse(j, i);
  }
  plan_.coarsest_inverse = {*device_, laid_out};
}

void Multigrid::plan_cycle() {
  const bool statics = stiffness_->coefficients().inertia.empty();
  plan_.fused = is_fused(*stiffness_);
  plan_.gains.assign(highest_.size(), {});
  const CycleSmoothing& cycle = smoothing_of(kind_);
  for (Index level = 0; level < highest_.size(); ++level) {
    const double highest = highest_[level];
    if (highest == 0) continue;
    CyclePlan::Gains& own = plan_.gains[level];
    const Smoothing& smoothing = cycle[std::min(level, cycle.size() - 1)];
    own.before = smoothing.before.gains(highest);
    own.beside = static_cast<float>(smoothing.beside / highest);
    own.after = smoothing.after.gains(highest);
    own.last = static_cast<float>(smoothing.last / highest);
    // The thin voxels have no mass.
    if (level >= Hierarchy::thin_levels || hierarchy_.thin(level).nodes.size() == 0 ||
        (!statics && level == 0))
      continue;
    own.thin_before = smoothing.thin_before.gains(thin_margin * highest);
    own.thin_after = smoothing.thin_after.gains(thin_margin * highest);
  }
}

void Multigrid::make_ready(Index cycles) {
  if (ready_cycles_ == 0) {
    recorded_forces_.clear();
    plan_cycle();
  }
  while (cycles_.size() < cycles) cycles_.emplace_back(*stiffness_, hierarchy_, plan_);
  while (ready_cycles_ < cycles) cycles_[ready_cycles_++].adopt_plan();
}

Index Multigrid::sides_abreast() const {
  return is_fused(*stiffness_) ? sides_abreast(stiffness_->mesh()) : 1;
}

Index Multigrid::sides_abreast(const Mesh& mesh) {
  return std::clamp<Index>(most_nodes_abreast / mesh.node_count(), 1, kernels::most_sides);
}

Sides Multigrid::apply(const Sides& forces) {
  make_ready(forces.size());
  std::vector<const void*> places;
  for (const SingleVector* own : forces) places.push_back(own->data());
  const auto run = [this, forces] {
    device_->abreast(forces.size(), [&](Index side) { cycles_[side].run(*forces[side]); });
  };
  // Messages cannot be recorded.
  if (!device_->is_gpu() || !stiffness_->comm().alone()) {
    run();
  } else {
    if (recorded_forces_ != places) recorded_cycles_ = device_->record(run);
    recorded_forces_ = places;
    recorded_cycles_();
  }
  Sides solutions;
  for (Index side = 0; side < forces.size(); ++side)
    solutions.push_back(&cycles_[side].solution(0));
  return solutions;
}

void Multigrid::follow_supports(const Buffer<double>& displacements, double norm, DoubleVector& u) {
  make_ready(1);
  SingleVector& fine = cycles_[0].solution(0);
  fine.clear();
  for_each(*device_, displacements.size(),
           kernels::PullSprings{stiffness_->held().data(), hierarchy_.support_springs().data(),
                                displacements.data(), 1 / norm, flat(fine)});
  cycles_[0].run_from(std::min(single_cycle.starting_level, highest_.size() - 1));
  for_each(*device_, flat_size(u), kernels::Convert<float, double>{flat(fine), norm, flat(u)});
}

}  // namespace voxfit::fem
