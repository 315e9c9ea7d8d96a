#include "fem/solvers/multigrid/cycle.hpp"

#include <utility>

#include "fem/solvers/multigrid/tuning.hpp"
#include "kernels/launch/launch.hpp"

namespace voxfit::fem {
namespace {

using kernels::flat;
using kernels::flat_size;

Stretch whole(const SingleVector& vector) { return {0, 0, flat_size(vector)}; }

/// All ranks ask together.
bool is_small(const Hierarchy& hierarchy, Index level) {
  return level > 1 && hierarchy.seam(level).comm().count(hierarchy.coarse_element_count(level)) <=
                          single_cycle.most_chained_elements;
}

}  // namespace

Cycle::Cycle(const Stiffness& stiffness, const Hierarchy& hierarchy, const CyclePlan& plan)
    : device_(&stiffness.device()),
      stiffness_(&stiffness),
      hierarchy_(&hierarchy),
      plan_(&plan),
      krylov_sums_(*device_, 2 * hierarchy.level_count()) {
  for (Index level = 0; level < hierarchy.level_count(); ++level) {
    const auto vector = [&] {
      return kernels::zero_nodes<float>(*device_, hierarchy.node_count(level));
    };
    Level& own = levels_.emplace_back(Level{{vector(), vector()}});
    if (level < Hierarchy::thin_levels && hierarchy.thin(level).nodes.size() > 0) {
      for (SingleVector* part : {&own.thin.solution, &own.thin.product, &own.thin.forces})
        *part = kernels::zero_nodes<float>(*device_, hierarchy.thin(level).nodes.size());
    }
    if (level == 0) continue;
    own.forces = vector();
    const bool bounded =
        device_->is_gpu() && level > single_cycle.last_krylov_level && !is_small(hierarchy, level);
    if (bounded || level + 1 == hierarchy.level_count()) continue;
    own.first = vector();
    own.first_forces = vector();
  }
}

void Cycle::adopt_plan() {
  chained_levels_ = nullptr;
  first_chained_ = levels_.size();
  while (plan_->fused && is_small(*hierarchy_, first_chained_ - 1)) --first_chained_;
  if (first_chained_ < levels_.size())
    chained_levels_ = device_->chain([this] { solve_coarse(first_chained_); });
}

void Cycle::run(const SingleVector& forces) {
  // Where a product comes first, it takes the start along.
  starts_with_product_ = !plan_->fused && (gains(0).before.size() > 1 ||
                                           (gains(0).thin_before.empty() && levels_.size() > 1));
  if (!starts_with_product_) start_smoothing(0, forces, whole(forces));
  finish_cycle(0, forces);
}

void Cycle::run_from(Index solved) {
  for (Index level = 0; level < solved; ++level)
    hierarchy_->restrict(level, level == 0 ? solution(0) : levels_[level].forces,
                         levels_[level + 1].forces);
  solve_coarse(solved);
  for (Index level = solved; level-- > 0;) {
    solution(level).clear();
    hierarchy_->prolong(level, solution(level + 1), solution(level));
  }
}

/// From the level's forces to its solution.
void Cycle::solve_coarse(Index level) {  // NOLINT(misc-no-recursion)
  Level& own = levels_[level];
  if (level == first_chained_ && chained_levels_) return chained_levels_();
  if (level + 1 == levels_.size() && plan_->coarsest_inverse.size() > 0) {
    const Index size = flat_size(own.solution);
    return for_each(*device_, size,
                    kernels::DenseProduct{plan_->coarsest_inverse.data(), size, flat(own.forces),
                                          flat(own.solution)});
  }
  start_smoothing(level, own.forces, whole(own.forces));
  finish_cycle(level, own.forces);
  if (own.first.size() > 0) take_krylov_steps(level);
}

/// Improves the first cycle's solution by a second cycle, and the best combination of the two.
void Cycle::take_krylov_steps(Index level) {  // NOLINT(misc-no-recursion)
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
           kernels::KrylovFirstStep{measure(0), sums, flat(hierarchy_->inverse_diagonal(level)),
                                    gains(level).before[0]});
  finish_cycle(level, own.forces);
  for_each(*device_, size,
           kernels::KrylovSecondStep{measure(1), sums, flat(hierarchy_->inverse_diagonal(level)),
                                     gains(level).last});
}

