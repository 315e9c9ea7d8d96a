#include "src/problem/full_batch.hpp"

#include <fmt/format.h>

#include "src/job/ranks.hpp"
#include "src/problem/tolerances.hpp"

namespace voxfit {
namespace {

/// What a solve may be off by, in units of sigma and over all measured values.
constexpr double chi_tolerance = 0.005;
/// The factor on the tolerance of a solve that is repeated for its forces.
constexpr double tightening = 0.03;

/// The most candidates that both fit and help, or 0.
Index capacity_of(const kernels::Device& device, const fem::Mesh& mesh, const Job& job,
                  Index most) {
  // Enough nodes to fill a GPU's threads, or few enough for a CPU's cache.
  const Index useful = (device.is_gpu() ? Index{1} << 25 : Index{1} << 14) / mesh.node_count();
  const std::size_t bytes =
      std::min(fem::BatchSolver::bytes_needed(mesh, kernels::block_size) + job.spare_memory,
               device.memory() / 10 * 9);
  Index capacity = kernels::padded(std::clamp<Index>(useful, 1, most));
  while (capacity > 0 && fem::BatchSolver::bytes_needed(mesh, capacity) > bytes)
    capacity -= kernels::block_size;
  return capacity;
}

}  // namespace

FullBatch::FullBatch(const ReducedProblem& reduced, Index most)
    : reduced_(&reduced),
      full_(&reduced.full()),
      job_(&full_->job()),
      starts_(reduced.problem().experiments.size()),
      tolerances_(starts_.size(), full_->accuracy().tolerance) {
  kernels::Device& device = full_->device();
  const Job& job = *job_;
  std::vector<Index> capacities;
  for (kernels::Device* own : job.devices_with(device)) {
    // The first device was only chosen because it has room for one block of candidates.
    const Index capacity = std::max(capacity_of(*own, reduced.problem().mesh(), job, most),
                                    own == &device ? kernels::block_size : 0);
    if (capacity == 0) continue;
    capacities.push_back(capacity);
    solvers_.emplace_back(*own, reduced.problem().mesh(), capacity);
  }
  scheduler_.emplace(capacities, kernels::block_size, job.now);
}

void FullBatch::start_near(const std::vector<LoadSolution>& solutions) {
  for (const Index l : reduced_->loads()) {
    if (solutions[l].held.size() > 0) full_->prescribe(l, solutions[l].held);
    LoadSolution own = solutions[l];
    full_->fetch(l, own);
    starts_[l] = std::move(own.displacements);
    tolerances_[l] =
        std::min(full_->accuracy().tolerance,
                 std::max(chi_tolerance / solutions[l].misfit.signal, tightest_tolerance));
  }
}

std::optional<Eigen::VectorXd> FullBatch::response(Index load, const fem::Elasticity& elasticity,
                                                   fem::Field field) const {
  const Experiment& experiment = reduced_->problem().experiments[load];
  const fem::Mesh& mesh = experiment.mesh();
  experiment.loading.free_motions().remove_from(mesh, field);
  const fem::BoundaryValues boundary = experiment.loading.boundary_values(field);
  const std::vector<Point> reactions = experiment.loading.reactions(mesh, elasticity, boundary);
  if (force_error(experiment, elasticity, boundary, reactions, 0) >
      most_force_error(tolerances_[load]))
    return std::nullopt;
  return reduced_->response(load, experiment.observation->sample(mesh, field), reactions);
}

/// Candidates whose forces are too uncertain are solved again more tightly. All that are left get
/// the same tolerance, so that no result depends on its company.
void FullBatch::solve_pool(fem::BatchSolver& solver, Index load,
                           const Eigen::Ref<const Eigen::MatrixXd>& genes,
                           Eigen::Ref<Eigen::MatrixXd> responses,
                           std::span<Index> iterations) const {
  const Experiment& experiment = reduced_->problem().experiments[load];
  const std::string line =
      fmt::format("{} full solves done; load {}", full_->solves(), experiment.name());
  fem::Accuracy accuracy = full_->accuracy();
  accuracy.tolerance = tolerances_[load];
  std::vector<Index> left(genes.cols());
  std::iota(left.begin(), left.end(), 0);
  for (int pass = 0; pass <= most_tightenings && !left.empty();
       ++pass, accuracy.tolerance *= tightening) {
    std::vector<fem::Elasticity> candidates;
    candidates.reserve(left.size());
    for (const Index i : left) candidates.push_back(reduced_->problem().elasticity(genes.col(i)));
    const auto states = solver.solve(experiment.loading, candidates, starts_[load], accuracy,
                                     [&] { job_->progress(line); });
    const std::vector<Index> solved = std::exchange(left, {});
    for (Index k = 0; k < solved.size(); ++k) {
      iterations[solved[k]] += states[k].iterations;
      if (!states[k].converged) continue;
      if (const auto rows = response(load, candidates[k], solver.solution(k))) {
        responses.col(solved[k]).segment(reduced_->first_row(load), rows->size()) = *rows;
      } else {
        left.push_back(solved[k]);
      }
    }
  }
}

/// The last row counts each individual's iterations.
Eigen::MatrixXd FullBatch::solve_here(const Eigen::MatrixXd& genes) {
  const std::vector<Index>& loads = reduced_->loads();
  const Index count = genes.cols();
  const Index height = reduced_->response_rows();
  Eigen::MatrixXd values = Eigen::MatrixXd::Constant(height + 1, count, std::nan(""));
  // An item is one individual under one load, and each load starts a block.
  const Index stride = kernels::padded(count);
  std::vector<Index> iterations(loads.size() * stride);
  const auto solve_items = [&](Index device, Index first, Index items) {
    for (Index item = first; item < first + items && !job_->out_of_time_here();
         item += stride - item % stride) {
      const Index length = std::min(count - item % stride, first + items - item);
      solve_pool(solvers_[device], loads[item / stride], genes.middleCols(item % stride, length),
                 values.middleCols(item % stride, length), std::span(iterations).subspan(item));
    }
  };
  scheduler_->deal(iterations.size(), solve_items);
  values.row(height) = Eigen::MatrixX<Index>::Map(iterations.data(), stride, loads.size())
                           .topRows(count)
                           .rowwise()
                           .sum()
                           .cast<double>();
  return values;
}

Responses FullBatch::responses(const Eigen::MatrixXd& genes) {
  const Index height = reduced_->response_rows();
  Eigen::VectorXd flat;
  const auto work = [&] {
    flat = spread_columns(job_->spread, genes, height + 1, [&](const Eigen::MatrixXd& own) {
             return solve_here(own);
           }).reshaped();
  };
  job_->once(checksum(reduced_->state(), genes), work, flat);
  const auto values = flat.reshaped(height + 1, genes.cols());

  const Index failed = reduced_->deviances(values).array().isNaN().count();
  const bool cut_short = job_->out_of_time();
  if (!cut_short) failures_ += failed;
  full_->count(reduced_->loads().size() * genes.cols() - (cut_short ? failed : 0),
               static_cast<Index>(values.row(height).sum()));
  return values.topRows(height);
}

ea::Objective FullBatch::objective() {
  return ea::batch_on_host(
      full_->device(), [this](const std::vector<double>& genes, const ea::Batch& batch) {
        Eigen::MatrixXd fitness = reduced_->deviances(
            responses(Eigen::MatrixXd::Map(genes.data(), batch.gene_count, batch.count)));
        if (batch.objectives == 1) fitness = Eigen::MatrixXd(fitness.colwise().sum());
        return std::vector(fitness.data(), fitness.data() + fitness.size());
      });
}

}  // namespace voxfit
