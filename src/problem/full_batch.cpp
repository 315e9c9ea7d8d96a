#include "src/problem/full_batch.hpp"

#include <fmt/format.h>

#include "src/job/ranks.hpp"

namespace voxfit {
namespace {

/// What a solve may be off by, in units of sigma and over all measured values.
constexpr double chi_tolerance = 0.005;
constexpr double most_force_error = 2e-3;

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

FullBatch::FullBatch(const Surrogate& surrogate, FullModel& full, kernels::Device& device,
                     const Job& job, Index most)
    : surrogate_(&surrogate),
      full_(&full),
      device_(&device),
      job_(&job),
      starts_(surrogate.model().loads.size()),
      tolerances_(starts_.size(), full.accuracy().tolerance) {
  std::vector<Index> capacities;
  for (kernels::Device* own : job.devices_with(device)) {
    // The first device was chosen with room for the least.
    const Index capacity = std::max(capacity_of(*own, surrogate.model().mesh, job, most),
                                    own == &device ? kernels::block_size : 0);
    if (capacity == 0) continue;
    capacities.push_back(capacity);
    solvers_.emplace_back(*own, surrogate.model().mesh, capacity);
  }
  scheduler_.emplace(capacities, kernels::block_size, job.now);
}

void FullBatch::start_near(const std::vector<LoadSolution>& solutions) {
  for (const Index l : surrogate_->loads()) {
    starts_[l] = solutions[l].displacements;
    tolerances_[l] = std::min(full_->accuracy().tolerance,
                              std::max(chi_tolerance / solutions[l].misfit.signal, 1e-9));
  }
}

void FullBatch::solve_pool(fem::BatchSolver& solver, Index load,
                           const Eigen::Ref<const Eigen::MatrixXd>& genes,
                           Eigen::Ref<Eigen::MatrixXd> responses,
                           std::span<Index> iterations) const {
  const Model& model = surrogate_->model();
  const Load& own = model.loads[load];
  std::vector<fem::Elasticity> candidates;
  for (const auto& column : genes.colwise())
    candidates.push_back(lame_of(model.parameters.materials(column), model.phases));
  fem::Accuracy accuracy = full_->accuracy();
  accuracy.tolerance = tolerances_[load];
  const std::string line = fmt::format("{} full solves done; load {}", full_->solves(), own.name);
  const auto states =
      solver.solve(own.loading, candidates, starts_[load], accuracy, [&] { job_->progress(line); });

  for (Index i = 0; i < candidates.size(); ++i) {
    iterations[i] = states[i].iterations;
    if (!states[i].converged) continue;
    fem::Field field = solver.solution(i);
    own.loading.free_motions().remove_from(model.mesh, field);
    const std::vector<Point> reactions = own.loading.reactions(model.mesh, candidates[i], field);
    if (own.force_error(model.mesh, candidates[i], field, reactions, 0) >
        std::max(most_force_error, 100 * accuracy.tolerance))
      continue;
    const Eigen::VectorXd rows =
        surrogate_->response(load, own.comparison.sample(model.mesh, field), reactions);
    responses.col(i).segment(surrogate_->first_row(load), rows.size()) = rows;
  }
}

/// The last row counts each individual's iterations.
Eigen::MatrixXd FullBatch::solve_here(const Eigen::MatrixXd& genes) {
  const std::vector<Index>& loads = surrogate_->loads();
  const Index count = genes.cols();
  const Index height = surrogate_->first_row(starts_.size());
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
  const Index height = surrogate_->first_row(starts_.size());
  Eigen::VectorXd flat;
  const auto work = [&] {
    flat = spread_columns(job_->spread, genes, height + 1, [&](const Eigen::MatrixXd& own) {
             return solve_here(own);
           }).reshaped();
  };
  job_->once(checksum(surrogate_->state(), genes), work, flat);
  const auto values = flat.reshaped(height + 1, genes.cols());

  const Index failed = surrogate_->deviances(values).array().isNaN().count();
  const bool cut_short = job_->out_of_time();
  if (!cut_short) failures_ += failed;
  full_->count(surrogate_->loads().size() * genes.cols() - (cut_short ? failed : 0),
               static_cast<Index>(values.row(height).sum()));
  return values.topRows(height);
}

ea::Objective FullBatch::objective() {
  return ea::batch_on_host(
      *device_, [this](const std::vector<double>& genes, const ea::Batch& batch) {
        Eigen::MatrixXd fitness = surrogate_->deviances(
            responses(Eigen::MatrixXd::Map(genes.data(), batch.gene_count, batch.count)));
        if (batch.objectives == 1) fitness = Eigen::MatrixXd(fitness.colwise().sum());
        return std::vector(fitness.data(), fitness.data() + fitness.size());
      });
}

void FullBatch::judge(Result& result) const {
  if (failures_ == 0) return;
  result.fail(fmt::format(
      "{} of the full solves for single parameter sets did not converge, and were left "
      "out; raise solver.max_iterations, tighten solver.tolerance, or narrow the ranges",
      failures_));
}

}  // namespace voxfit
