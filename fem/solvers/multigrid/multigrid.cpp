#include "fem/solvers/multigrid/multigrid.hpp"

#include <algorithm>
#include <cmath>

#include "fem/solvers/iteration/small_matrices.hpp"
#include "fem/solvers/multigrid/chebyshev.hpp"
#include "kernels/launch/launch.hpp"

namespace voxfit::fem {
namespace {

using kernels::flat;
using kernels::flat_size;

constexpr Index lanczos_steps = 8;
/// Lanczos approaches the highest eigenvalue from below.
constexpr double eigenvalue_margin = 1.1;
/// A coarse level is too stiff in bending and is solved only roughly, so its corrections fall
/// short. Stretching them is nearly as good as a Krylov cycle, and needs no sums.
constexpr float over_correction = 1.65F;
/// Between the materials' factors, up to which the coarse levels are kept.
constexpr double most_spread = 1.3;
/// Only hundreds of separate parts make a last level this large.
constexpr Index most_inverted_nodes = 400;

/// On deep levels most cells are partly void, which makes their basis poor, and smoothing is cheap.
Smoother smoother_of(Index level) { return level < 2 ? Smoother{2, 12} : Smoother{4, 30}; }

}  // namespace

Multigrid::Multigrid(Device& device, const Mesh& mesh)
    : device_(&device), hierarchy_(device, mesh), sum_(device, 1) {
  for (Index level = 0; level < hierarchy_.level_count(); ++level) {
    const auto vector = [&] {
      return kernels::zero_nodes<float>(device, hierarchy_.node_count(level));
    };
    levels_.push_back({vector(), vector(), vector()});
  }
}

void Multigrid::update(const Coefficients& coefficients, const std::vector<Id>& held) {
  recorded_cycle_ = nullptr;
  hierarchy_.update(coefficients, held, levels_[0].residual);
  const bool inverted = hierarchy_.node_count(levels_.size() - 1) <= most_inverted_nodes;
  for (Index level = 0; level < levels_.size() - (inverted ? 1 : 0); ++level) {
    levels_[level].highest_eigenvalue = eigenvalue_margin * estimate_highest_eigenvalue(level);
  }
  if (inverted) invert_coarsest();
  updated_ = coefficients;
  updated_eigenvalue_ = levels_[0].highest_eigenvalue;
  cautions_ = 0;
}

bool Multigrid::adapt(const Coefficients& coefficients) {
  const auto& [materials, inertia] = coefficients;
  if (!inertia.empty() || !updated_.inertia.empty()) return false;
  // Every energy changes by a factor between the extremes for the shear and the bulk moduli.
  std::vector<double> ratios;
  for (Index m = 0; m < materials.size(); ++m) {
    const Lame& old = updated_.lame[m];
    ratios.push_back(materials[m].mu / old.mu);
    ratios.push_back((3 * materials[m].lambda + 2 * materials[m].mu) /
                     (3 * old.lambda + 2 * old.mu));
  }
  const auto [low, high] = std::ranges::minmax(ratios);
  if (cautions_ > 0 || high > most_spread * low) return false;
  recorded_cycle_ = nullptr;
  hierarchy_.update_finest(materials, std::sqrt(low * high));
  levels_[0].highest_eigenvalue = updated_eigenvalue_ * std::sqrt(high / low);
  return true;
}

void Multigrid::make_cautious() {
  recorded_cycle_ = nullptr;
  ++cautions_;
  for (Level& level : levels_) level.highest_eigenvalue *= 1.25;
}

/// Lanczos on forces r and displacements D^-1 r. Neither is normalised: `norm` tracks their size.
double Multigrid::estimate_highest_eigenvalue(Index level) {
  Device& device = *device_;
  const float* inverse_diagonal = flat(hierarchy_.inverse_diagonal(level));
  Vector& scaled = levels_[level].step;
  Vector* current = &levels_[level].residual;
  Vector* next = &levels_[level].solution;
  const Index size = flat_size(scaled);
  const auto sum = [&](const auto& kernel) {
    return hierarchy_.comm().sum(total(device, size, kernel, sum_));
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
  while (squares > 0 && diagonal.size() < lanczos_steps && (diagonal.empty() || growth > 1e-6)) {
    // Products subtract, so this is Lanczos for -K.
    for_each(device, size, kernels::Convert<float, float>{flat(*next), -growth, flat(*next)});
    hierarchy_.subtract_product(level, scaled, *next);
    diagonal.push_back(-sum(kernels::Dot<float>{flat(scaled), flat(*next)}) / squares);
    growth = orthogonalise(diagonal.back()) / squares;
    squares *= growth;
    beside.push_back(std::sqrt(growth));
  }
  // The eigenvalues average 1.
  return diagonal.empty() ? 1 : std::max(1.0, extreme_eigenvalues(diagonal, beside)[1]);
}

void Multigrid::invert_coarsest() {
  const Index size = 3 * hierarchy_.node_count(levels_.size() - 1);
  const std::vector<double> inverse = invert_semidefinite(hierarchy_.coarsest_matrix(), size);
  const Index columns = flat_size(levels_.back().solution);
  const auto entry = [](Index unknown) { return unknown / 3 * 4 + unknown % 3; };
  std::vector<double> laid_out(columns * columns);
  for (Index row = 0; row < size; ++row) {
    for (Index column = 0; column < size; ++column) {
      laid_out[kernels::blocked(entry(row), entry(column), columns)] = inverse[row * size + column];
    }
  }
  coarsest_inverse_ = {*device_, laid_out};
}

const Vector& Multigrid::apply(const Vector& forces) {
  if (!hierarchy_.comm().alone()) {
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

void Multigrid::cycle(Index level, const Vector& forces) {  // NOLINT(misc-no-recursion)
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
    if (level == 0) hierarchy_.clear_held(residual);
    hierarchy_.restrict(level, residual, coarse.residual);
    cycle(level + 1, coarse.residual);
    hierarchy_.prolong(level, coarse.solution, step,
                       level == 0 || above_exact || cautions_ > 0 ? 1 : over_correction);
    if (level == 0) hierarchy_.clear_held(step);
    hierarchy_.subtract_product(level, step, residual);
    smooth(level, nullptr);
  }
}

void Multigrid::smooth(Index level, const Vector* first_forces) {
  Level& own = levels_[level];
  smoother_of(level).smooth(*device_,
                            {flat(hierarchy_.inverse_diagonal(level)), flat(own.residual),
                             flat(own.step), flat(own.solution)},
                            flat_size(own.step), own.highest_eigenvalue,
                            first_forces == nullptr ? nullptr : flat(*first_forces),
                            [&] { hierarchy_.subtract_product(level, own.step, own.residual); });
}

}  // namespace voxfit::fem
