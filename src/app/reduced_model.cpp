#include "voxfit/reduced_model.hpp"

#include <mutex>

#include "fem/dense/algebra.hpp"
#include "src/app/request.hpp"
#include "src/app/run.hpp"
#include "src/diagnostics/boundary_checks.hpp"
#include "src/diagnostics/misfit_checks.hpp"
#include "src/problem/reduced_batch.hpp"
#include "src/studies/basis.hpp"
#include "src/studies/sweep.hpp"

namespace voxfit {

/// Of the solves, only the small matrices on the device are kept.
struct ReducedModel::State {
  std::unique_ptr<kernels::Device> device;
  voxfit::Parameters parameters;
  ReducedBatch batch;
  std::vector<std::string> outputs = {};
  /// From the batch's responses.
  Eigen::MatrixXd to_outputs = {};
  Record record = {};
  std::vector<std::string> warnings = {};  ///< the record's, without their codes
  ReducedError error = {};
  std::mutex turn = {};

  void name_outputs(const ReducedProblem& reduced) {
    const Problem& problem = reduced.problem();
    const std::vector<std::string> headings = sweep_headings(problem);
    outputs.assign(headings.begin() + parameters.size(), headings.end());
    const Eigen::MatrixXd all =
        Eigen::MatrixXd::Identity(reduced.response_rows(), reduced.response_rows());
    to_outputs = sweep_outputs(reduced, all);
    for (const Index l : problem.measured()) {
      outputs.push_back(problem.experiments[l].name() + ".chi2");
      to_outputs.conservativeResize(outputs.size(), Eigen::NoChange);
      to_outputs.bottomRows(1) = all.row(reduced.first_row(l));
    }
  }
};

ReducedModel::ReducedModel(const Options& options) {
  Options unwritten = options;
  unwritten.output.reset();
  Run run(unwritten, {}, Command::sweep);
  run.read(static_case_of(options));
  const Analysis& analysis = run.analysis();
  const Problem& problem = analysis.problem;
  const Design design = Design::sobol(problem, 1 << 16);
  run.prepare();
  FullProblem full(problem, run.device(), run.job());
  ReducedProblem reduced(full, ReducedProblem::Scope::all_loads);
  Training training(reduced);
  const Basis basis = build_basis(design, options.accuracy, training);

  // An optimiser asks for few sets at a time, too few to pay for a GPU's round trip.
  auto cpu = kernels::open_cpu(options.threads);
  ReducedBatch batch(reduced, *cpu, run.job());
  state_ = std::make_shared<State>(std::move(cpu), problem.parameters, std::move(batch));
  state_->name_outputs(reduced);
  state_->error = basis.error;
  Record& record = state_->record;
  warn_of_smoothed_boundaries(problem.experiments, record.warnings);
  warn_of_weighted_chi2(problem.experiments, "the reduced model", record.warnings);
  record.include(basis);
  record.conclude(analysis, full);
  state_->warnings = texts_of(record.warnings);
}

std::vector<ReducedModel::Parameter> ReducedModel::parameters() const {
  std::vector<Parameter> all;
  for (const voxfit::Parameter& own : state_->parameters)
    all.push_back({own.name, own.map.low, own.map.high, own.is_modulus()});
  return all;
}

std::vector<std::string> ReducedModel::outputs() const { return state_->outputs; }
bool ReducedModel::converged() const { return state_->record.converged; }
const std::vector<std::string>& ReducedModel::warnings() const { return state_->warnings; }
const std::vector<Diagnostic>& ReducedModel::diagnostics() const { return state_->record.warnings; }
bool ReducedModel::has(std::string_view code) const {
  return std::ranges::count(diagnostics(), code, &Diagnostic::code) > 0;
}
double ReducedModel::force_error() const { return state_->error.force; }
double ReducedModel::chi2_error() const { return state_->error.relative_misfit; }

std::vector<double> ReducedModel::evaluate(std::span<const double> sets) const {
  const Index size = state_->parameters.size();
  if (sets.size() % size != 0)
    throw InputError("{} values are no whole number of sets of {} parameters", sets.size(), size);
  std::vector<Index> within;
  Eigen::MatrixXd genes(size, sets.size() / size);
  for (Index i = 0; i < sets.size() / size; ++i) {
    for (Index j = 0; j < size; ++j)
      genes(j, i) = state_->parameters[j].gene_within(sets[i * size + j]);
    if (!genes.col(i).hasNaN()) within.push_back(i);
  }
  std::vector<double> values(genes.cols() * state_->outputs.size(), std::nan(""));
  if (within.empty()) return values;
  const std::scoped_lock lock(state_->turn);
  Eigen::MatrixXd::Map(values.data(), state_->outputs.size(), genes.cols())(Eigen::all, within) =
      dense::times(state_->to_outputs, state_->batch.responses(genes(Eigen::all, within)));
  return values;
}

}  // namespace voxfit
