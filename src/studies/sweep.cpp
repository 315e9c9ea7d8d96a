#include "src/studies/sweep.hpp"

#include <fmt/format.h>

#include "src/base/statistics.hpp"
#include "src/diagnostics/experiment_checks.hpp"
#include "src/inference/indices.hpp"
#include "src/job/ranks.hpp"
#include "src/problem/full_batch.hpp"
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
constexpr double wanted_index_error = 0.01;

/// On all of the job's devices and ranks.
Evaluator reduced_evaluator(const Surrogate& surrogate, kernels::Device& device, const Job& job) {
  auto batches = std::make_shared<std::deque<ReducedBatch>>();
  std::vector<Index> capacities;
  for (kernels::Device* own : job.devices_with(device))
    capacities.push_back(batches->emplace_back(surrogate, *own, job).capacity());
  const Index height = surrogate.first_row(surrogate.model().loads.size());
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

Evaluator journaled(const Evaluator& evaluate, const Surrogate& surrogate, const Job& job) {
  return [=, &job, state = surrogate.state()](const MatrixXd& genes) {
    Eigen::VectorXd flat;
    job.once(
        checksum(state, genes), [&] { flat = evaluate(genes).reshaped(); }, flat);
    return Responses(flat.reshaped(Eigen::AutoSize, genes.cols()));
  };
}

void write_rows(const Design& design, Index block, const Evaluator& evaluate,
                const Surrogate& surrogate, const RowSink& sink, const Job& job, Result& result) {
  Index& rows = result.sweep.value().rows;
  Columns& sample = result.sweep.value().sample = {sweep_headings(surrogate.model()), {}};
  sample.values.resize(sample.headings.size());
  const std::vector<Index> sampled = scattered(design.size(), sampled_rows);
  auto next = sampled.begin();
  while (rows < design.size() && !job.out_of_time()) {
    job.progress(fmt::format("{} of {} rows written", rows, design.size()));
    const MatrixXd outputs = sweep_outputs(
        surrogate, evaluate(design.genes(rows, std::min(block, design.size() - rows))));
    // The deadline leaves solves undone.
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
    job.checkpoint(result);
  }
  result.evaluations += rows;
  if (rows < design.size())
    result.fail(fmt::format("only {} of the {} rows were written", rows, design.size()));
}

/// A force that varies by less than its error has no indices.
std::vector<Influence> influences_of(const Model& model, const SobolIndices& indices,
                                     double accuracy) {
  Eigen::VectorXd least = Eigen::VectorXd::Zero(indices.mean.size());
  for (Index row = model.has_measurements() ? 1 : 0; const Load& load : model.loads) {
    const auto own = Eigen::seqN(std::exchange(row, row + load.loading.reaction_rows()),
                                 load.loading.reaction_rows());
    least(own).setConstant(accuracy *
                           (indices.mean(own).cwiseAbs() + indices.deviation(own)).maxCoeff());
  }
  const std::vector<std::string> headings = sweep_headings(model);
  std::vector<Influence> influences;
  for (Eigen::Index row = 0; row < least.size(); ++row) {
    if (indices.deviation(row) > least(row))
      influences.push_back({headings[model.parameters.size() + row], indices.first.row(row),
                            indices.total.row(row), indices.error(row)});
  }
  return influences;
}

void find_influences(const Surrogate& surrogate, const Evaluator& evaluate, double accuracy,
                     const Job& job, Result& result) {
  const Model& model = surrogate.model();
  const auto outputs = [&](const MatrixXd& genes) {
    job.progress("estimating the Sobol indices");
    return sweep_outputs(surrogate, evaluate(genes));
  };
  const auto enough = [&](const SobolIndices& indices) {
    const auto is_sharp = [](const Influence& own) { return own.error <= wanted_index_error; };
    return std::ranges::all_of(influences_of(model, indices, accuracy), is_sharp) ||
           job.out_of_time();
  };
  const SobolIndices indices = sobol_indices(outputs, model.parameters.size(), enough);
  result.evaluations += indices.evaluations;
  result.sweep.value().influences = influences_of(model, indices, accuracy);
  for (const Influence& own : result.sweep.value().influences) {
    if (own.error <= 2 * wanted_index_error) continue;
    result.warnings.push_back(
        fmt::format("the Sobol indices of {} are uncertain by {:.2f} or more, since a few sets "
                    "make most of its variance; narrow the ranges",
                    own.output, own.error));
  }
}

}  // namespace

MatrixXd sweep_outputs(const Surrogate& surrogate, const Responses& responses) {
  std::vector<Index> forces;
  for (const Index l : surrogate.loads()) {
    for (Index row = surrogate.first_row(l) + 1; row < surrogate.first_row(l + 1); ++row)
      forces.push_back(row);
  }
  if (!surrogate.model().has_measurements()) return responses(forces, Eigen::all);
  return (MatrixXd(1 + forces.size(), responses.cols())
              << surrogate.deviances(responses).colwise().sum(),
          responses(forces, Eigen::all))
      .finished();
}

std::vector<std::string> sweep_headings(const Model& model) {
  std::vector<std::string> headings = model.parameters.names();
  if (model.has_measurements()) headings.emplace_back("chi2");
  for (const Load& load : model.loads) {
    for (Index row = 0; row < load.loading.reaction_rows(); ++row)
      headings.push_back(
          fmt::format("{}.{}.f{}", load.name, load.boundaries[row / 3].name, column_keys[row % 3]));
  }
  return headings;
}

Result sweep(const Model& model, const Design& design, const RowSink& sink, kernels::Device& device,
             const Job& job, double accuracy) {
  Stopwatch watch;
  Result result;
  result.command = "sweep";
  Sweep& found = result.sweep.emplace();
  FullModel full(model, device, job);
  Surrogate surrogate(model, device, Surrogate::Scope::all_loads);
  Coverage coverage(full, surrogate, device, [&] { job.checkpoint(result); });
  result.seconds.setup = watch.lap();

  const Basis basis = build_basis(design, accuracy, surrogate, coverage);
  doubt_smoothed_ends(model, result.warnings);
  doubt_weighted_chi2(model, "the sweep", result.warnings);
  const Evaluator reduced = reduced_evaluator(surrogate, device, job);
  if (model.spec.search.in_full) {
    // The reduced model then only serves the indices.
    FullBatch batch(surrogate, full, device, job, std::min(full_block, design.size()));
    batch.start_near(
        coverage.enrichment().solve_at(basis.best, Enrichment::Effort::checking).loads);
    write_rows(
        design, full_block, [&](const MatrixXd& genes) { return batch.responses(genes); },
        surrogate, sink, job, result);
    batch.judge(result);
  } else {
    found.gap = basis.gap;
    if (basis.failure) result.fail(*basis.failure);
    write_rows(design, reduced_block, journaled(reduced, surrogate, job), surrogate, sink, job,
               result);
  }
  if (!basis.failure && result.converged)
    find_influences(surrogate, reduced, accuracy, job, result);

  for (const Index l : surrogate.loads()) {
    found.basis += surrogate.reduced(l).size();
    const auto& measured = model.spec.loads[l].measured;
    const double scale = surrogate.weighing(l).scale;
    found.sigmas.push_back(measured ? measured->sigma.value_or(Point{scale, scale, scale})
                                    : std::optional<Point>{});
  }
  full.add_work_to(result);
  conclude(model, device, job, result);
  result.seconds.solve = watch.lap();
  return result;
}

}  // namespace voxfit
