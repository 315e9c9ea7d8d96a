#include "fem/solvers/iteration/conjugate_gradients.hpp"

#include <algorithm>
#include <utility>

#include "fem/solvers/iteration/monitor.hpp"
#include "kernels/launch/launch.hpp"

namespace voxfit::fem {

using kernels::CgSums;
using kernels::flat;
using kernels::flat_size;

/// The course of one right side.
class ConjugateGradients::Descent {
 public:
  /// Keeps references to all.
  Descent(const Stiffness& stiffness, Vectors& vectors, const Equations& equations, DoubleVector& u,
          const Accuracy& accuracy);

  bool runs() const { return runs_; }
  const Convergence& state() const { return state_; }
  Monitor& monitor() { return monitor_; }

  /// Takes the preconditioned residual. Returns false where that shows an indefinite
  /// preconditioner.
  bool step(const SingleVector& z);

 private:
  Device& device() const { return stiffness_->device(); }
  void round_residual();
  CgSums measure(const SingleVector& z);
  void advance(const SingleVector& z, double beta);
  void balance_work();
  void end(double residual);

  const Stiffness* stiffness_;
  Vectors* vectors_;
  const Equations* equations_;
  DoubleVector* u_;
  const Accuracy* accuracy_;
  Residual exact_;
  bool runs_;
  bool has_moved_ = false;  ///< before that, the direction and its product are undefined
  Convergence state_;
  double unit_;  ///< the displacement that 1 in z stands for
  Monitor monitor_;
};

ConjugateGradients::Descent::Descent(const Stiffness& stiffness, Vectors& vectors,
                                     const Equations& equations, DoubleVector& u,
                                     const Accuracy& accuracy)
    : stiffness_(&stiffness),
      vectors_(&vectors),
      equations_(&equations),
      u_(&u),
      accuracy_(&accuracy),
      exact_(equations.residual(u)),
      runs_(exact_.norm != 0),
      state_{.converged = !runs_, .first_residual = exact_.norm},
      unit_(exact_.norm / stiffness.unit()),
      monitor_(accuracy, unit_, *equations.eigenvalue,
               hidden_eigenvalue(stiffness.coefficients().materials)) {
  if (!runs_) {
    vectors.residual.clear();
    return;
  }
  round_residual();
  const double size = stiffness.norm(u);
  vectors.sums.upload(std::array{CgSums{.xx = stiffness.comm().leads() ? size * size : 0}});
}

void ConjugateGradients::Descent::round_residual() {
  for_each(device(), flat_size(*u_),
           kernels::Convert<double, float>{flat(*exact_.vector), 1 / state_.first_residual,
                                           flat(vectors_->residual)});
}

/// The one time in an iteration that a lone rank waits for its device.
CgSums ConjugateGradients::Descent::measure(const SingleVector& z) {
  auto& [residual, direction, product, sums] = *vectors_;
  reduce(device(), flat_size(z),
         kernels::CgMeasure{flat(residual), flat(z), flat(has_moved_ ? product : z)},
         &sums.data()->rz);
  const CgSums own = sums.download(0, 1)[0];
  std::array all{own.rz, own.zz, own.zq, own.xx};
  stiffness_->comm().sum(all);
  return {all[0], all[1], all[2], own.pr, own.pq, all[3]};
}

void ConjugateGradients::Descent::advance(const SingleVector& z, double beta) {
  Vectors& vectors = *vectors_;
  const SingleVector& last = std::exchange(has_moved_, true) ? vectors.direction : z;
  const auto turn = [&](const Stretch& own) {
    for_each(device(), own.size,
             kernels::CgDirection{flat(z) + own.begin, flat(last) + own.begin,
                                  static_cast<float>(beta), flat(vectors.direction) + own.begin,
                                  flat(vectors.product) + own.begin});
  };
  // The direction is zero where held, so the reactions there add nothing.
  const auto measure = [&](const Stretch& own) {
    reduce(
        device(), own.size,
        kernels::CgCurvature{flat(vectors.direction) + own.begin,
                             flat(vectors.residual) + own.begin, flat(vectors.product) + own.begin},
        &vectors.sums.data()[own.number].pr);
  };
  stiffness_->subtract_product(vectors.direction, vectors.product, turn, measure);
  stiffness_->clear_held(vectors.product);
  if (vectors.sums.size() > 1 || !stiffness_->comm().alone()) {
    std::array<double, 2> all{};
    for (const CgSums& own : vectors.sums.download()) all = {all[0] + own.pr, all[1] + own.pq};
    stiffness_->comm().sum(all);
    vectors.sums.upload(std::array{CgSums{.pr = all[0], .pq = all[1]}});
  }
  reduce(device(), flat_size(z),
         kernels::CgAdvance{vectors.sums.data(), flat(vectors.direction), flat(vectors.product),
                            unit_, flat(vectors.residual), flat(*u_)},
         &vectors.sums.data()->xx);
}

/// A step along the solution itself leaves a residual that does no work on it. The error of the
/// force that drives the load is then of second order, as it is under a linear preconditioner.
void ConjugateGradients::Descent::balance_work() {
  SingleVector& direction = vectors_->direction;
  for_each(device(), flat_size(*u_),
           kernels::Convert<double, float>{flat(*u_), 1 / stiffness_->norm(*u_), flat(direction)});
  stiffness_->clear_held(direction);
  advance(direction, 0);
}

void ConjugateGradients::Descent::end(double residual) {
  runs_ = false;
  state_.residual = residual;
  // Another side may have found more meanwhile.
  EigenvalueEstimate& known = *equations_->eigenvalue;
  const EigenvalueEstimate own = monitor_.estimate();
  if (!known.current || (own.current && own.lowest < known.lowest)) known = own;
}

bool ConjugateGradients::Descent::step(const SingleVector& z) {
  const Accuracy& accuracy = *accuracy_;
  const CgSums sums = measure(z);
  const bool finished = monitor_.judge(sums, exact_, state_);
  equations_->report(state_);
  // Flexible beta (Notay, 2000): it bears a cycle that is not linear, and a replaced residual.
  const double beta = monitor_.continues(sums) ? -sums.zq / sums.pq : 0;
  if (finished) {
    const bool steps = monitor_.worth_a_last_step(sums, state_);
    if (steps) advance(z, beta);
    if (steps && !accuracy.unconfirmed) balance_work();
    const bool known = accuracy.unconfirmed || (!steps && monitor_.residual_is_exact());
    end(known ? exact_.norm : equations_->residual(*u_).norm);
    return true;
  }
  ++state_.iterations;
  if (!(sums.rz > 0) && sums.zz > 0) return false;
  advance(z, beta);
  state_.converged = monitor_.expects_to_end(sums, state_);
  if (!state_.converged && monitor_.wants_exact_residual(sums, state_)) {
    exact_ = equations_->residual(*u_);
    round_residual();
    // Where only the balance was lacking, no cycle need confirm that the error has shrunk again.
    state_.converged = state_.error <= accuracy.tolerance && exact_.balances(accuracy);
  }
  if (state_.converged) end(exact_.norm);
  return true;
}

ConjugateGradients::ConjugateGradients(const Stiffness& stiffness)
    : device_(&stiffness.device()),
      capacity_(kernels::node_capacity(stiffness.mesh().node_count())),
      stretches_(stiffness.stretch_count()) {
  reserve(1);
}

void ConjugateGradients::reserve(Index sides) {
  while (vectors_.size() < sides)
    vectors_.push_back({{*device_, capacity_},
                        {*device_, capacity_},
                        {*device_, capacity_},
                        {*device_, stretches_}});
}

std::vector<Convergence> ConjugateGradients::solve(const Stiffness& stiffness,
                                                   const Preconditioner& preconditioner,
                                                   std::span<const Equations> equations,
                                                   std::span<DoubleVector> u,
                                                   const Accuracy& accuracy) {
  reserve(u.size());
  std::vector<Descent> descents;
  Sides residuals;
  for (Index side = 0; side < u.size(); ++side) {
    descents.emplace_back(stiffness, vectors_[side], equations[side], u[side], accuracy);
    residuals.push_back(&vectors_[side].residual);
  }
  // Directions of another preconditioner are nothing to build on.
  const auto restart = [&] {
    for (Descent& descent : descents) descent.monitor().restart();
  };
  while (std::ranges::any_of(descents, &Descent::runs)) {
    double lowest = HUGE_VAL;
    for (Descent& descent : descents) lowest = std::min(lowest, descent.monitor().lowest_seen());
    if (preconditioner.suit(lowest)) restart();
    // A side that has ended stays in the cycle, which costs a GPU less than recording another.
    const Sides z = preconditioner.apply(residuals);
    bool definite = true;
    for (Index side = 0; side < descents.size(); ++side) {
      if (descents[side].runs()) definite &= descents[side].step(*z[side]);
    }
    if (definite) continue;
    preconditioner.damp();
    restart();
  }
  std::vector<Convergence> states(descents.size());
  std::ranges::transform(descents, states.begin(), &Descent::state);
  return states;
}

}  // namespace voxfit::fem
