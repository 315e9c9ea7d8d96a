#include "fem/solvers/batch/batch_solver.hpp"

#include "fem/solvers/iteration/spectrum.hpp"
#include "kernels/launch/launch.hpp"

namespace voxfit::fem {
namespace {

/// The scalars of one candidate's conjugate gradients, and the rule that ends them. Unlike a single
/// solve it keeps its residual in double precision, and does not ask that the reactions balance.
class CandidateMonitor {
 public:
  explicit CandidateMonitor(const Elasticity& materials)
      : spectrum_({}, hidden_eigenvalue(materials)) {}

  const Convergence& state() const { return state_; }
  bool active() const { return active_; }

  /// Decides whether the candidate goes on, and returns its beta. The letters are those of CgSums.
  double judge(double rz, double zz, double xx, double pq, const Accuracy& accuracy) {
    if (!active_) return 0;
    const double growth = last_rz_ > 0 ? rz / last_rz_ : 0;
    if (growth > 0) spectrum_.add_step(-last_rz_ / pq, growth);
    last_rz_ = rz;
    state_.error = std::sqrt(zz / std::max(xx, 1e-300)) / spectrum_.bound();
    state_.converged = state_.error <= accuracy.tolerance && rz >= 0;
    active_ = !state_.converged && rz > 0 && !accuracy.exhausted(state_.iterations);
    if (!active_) return 0;
    ++state_.iterations;
    return growth;
  }

 private:
  Convergence state_;
  EigenvalueEstimator spectrum_;
  double last_rz_ = 0;
  bool active_ = true;
};

}  // namespace

BatchSolver::BatchSolver(kernels::Device& device, const Mesh& mesh, Index capacity)
    : device_(&device),
      mesh_(&mesh),
      multigrid_(device, mesh, capacity),
      x_(device, 3 * mesh.node_count() * capacity),
      r_(device, x_.size()),
      p_(device, x_.size()),
      q_(device, x_.size()),
      chunk_sums_(device,
                  3 * kernels::BatchChunks{0, 3 * mesh.node_count(), nullptr}.count() * capacity),
      scalars_(device, kernels::batch_scalars * capacity),
      field_(device, mesh.node_count()) {}

std::size_t BatchSolver::bytes_needed(const Mesh& mesh, Index capacity) {
  // A candidate has four vectors in double and four in single precision. The coarse levels have up
  // to a third of the nodes, with five vectors, and a quarter of the elements, with 54 moments.
  const std::size_t nodes = mesh.node_count() + 100;
  const std::size_t each = (4 * 24 + 4 * 12 + 5 * 12 / 3) * nodes + 216 / 4 * mesh.element_count() +
                           16 * mesh.material_count;
  return capacity * each + 180 * nodes + 60 * mesh.element_count();
}

/// Each candidate's equations are divided by its stiffest voxel's stiffness.
void BatchSolver::begin(const Loading& loading, const std::vector<Elasticity>& candidates,
                        Field start) {
  const Index width = width_ = kernels::padded(candidates.size());
  const double length = mesh_->voxel_length();
  std::vector<double> lame(2 * mesh_->material_count * width);
  std::vector<double> per_unit(width);
  for (Index i = 0; i < width; ++i) {
    const Elasticity& materials = candidates[std::min(i, candidates.size() - 1)];
    const double modulus = largest_scale(materials);
    per_unit[i] = 1 / (modulus * length);
    for (Index m = 0; m < materials.size(); ++m) {
      lame[2 * m * width + i] = materials[m].lambda / modulus;
      lame[(2 * m + 1) * width + i] = materials[m].mu / modulus;
    }
  }
  multigrid_.update(width, lame, loading.held().entries);

  const Index nodes = mesh_->node_count();
  start.resize(nodes);
  loading.held().write_to(start);
  field_.upload(start);
  for_each(*device_, nodes * width, kernels::BatchSpread{width, field_.data(), nullptr, x_.data()});
  std::ranges::fill(start, kernels::Node<double>{});
  loading.forces().write_to(start);
  field_.upload(start);
  scalars_.upload(per_unit);
  for_each(*device_, nodes * width,
           kernels::BatchSpread{width, field_.data(), scalars_.data(), r_.data()});
  multigrid_.subtract_product(x_.data(), r_.data());
  for_each(*device_, 3 * nodes * width,
           kernels::Convert<double, float>{r_.data(), 1, multigrid_.forces()});
  device_->clear(p_.data(), 3 * nodes * width * sizeof(double));
  scalars_.clear();
}

/// The one time in an iteration that the host waits for the device.
std::vector<double> BatchSolver::measure(const float* z) {
  const kernels::BatchChunks chunks{width_, 3 * mesh_->node_count(), chunk_sums_.data()};
  for_each(*device_, chunks.count() * width_,
           kernels::BatchMeasure{chunks, r_.data(), z, x_.data()});
  for_each(*device_, 3 * width_, kernels::BatchTotal{chunks, scalars_.data()});
  return scalars_.download(0, kernels::batch_scalars * width_);
}

void BatchSolver::advance(const float* z) {
  const Index slots = mesh_->node_count() * width_;
  const kernels::BatchChunks chunks{width_, 3 * mesh_->node_count(), chunk_sums_.data()};
  for_each(*device_, slots,
           kernels::BatchDirection{width_, scalars_.data(), z, p_.data(), q_.data()});
  multigrid_.subtract_product(p_.data(), q_.data());
  for_each(*device_, chunks.count() * width_,
           kernels::BatchCurvature{chunks, p_.data(), q_.data()});
  for_each(*device_, width_,
           kernels::BatchTotal{chunks, scalars_.data() + kernels::batch_pq * width_});
  for_each(*device_, slots,
           kernels::BatchAdvance{width_, scalars_.data(), p_.data(), q_.data(), x_.data(),
                                 r_.data(), multigrid_.forces()});
}

std::vector<Convergence> BatchSolver::solve(const Loading& loading,
                                            const std::vector<Elasticity>& candidates, Field start,
                                            const Accuracy& accuracy,
                                            const std::function<void()>& tick) {
  begin(loading, candidates, std::move(start));
  std::vector<CandidateMonitor> monitors(candidates.begin(), candidates.end());
  for (;;) {
    const float* z = multigrid_.apply();
    std::vector<double> scalars = measure(z);
    for (Index i = 0; i < monitors.size(); ++i) {
      const auto own = [&](kernels::BatchScalar row) -> double& {
        return scalars[row * width_ + i];
      };
      own(kernels::batch_beta) =
          monitors[i].judge(own(kernels::batch_rz), own(kernels::batch_zz), own(kernels::batch_xx),
                            own(kernels::batch_pq), accuracy);
      own(kernels::batch_active) = monitors[i].active() ? 1 : 0;
    }
    if (std::ranges::none_of(monitors, &CandidateMonitor::active)) break;
    tick();
    scalars_.upload(scalars);
    advance(z);
  }
  std::vector<Convergence> states(monitors.size());
  std::ranges::transform(monitors, states.begin(), &CandidateMonitor::state);
  return states;
}

Field BatchSolver::solution(Index candidate) {
  for_each(*device_, mesh_->node_count(),
           kernels::BatchExtract{width_, x_.data() + candidate, field_.data()});
  return field_.download();
}

}  // namespace voxfit::fem
