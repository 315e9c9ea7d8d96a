#include "src/studies/sweep.hpp"

#include <fmt/format.h>

#include "src/base/statistics.hpp"
#include "src/diagnostics/boundary_checks.hpp"
#include "src/diagnostics/convergence_checks.hpp"
#include "src/diagnostics/estimate_checks.hpp"
#include "src/diagnostics/misfit_checks.hpp"
#include "src/job/ranks.hpp"
#include "src/problem/reduced_batch.hpp"
#include "src/studies/basis.hpp"

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Evaluator = std::function<Responses(const MatrixXd& genes)>;

constexpr Index sampled_rows = 1500;
/// Rows between checkpoints.
constexpr Index reduced_block = 16384;
constexpr Index full_block = 256;

/// On all of the job's devices and ranks.
Evaluator reduced_evaluator(const ReducedProblem& reduced, kernels::Device& device,
                            const Job& job) {
  auto batches = std::make_shared<std::deque<ReducedBatch>>();
  std::vector<Index> capacities;
  for (kernels::Device* own : job.devices_with(device))
    capacities.push_back(batches->emplace_back(reduced, *own, job).capacity());
  const Index height = reduced.response_rows();
  const Evaluator here = [=, scheduler = Scheduler(capacities, kernels::block_size, job.now)](
                             const MatrixXd& genes) mutable {
    Responses responses(height, genes.cols());
    scheduler.deal(genes.cols(), [&](Index own, Index first, Index count) {
      responses.middleCols(first, count) =
          (*batches)[own].responses(genes.middleCols(first, count));
    });
    return responses;
  };
  return [=, &job](const MatrixXd& genes) { return spread_columns(job.comm, genes, height, here); };
}

Evaluator journaled(const Evaluator& evaluate, const ReducedProblem& reduced, const Job& job) {
  return [=, &job, state = reduced.state()](const MatrixXd& genes) {
    Eigen::VectorXd flat;
    job.once(
        checksum(state, genes), [&] { flat = evaluate(genes).reshaped(); }, flat);
    return Responses(flat.reshaped(Eigen::AutoSize, genes.cols()));
  };
}

void write_rows(const Design& design, Index block, const Evaluator& evaluate,
                const ReducedProblem& reduced, const RowSink& sink, const Job& job,
                SweepResult& result) {
  Index& rows = result.rows;
  Columns& sample = result.sample = {sweep_headings(reduced.problem()), {}};
  sample.values.resize(sample.headings.size());
  const std::vector<Index> sampled = scattered(design.size(), sampled_rows);
  auto next = sampled.begin();
  Index indefinite = 0;
  while (rows < design.size() && !job.out_of_time()) {
    job.progress(fmt::format("{} of {} rows written", rows, design.size()));
    const MatrixXd genes = design.genes(rows, std::min(block, design.size() - rows));
    const MatrixXd outputs = sweep_outputs(reduced, evaluate(genes));
    if (outputs.hasNaN())
      indefinite += genes.cols() - reduced.problem().parameters.admitted(genes).cols();
    // A block whose solves the deadline cut short is not written.
    if (job.out_of_time() && outputs.hasNaN()) break;
    const MatrixXd values = design.values(rows, outputs.cols());
    MatrixXd whole(values.rows() + outputs.rows(), outputs.cols());
    whole << values, outputs;
    sink(whole);
    for (; next != sampled.end() && *next < rows + whole.cols(); ++next) {
      for (Index c = 0; c < sample.values.size(); ++c)
        sample.values[c].push_back(whole(c, *next - rows));
    }
    rows += outputs.cols();
    job.checkpoint({});
  }
  result.evaluations += rows;
  if (indefinite > 0) {
    warn(result.warnings, code::not_positive_definite,
         "{} of the rows are not positive definite, or only just, and their outputs are nan",
         indefinite);
  }
  if (rows < design.size())
    result.fail(code::sweep_incomplete, "only {} of the {} rows were written", rows, design.size());
}

/// A force that varies by less than its error has no indices.
std::vector<Influence> influences_of(const Problem& problem, const SobolIndices& indices,
                                     double accuracy) {
  Eigen::VectorXd least = Eigen::VectorXd::Zero(indices.mean.size());
  for (Index row = problem.has_measurements() ? 1 : 0;
       const Experiment& load : problem.experiments) {
    const auto own = Eigen::seqN(std::exchange(row, row + load.loading.reaction_rows()),
                                 load.loading.reaction_rows());
    least(own).setConstant(accuracy *
                           (indices.mean(own).cwiseAbs() + indices.deviation(own)).maxCoeff());
  }
  const std::vector<std::string> headings = sweep_headings(problem);
  std::vector<Influence> influences;
  for (Eigen::Index row = 0; row < least.size(); ++row) {
    if (indices.deviation(row) > least(row))
      influences.push_back({headings[problem.parameters.size() + row], indices.first.row(row),
                            indices.total.row(row), indices.error(row)});
  }
  return influences;
}

