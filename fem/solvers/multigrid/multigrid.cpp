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
/// Where the squared norm of a Lanczos vector shrinks by this, the level has no more modes to find.
constexpr double lanczos_breakdown = 1e-6;
/// Each damping raises the eigenvalues that the smoothers assume by this, which shortens their
/// steps.
constexpr double damping_factor = 1.25;
/// Only hundreds of separate components make a last level this large.
constexpr Index most_inverted_nodes = 400;

}  // namespace

Multigrid::Multigrid(const Stiffness& stiffness)
    : device_(&stiffness.device()),
      stiffness_(&stiffness),
      hierarchy_(stiffness),
      sum_(*device_, 1) {
  for (Index level = 0; level < hierarchy_.level_count(); ++level) {
    const auto vector = [&] {
      return kernels::zero_nodes<float>(*device_, hierarchy_.node_count(level));
    };
    levels_.push_back({vector(), vector(), vector()});
  }
}

void Multigrid::update() {
  recorded_cycle_ = nullptr;
  hierarchy_.update(levels_[0].residual);
  const bool inverted = hierarchy_.node_count(levels_.size() - 1) <= most_inverted_nodes;
  for (Index level = 0; level < levels_.size() - (inverted ? 1 : 0); ++level) {
    levels_[level].highest_eigenvalue = eigenvalue_margin * estimate_highest_eigenvalue(level);
  }
  if (inverted) invert_coarsest();

  updated_eigenvalue_ = levels_[0].highest_eigenvalue;
  damping_level_ = 0;
}

void Multigrid::adapt() {
  recorded_cycle_ = nullptr;
  levels_[0].highest_eigenvalue = updated_eigenvalue_ * stiffness_->drift();
}

Preconditioner Multigrid::preconditioner() {
  return {[this](const SingleVector& forces) -> const SingleVector& { return apply(forces); },
          [this] { damp(); }};
}

void Multigrid::damp() {
  recorded_cycle_ = nullptr;
  ++damping_level_;
  for (Level& level : levels_) level.highest_eigenvalue *= damping_factor;
}

/// Lanczos on forces r and displacements D^-1 r. Neither is normalised: `squares` is r D^-1 r.
double Multigrid::estimate_highest_eigenvalue(Index level) {
  Device& device = *device_;
  const float* inverse_diagonal = flat(hierarchy_.inverse_diagonal(level));
  SingleVector& scaled = levels_[level].step;
  SingleVector* current = &levels_[level].residual;
  SingleVector* next = &levels_[level].solution;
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
  // The eigenvalues of D^-1 K average 1, so the highest is at least that.
  return diagonal.empty() ? 1 : std::max(1.0, dense::extreme_eigenvalues(diagonal, beside)[1]);
}

void Multigrid::invert_coarsest() {
  const Index size = 3 * hierarchy_.node_count(levels_.size() - 1);
  const Eigen::MatrixXd inverse = dense::invert_semidefinite(
      Eigen::MatrixXd::Map(hierarchy_.coarsest_matrix().data(), size, size));
  const Index columns = flat_size(levels_.back().solution);
  const auto entry = [](Index unknown) { return entry_of(unknown / 3, unknown % 3); };
  std::vector<double> laid_out(columns * columns);
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j)
      laid_out[kernels::blocked(entry(i), entry(j), columns)] = inverse(j, i);
  }
  coarsest_inverse_ = {*device_, laid_out};
}

const SingleVector& Multigrid::apply(const SingleVector& forces) {
  if (!stiffness_->comm().alone()) {
    // Messages cannot be recorded.
    cycle(0, forces);
    return levels_[0].solution;
  }
  if (!recorded_cycle_ || recorded_forces_ != &forces) {
    recorded_cycle_ = device_->record([this, &forces] { cycle(0, forces); });
    recorded_forces_ = &forces;
  }
  recorded_cycle_();
  return levels_[0].solution;
}

void Multigrid::cycle(Index level, const SingleVector& forces) {  // NOLINT(misc-no-recursion)
  auto& [residual, step, solution, highest_eigenvalue] = levels_[level];
  const bool last = level + 1 == levels_.size();
  if (last && coarsest_inverse_.size() > 0) {
    const Index size = flat_size(solution);
    for_each(*device_, size,
             kernels::DenseProduct{coarsest_inverse_.data(), size, flat(forces), flat(solution)});
    return;
  }

  smooth(level, &forces);
  const bool above_exact = level + 2 == levels_.size();
  const Index visits = last ? 0 : level == 0 ? 1 : 2;
  for (Index visit = 0; visit < visits; ++visit) {
    Level& coarse = levels_[level + 1];
    hierarchy_.subtract_product(level, step, residual);
    if (level == 0) stiffness_->clear_held(residual);
    hierarchy_.restrict(level, residual, coarse.residual);
    cycle(level + 1, coarse.residual);
    hierarchy_.prolong(
        level, coarse.solution, step,
        level == 0 || above_exact || damping_level_ > 0 ? 1 : single_cycle.over_correction);
    if (level == 0) stiffness_->clear_held(step);
    hierarchy_.subtract_product(level, step, residual);
    smooth(level, nullptr);
  }
}

void Multigrid::smooth(Index level, const SingleVector* first_forces) {
  Level& own = levels_[level];
  single_cycle.smoother(level).smooth(*device_,
                                      {flat(hierarchy_.inverse_diagonal(level)), flat(own.residual),
                                       flat(own.step), flat(own.solution)},
                                      flat_size(own.step), own.highest_eigenvalue,
                                      first_forces == nullptr ? nullptr : flat(*first_forces), [&] {
                                        hierarchy_.subtract_product(level, own.step, own.residual);
                                      });
}

}  // namespace voxfit::fem
