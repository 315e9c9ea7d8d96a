#include "voxfit/reduced_model.hpp"

#include <mutex>

#include "src/app/request.hpp"
#include "src/app/run.hpp"
#include "src/diagnostics/experiment_checks.hpp"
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
  Result verdict = {};
  Gap gap = {};
  std::mutex turn = {};

  void name_outputs(const Surrogate& surrogate) {
    const Model& model = surrogate.model();
    const Index height = surrogate.first_row(model.loads.size());
    const std::vector<std::string> headings = sweep_headings(model);
    outputs.assign(headings.begin() + parameters.size(), headings.end());
    const Eigen::MatrixXd all = Eigen::MatrixXd::Identity(height, height);
    to_outputs = sweep_outputs(surrogate, all);
    for (Index l = 0; l < model.loads.size(); ++l) {
      if (model.loads[l].comparison.empty()) continue;
      outputs.push_back(model.loads[l].name + ".chi2");
      to_outputs.conservativeResize(outputs.size(), Eigen::NoChange);
      to_outputs.bottomRows(1) = all.row(surrogate.first_row(l));
    }
  }
};

ReducedModel::ReducedModel(const Options& options) {
  Options unwritten = options;
  unwritten.output.reset();
  Run run(unwritten, {}, Work::sweep);
  const Model& model = run.read(static_case_of(options));
  const Design design = Design::sobol(model, 1 << 16);
  run.prepare();
  FullModel full(model, run.device(), run.job());
  Surrogate surrogate(model, run.device(), Surrogate::Scope::all_loads);
  Coverage coverage(full, surrogate, run.device(), [] {});
  const Basis basis = build_basis(design, options.accuracy, surrogate, coverage);

  // An optimiser asks for few sets at a time, too few to pay for a GPU's round trip.
  auto cpu = kernels::open_cpu(options.threads);
  ReducedBatch batch(surrogate, *cpu, run.job());
  state_ = std::make_shared<State>(std::move(cpu), model.parameters, std::move(batch));
  state_->name_outputs(surrogate);
  state_->gap = basis.gap;
  doubt_smoothed_ends(model, state_->verdict.warnings);
  doubt_weighted_chi2(model, "the reduced model", state_->verdict.warnings);
  if (basis.failure) state_->verdict.fail(*basis.failure);
  conclude(model, run.device(), run.job(), state_->verdict);
}

std::vector<ReducedModel::Parameter> ReducedModel::parameters() const {
  std::vector<Parameter> all;
  for (const voxfit::Parameter& own : state_->parameters)
    all.push_back({own.name, own.map.low, own.map.high, own.is_modulus()});
  return all;
}

std::vector<std::string> ReducedModel::outputs() const { return state_->outputs; }
bool ReducedModel::converged() const { return state_->verdict.converged; }
const std::vector<std::string>& ReducedModel::warnings() const { return state_->verdict.warnings; }
double ReducedModel::force_error() const { return state_->gap.force; }
double ReducedModel::chi2_error() const { return state_->gap.relative_misfit; }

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
      state_->to_outputs * state_->batch.responses(genes(Eigen::all, within));
  return values;
}

}  // namespace voxfit