void find_influences(const ReducedProblem& reduced, const Evaluator& evaluate, double accuracy,
                     const Job& job, SweepResult& result) {
  const Problem& problem = reduced.problem();
  const auto outputs = [&](const MatrixXd& genes) {
    job.progress("estimating the Sobol indices");
    return sweep_outputs(reduced, evaluate(genes));
  };
  const auto enough = [&](const SobolIndices& indices) {
    const auto is_sharp = [](const Influence& own) { return own.error <= wanted_index_error; };
    return std::ranges::all_of(influences_of(problem, indices, accuracy), is_sharp) ||
           job.out_of_time();
  };
  const SobolIndices indices = sobol_indices(outputs, problem.parameters.size(), enough);
  result.evaluations += indices.evaluations;
  if (indices.mean.hasNaN()) {
    return warn(result.warnings, code::not_positive_definite,
                "the ranges hold sets that are not positive definite, so there are no Sobol "
                "indices; narrow the ranges");
  }
  result.influences = influences_of(problem, indices, accuracy);
  check_indices(result.influences, result.warnings);
}

}  // namespace

MatrixXd sweep_outputs(const ReducedProblem& reduced, const Responses& responses) {
  std::vector<Index> forces;
  for (const Index l : reduced.loads()) {
    for (Index row = reduced.first_row(l) + 1; row < reduced.first_row(l + 1); ++row)
      forces.push_back(row);
  }
  if (!reduced.problem().has_measurements()) return responses(forces, Eigen::all);
  return (MatrixXd(1 + forces.size(), responses.cols())
              << reduced.deviances(responses).colwise().sum(),
          responses(forces, Eigen::all))
      .finished();
}

std::vector<std::string> sweep_headings(const Problem& problem) {
  std::vector<std::string> headings = problem.parameters.names();
  if (problem.has_measurements()) headings.emplace_back("chi2");
  for (const Experiment& load : problem.experiments) {
    for (const std::string& name : load.reaction_names())
      headings.push_back(load.name() + "." + name);
  }
  return headings;
}

SweepResult sweep(const Analysis& analysis, const Design& design, const RowSink& sink,
                  kernels::Device& device, const Job& job, double accuracy) {
  const Problem& problem = analysis.problem;
  Stopwatch watch;
  SweepResult result;
  FullProblem full(problem, device, job);
  ReducedProblem reduced(full, ReducedProblem::Scope::all_loads);
  Training training(reduced, [&] { job.checkpoint({}); });
  result.seconds.setup = watch.lap();

  const Basis basis = build_basis(design, accuracy, training);
  warn_of_smoothed_boundaries(problem.experiments, result.warnings);
  warn_of_weighted_chi2(problem.experiments, "the sweep", result.warnings);
  const Evaluator evaluate = reduced_evaluator(reduced, device, job);
  if (analysis.spec.search.in_full) {
    // The reduced model then only serves the indices.
    FullBatch batch(reduced, std::min(full_block, design.size()));
    batch.start_near(BasisEnrichment(reduced).solve(basis.best, Effort::checking).loads);
    write_rows(
        design, full_block, [&](const MatrixXd& genes) { return batch.responses(genes); }, reduced,
        sink, job, result);
    check_batch(batch, result);
  } else {
    result.error = basis.error;
    result.include(basis);
    write_rows(design, reduced_block, journaled(evaluate, reduced, job), reduced, sink, job,
               result);
  }
  if (basis.converged && result.converged)
    find_influences(reduced, evaluate, accuracy, job, result);

  for (const Index l : reduced.loads()) {
    result.basis += reduced.model(l).size();
    const auto& measured = problem.experiments[l].spec.measured;
    const double scale = reduced.whitening(l).scale;
    result.sigmas.push_back(measured ? measured->sigma.value_or(Point{scale, scale, scale})
                                     : std::optional<Point>{});
  }
  result.add_work(full);
  result.conclude(analysis, full);
  result.seconds.solve = watch.lap();
  return result;
}

}  // namespace voxfit