/// The first step, from zero, needs no product.
void Cycle::start_smoothing(Index level, const SingleVector& forces, const Stretch& part) {
  for_each(*device_, part.size,
           kernels::JacobiStart{flat(hierarchy_->inverse_diagonal(level)) + part.begin,
                                flat(forces) + part.begin, gains(level).before[0],
                                flat(solution(level)) + part.begin});
}

// NOLINTNEXTLINE(misc-no-recursion)
void Cycle::finish_cycle(Index level, const SingleVector& forces) {
  Level& own = levels_[level];
  smooth(level, Elements::all, forces, std::span(gains(level).before).subspan(1));
  if (level + 1 == levels_.size()) return;
  if (!gains(level).thin_before.empty() || !gains(level).thin_after.empty())
    copy_thin_nodes(level, forces, own.thin.forces, Copy::to_list);
  smooth_thin_part(level, gains(level).thin_before);

  if (plan_->fused && gains(level).beside == 0) {
    hierarchy_->sum_reactions(level, Elements::all, own.solution,
                              {own.product.data(), forces.data()});
  } else {
    take_step(level, Elements::all, forces, gains(level).beside, true);
  }
  if (level == 0) stiffness_->clear_held(own.product);
  hierarchy_->restrict(level, own.product, levels_[level + 1].forces);
  if (device_->is_gpu() && !plan_->fused) own.product.clear();
  solve_coarse(level + 1);
  hierarchy_->prolong(level, levels_[level + 1].solution, own.solution);
  if (level == 0) stiffness_->clear_held(own.solution);

  smooth_thin_part(level, gains(level).thin_after);
  smooth(level, Elements::all, forces, gains(level).after);
}

void Cycle::copy_thin_nodes(Index level, const SingleVector& from, SingleVector& to,
                            Copy::Direction direction) {
  const Buffer<Id>& nodes = hierarchy_->thin(level).nodes;
  for_each(*device_, nodes.size(), Copy{nodes.data(), from.data(), to.data(), direction});
}

void Cycle::smooth_thin_part(Index level, std::span<const float> steps) {
  Level& own = levels_[level];
  if (steps.empty()) return;
  copy_thin_nodes(level, own.solution, own.thin.solution, Copy::to_list);
  smooth(level, Elements::thin, own.thin.forces, steps);
  copy_thin_nodes(level, own.thin.solution, own.solution, Copy::to_field);
}

void Cycle::write_product(Index level, Elements elements) {
  Smoothed& own = elements == Elements::all ? levels_[level] : levels_[level].thin;
  if (!plan_->fused && elements == Elements::all)
    return hierarchy_->subtract_product(level, own.solution, own.product);
  hierarchy_->sum_reactions(level, elements, own.solution,
                            {own.product.data(), plan_->fused ? nullptr : own.product.data()});
  if (elements == Elements::thin) hierarchy_->thin(level).seam.average(own.product);
}

/// A product, and then kernels::JacobiStep.
void Cycle::take_step(Index level, Elements elements, const SingleVector& forces, float gain,
                      bool keeps_residual) {
  const bool all = elements == Elements::all;
  Smoothed& own = all ? levels_[level] : levels_[level].thin;
  const float* inverse_diagonal = flat(hierarchy_->inverse_diagonal(level, elements));
  const auto step = [&](const Stretch& part) {
    const Index at = part.begin;
    for_each(*device_, part.size,
             kernels::JacobiStep{inverse_diagonal + at, flat(forces) + at, gain,
                                 flat(own.solution) + at, flat(own.product) + at, keeps_residual});
  };
  // The other levels are small enough for a cache.
  if (level == 0 && all && !plan_->fused) {
    const auto start = [&,
                        starts = std::exchange(starts_with_product_, false)](const Stretch& part) {
      if (starts) start_smoothing(0, forces, part);
    };
    stiffness_->subtract_product(own.solution, own.product, start, step);
  } else {
    write_product(level, elements);
    step(whole(forces));
  }
}

void Cycle::smooth(Index level, Elements elements, const SingleVector& forces,
                   std::span<const float> steps) {
  Smoothed& own = elements == Elements::all ? levels_[level] : levels_[level].thin;
  for (const float gain : steps) {
    if (!plan_->fused) {
      take_step(level, elements, forces, gain, false);
      continue;
    }
    // Other tiles still read the old solution, so the new one goes to the other vector.
    hierarchy_->sum_reactions(
        level, elements, own.solution,
        {own.product.data(), forces.data(), hierarchy_->inverse_diagonal(level, elements).data(),
         own.solution.data(), gain});
    std::swap(own.solution, own.product);
  }
}

}  // namespace voxfit::fem
