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

/// All ranks ask together.
bool is_small(const Hierarchy& hierarchy, Index level) {
  return level > 1 && hierarchy.seam(level).comm().count(hierarchy.coarse_element_count(level)) <=
                          single_cycle.most_chained_elements;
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
      sum_(*device_, 1),
      krylov_sums_(*device_, 2 * hierarchy_.level_count()) {
  for (Index level = 0; level < hierarchy_.level_count(); ++level) {
    const auto vector = [&] {
      return kernels::zero_nodes<float>(*device_, hierarchy_.node_count(level));
    };
    Level& own = levels_.emplace_back(Level{{vector(), vector()}});
    if (level < Hierarchy::thin_levels && hierarchy_.thin(level).nodes.size() > 0) {
      for (SingleVector* part : {&own.thin.solution, &own.thin.product, &own.thin.forces})
        *part = kernels::zero_nodes<float>(*device_, hierarchy_.thin(level).nodes.size());
    }
    if (level == 0) continue;
    own.forces = vector();
    const bool bounded =
        device_->is_gpu() && level > single_cycle.last_krylov_level && !is_small(hierarchy_, level);
    if (bounded || level + 1 == hierarchy_.level_count()) continue;
    own.first = vector();
    own.first_forces = vector();
  }
}

void Multigrid::update() {
  recorded_cycle_ = nullptr;
  hierarchy_.update(levels_[0].solution);
  const bool inverted = hierarchy_.node_count(levels_.size() - 1) <= most_inverted_nodes;
  const Elasticity& materials = stiffness_->coefficients().materials;
  const VoxelEigenvalues highest = highest_voxel_eigenvalues(materials, stiffness_->mesh().spacing);
  kind_ = kind_for(materials, highest, hierarchy_.fill());
  const std::vector<double> known = has_known_eigenvalues(*stiffness_, hierarchy_)
                                        ? single_cycle.eigenvalues(highest)
                                        : std::vector<double>{};
  for (Index level = 0; level < levels_.size() - (inverted ? 1 : 0); ++level) {
    levels_[level].highest_eigenvalue =
        level < known.size() ? known[level]
                             : eigenvalue_margin * estimate_highest_eigenvalue(level);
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
          [this] { damp(); }, [this](double lowest) { return raise_to(kind_for(lowest)); }};
}

bool Multigrid::raise_to(CycleKind kind) {
  if (kind <= kind_) return false;
  kind_ = kind;
  recorded_cycle_ = nullptr;
  return true;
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
  SingleVector scaled(device, levels_[level].solution.size());
  SingleVector* current = &levels_[level].product;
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
  levels_[level].product.clear();
  // The eigenvalues of D^-1 K average a little under 1, and the highest is seldom less.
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

void Multigrid::plan_cycle() {
  const bool alone = stiffness_->comm().alone();
  const bool statics = stiffness_->coefficients().inertia.empty();
  fused_ = device_->is_gpu() && alone && statics;
  const CycleSmoothing& cycle = smoothing_of(kind_);
  first_chained_ = levels_.size();
  for (Index level = levels_.size(); level-- > 0;) {
    Level& own = levels_[level];
    const Smoothing& smoothing = cycle[std::min(level, cycle.size() - 1)];
    if (const double highest = own.highest_eigenvalue; highest > 0) {
      own.before = smoothing.before.gains(highest);
      own.beside = static_cast<float>(smoothing.beside / highest);
      own.after = smoothing.after.gains(highest);
      own.last = static_cast<float>(smoothing.last / highest);
    }
    // The thin voxels have no mass.
    const bool thin = own.thin.solution.size() > 0 && (statics || level > 0);
    const auto thin_gains = [&](const Smoother& smoother) {
      return (thin ? smoother : Smoother{}).gains(thin_margin * own.highest_eigenvalue);
    };
    own.thin.before = thin_gains(smoothing.thin_before);
    own.thin.after = thin_gains(smoothing.thin_after);
    if (fused_ && is_small(hierarchy_, level)) first_chained_ = level;
  }
  chained_levels_ = nullptr;
  if (first_chained_ < levels_.size())
    chained_levels_ = device_->chain([this] { solve_coarse(first_chained_); });
}

const SingleVector& Multigrid::apply(const SingleVector& forces) {
  if (!recorded_cycle_ || recorded_forces_ != &forces) {
    plan_cycle();
    const auto cycle = [this, &forces] {
      start_smoothing(0, forces);
      finish_cycle(0, forces);
    };
    // Messages cannot be recorded.
    recorded_cycle_ = stiffness_->comm().alone() ? device_->record(cycle) : cycle;
    recorded_forces_ = &forces;
  }
  recorded_cycle_();
  return levels_[0].solution;
}

void Multigrid::follow_supports(const Buffer<double>& displacements, double norm, DoubleVector& u) {
  if (!recorded_cycle_) plan_cycle();
  SingleVector& fine = levels_[0].solution;
  fine.clear();
  for_each(*device_, displacements.size(),
           kernels::PullSprings{stiffness_->held().data(), hierarchy_.support_springs().data(),
                                displacements.data(), 1 / norm, flat(fine)});
  const Index solved = std::min(single_cycle.starting_level, levels_.size() - 1);
  for (Index level = 0; level < solved; ++level)
    hierarchy_.restrict(level, level == 0 ? fine : levels_[level].forces,
                        levels_[level + 1].forces);
  solve_coarse(solved);
  for (Index level = solved; level-- > 0;) {
    levels_[level].solution.clear();
    hierarchy_.prolong(level, levels_[level + 1].solution, levels_[level].solution);
  }
  for_each(*device_, flat_size(u), kernels::Convert<float, double>{flat(fine), norm, flat(u)});
}

/// From the level's forces to its solution.
void Multigrid::solve_coarse(Index level) {  // NOLINT(misc-no-recursion)
  Level& own = levels_[level];
  if (level == first_chained_ && chained_levels_) return chained_levels_();
  if (level + 1 == levels_.size() && coarsest_inverse_.size() > 0) {
    const Index size = flat_size(own.solution);
    return for_each(*device_, size,
                    kernels::DenseProduct{coarsest_inverse_.data(), size, flat(own.forces),
                                          flat(own.solution)});
  }
  start_smoothing(level, own.forces);
  finish_cycle(level, own.forces);
  if (own.first.size() > 0) take_krylov_steps(level);
}

/// Improves the first cycle's solution by a second cycle, and the best combination of the two.
void Multigrid::take_krylov_steps(Index level) {  // NOLINT(misc-no-recursion)
  Level& own = levels_[level];
  const Index size = flat_size(own.solution);
  kernels::KrylovSums* sums = krylov_sums_.data() + 2 * level;
  const auto measure = [&](Index trial) -> kernels::KrylovVectors {
    write_product(level);
    const float* earlier = flat(trial == 0 ? own.forces : own.first_forces);
    reduce(
        *device_, size,
        kernels::KrylovMeasure{flat(own.solution), {flat(own.forces), flat(own.product), earlier}},
        &sums[trial].driving);
    if (!stiffness_->comm().alone()) {
      const auto [driving, energy, coupling] = krylov_sums_.download(2 * level + trial, 1)[0];
      std::array all{driving, energy, coupling};
      stiffness_->comm().sum(all);
      krylov_sums_.upload(std::array{kernels::KrylovSums{all[0], all[1], all[2]}},
                          2 * level + trial);
    }
    return {flat(own.forces), flat(own.solution), flat(own.product), flat(own.first),
            flat(own.first_forces)};
  };
  for_each(*device_, size,
           kernels::KrylovFirstStep{measure(0), sums, flat(hierarchy_.inverse_diagonal(level)),
                                    own.before[0]});
  finish_cycle(level, own.forces);
  for_each(*device_, size,
           kernels::KrylovSecondStep{measure(1), sums, flat(hierarchy_.inverse_diagonal(level)),
                                     own.last});
}

/// The first step, from zero, needs no product.
void Multigrid::start_smoothing(Index level, const SingleVector& forces) {
  Level& own = levels_[level];
  for_each(*device_, flat_size(forces),
           kernels::JacobiStart{flat(hierarchy_.inverse_diagonal(level)), flat(forces),
                                own.before[0], flat(own.solution)});
}

// NOLINTNEXTLINE(misc-no-recursion)
void Multigrid::finish_cycle(Index level, const SingleVector& forces) {
  Level& own = levels_[level];
  smooth(level, Elements::all, forces, std::span(own.before).subspan(1));
  if (level + 1 == levels_.size()) return;
  smooth_thin_part(level, forces, own.thin.before);

  if (fused_ && own.beside == 0) {
    hierarchy_.sum_reactions(level, Elements::all, own.solution,
                             {own.product.data(), forces.data()});
  } else {
    take_step(level, Elements::all, forces, own.beside, true);
  }
  if (level == 0) stiffness_->clear_held(own.product);
  hierarchy_.restrict(level, own.product, levels_[level + 1].forces);
  if (device_->is_gpu() && !fused_) own.product.clear();
  solve_coarse(level + 1);
  hierarchy_.prolong(level, levels_[level + 1].solution, own.solution);
  if (level == 0) stiffness_->clear_held(own.solution);

  smooth_thin_part(level, forces, own.thin.after);
  smooth(level, Elements::all, forces, own.after);
}

void Multigrid::smooth_thin_part(Index level, const SingleVector& forces,
                                 std::span<const float> gains) {
  using Copy = kernels::CopyNodes<float>;
  Level& own = levels_[level];
  if (gains.empty()) return;
  const Buffer<Id>& nodes = hierarchy_.thin(level).nodes;
  const auto copy = [&](const SingleVector& from, SingleVector& to, Copy::Direction direction) {
    for_each(*device_, nodes.size(), Copy{nodes.data(), from.data(), to.data(), direction});
  };
  copy(forces, own.thin.forces, Copy::to_list);
  copy(own.solution, own.thin.solution, Copy::to_list);
  smooth(level, Elements::thin, own.thin.forces, gains);
  copy(own.thin.solution, own.solution, Copy::to_field);
}

void Multigrid::write_product(Index level, Elements elements) {
  Smoothed& own = elements == Elements::all ? levels_[level] : levels_[level].thin;
  if (!fused_ && elements == Elements::all)
    return hierarchy_.subtract_product(level, own.solution, own.product);
  hierarchy_.sum_reactions(level, elements, own.solution,
                           {own.product.data(), fused_ ? nullptr : own.product.data()});
  if (elements == Elements::thin) hierarchy_.thin(level).seam.average(own.product);
}

/// A product, and then kernels::JacobiStep.
void Multigrid::take_step(Index level, Elements elements, const SingleVector& forces, float gain,
                          bool keeps_residual) {
  const bool all = elements == Elements::all;
  Smoothed& own = all ? levels_[level] : levels_[level].thin;
  const float* inverse_diagonal = flat(hierarchy_.inverse_diagonal(level, elements));
  const auto step = [&](Index begin, Index end) {
    for_each(
        *device_, end - begin,
        kernels::JacobiStep{inverse_diagonal + begin, flat(forces) + begin, gain,
                            flat(own.solution) + begin, flat(own.product) + begin, keeps_residual});
  };
  // The other levels are small enough for a cache.
  if (level == 0 && all && !fused_) {
    stiffness_->subtract_product(own.solution, own.product, step);
  } else {
    write_product(level, elements);
    step(0, flat_size(forces));
  }
}

void Multigrid::smooth(Index level, Elements elements, const SingleVector& forces,
                       std::span<const float> gains) {
  Smoothed& own = elements == Elements::all ? levels_[level] : levels_[level].thin;
  for (const float gain : gains) {
    if (!fused_) {
      take_step(level, elements, forces, gain, false);
      continue;
    }
    // Other tiles still read the old solution, so the new one goes to the other vector.
    hierarchy_.sum_reactions(
        level, elements, own.solution,
        {own.product.data(), forces.data(), hierarchy_.inverse_diagonal(level, elements).data(),
         own.solution.data(), gain});
    std::swap(own.solution, own.product);
  }
}

}  // namespace voxfit::fem
