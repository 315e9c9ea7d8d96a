#include "src/maps/mapped_problem.hpp"

#include "src/problem/adjoint.hpp"
#include "src/problem/tolerances.hpp"

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// What a solve may be off by, in units of sigma and over all measured values.
constexpr double map_chi_tolerance = 0.05;
/// The genes and the modes move the residuals most, so their derivatives must be the best.
constexpr Roughness for_genes_and_amounts{.tolerance = 1e-3};

/// Each round of a map's fit is stored as a whole, since its solves would fill a disk.
Job without_journal(Job job) {
  job.journal = nullptr;
  job.solved = nullptr;
  return job;
}

}  // namespace

MappedProblem::MappedProblem(const MapSetting& setting, MapState state, const fem::Field& guesses,
                             const Job& job)
    : setting_(&setting),
      state_(std::move(state)),
      materials_(setting.problem().parameters.materials(state_.genes)),
      full_(setting.problem().on(setting.specimen_at(state_)), setting.uniform().device(),
            without_journal(job)),
      elasticity_(full_.problem().specimen->elasticity(materials_)),
      probes_(setting.loads().size()) {
  for (Index k = 0; k < setting.loads().size(); ++k) {
    const MapSetting::Load& load = setting.loads()[k];
    const Index modes = load.priors.size();
    const VectorXd held = load.lifts.col(0) + load.lifts.rightCols(modes) *
                                                  state_.amounts.segment(load.first_amount, modes);
    full_.prescribe(load.number, held);
    prepare(k);
    fem::DoubleVector u = full_.zero_vector();
    u.upload(std::span(guesses).subspan(k * u.size(), u.size()));
    fem::Accuracy accuracy = full_.accuracy();
    LoadSolution solution = full_.solve(u, accuracy);
    accuracy.tolerance = std::max(map_chi_tolerance / solution.misfit.signal, tightest_tolerance);
    if (solution.convergence.error > accuracy.tolerance) solution = full_.solve(u, accuracy);
    converged_ &= solution.convergence.converged;
    if (modes > 0) solution.held = held;
    solution.prior_chi2 =
        load.priors.cwiseProduct(state_.amounts.segment(load.first_amount, modes)).squaredNorm();
    solution.on_device = std::make_shared<const fem::DoubleVector>(std::move(u));

    const VectorXd& samples = solution.misfit.samples;
    Whitening whitening =
        full_.problem().experiments[load.number].observation->whitening_at(samples);
    const double scale = whitening.noise_scale(whitening.residuals(samples).squaredNorm());
    weights_.push_back({std::move(whitening), scale});
    solutions_.push_back(std::move(solution));
  }
}

void MappedProblem::prepare(Index k) { full_.prepare(setting_->loads()[k].number, materials_); }

fem::Field MappedProblem::fields() const {
  fem::Field all;
  for (const LoadSolution& solution : solutions_)
    std::ranges::copy(solution.on_device->download(), std::back_inserter(all));
  return all;
}

VectorXd MappedProblem::residuals(const std::vector<LoadWeights>& weights) const {
  VectorXd all(setting_->rows());
  for (Index k = 0; const MapSetting::Load& load : setting_->loads()) {
    const auto& [whitening, scale] = weights[k];
    const LoadSolution& solution = solutions_[k++];
    const Experiment& experiment = full_.problem().experiments[load.number];
    auto own = all.segment(load.first_row, load.rows);
    const Index values = experiment.observation->size();
    own.head(values) = whitening.residuals(solution.misfit.samples) / scale;
    own.segment(values, experiment.reactions.size()) =
        experiment.reaction_residuals(solution.reactions);
    own.tail(load.priors.size()) =
        load.priors.cwiseProduct(state_.amounts.segment(load.first_amount, load.priors.size()));
  }
  return all;
}

MatrixXd MappedProblem::responses(Index k, Index count,
                                  const std::function<RightSide(Index)>& side_of,
                                  Roughness roughness) {
  MatrixXd columns(setting_->loads()[k].rows, count);
  prepare(k);
  for (const auto [first, size] : full_.passes(count)) {
    std::vector<RightSide> sides;
    while (sides.size() < size) sides.push_back(side_of(first + sides.size()));
    const std::vector<fem::DoubleVector> fields = full_.solve_for(sides, roughness, converged_);
    for (Index i = 0; i < size; ++i)
      columns.col(first + i) = rows_of(k, fields[i], sides[i].forces);
  }
  return columns;
}

VectorXd MappedProblem::rows_of(Index k, const fem::DoubleVector& field, const fem::Field& forces) {
  const MapSetting::Load& load = setting_->loads()[k];
  const Experiment& experiment = full_.problem().experiments[load.number];
  const fem::Loading& loading = experiment.loading;
  const auto [boundary, samples] = full_.read(load.number, field);
  VectorXd at_supports = loading.support_forces(experiment.mesh(), elasticity_, boundary);
  if (!forces.empty()) at_supports -= loading.at_held(experiment.mesh(), forces);
  const VectorXd reactions = loading.row_sums(at_supports);

  VectorXd rows = VectorXd::Zero(load.rows);
  rows.head(samples.size()) = weights_[k].whitening.whiten(samples) / weights_[k].noise_scale;
  for (Index r = 0; const MeasuredReaction& reaction : experiment.reactions)
    rows(samples.size() + r++) = reactions(reaction.row) / reaction.sigma;
  return rows;
}

MatrixXd MappedProblem::by_genes_and_amounts() {
  const Problem& problem = full_.problem();
  const Index genes = state_.genes.size();
  MatrixXd columns = MatrixXd::Zero(setting_->rows(), genes + state_.amounts.size());
  for (Index k = 0; k < solutions_.size(); ++k) {
    const MapSetting::Load& load = setting_->loads()[k];
    auto own = columns.middleRows(load.first_row, load.rows);
    const auto side_of = [&](Index j) -> RightSide {
      if (j >= genes) return {load.lifts.col(1 + j - genes)};
      const fem::Elasticity rates = problem.specimen->terms.materials(
          problem.parameters.rates(state_.genes, j, *problem.specimen));
      fem::DoubleVector forces = full_.zero_vector();
      full_.solver().stiffness().subtract_product(rates, *solutions_[k].on_device, forces);
      return {VectorXd::Zero(load.lifts.rows()), forces.download()};
    };
    const Index modes = load.priors.size();
    MatrixXd found = responses(k, genes + modes, side_of, for_genes_and_amounts);
    found.bottomRightCorner(modes, modes).diagonal() = load.priors;
    own.leftCols(genes) = found.leftCols(genes);
    own.middleCols(genes + load.first_amount, modes) = found.rightCols(modes);
  }
  return columns;
}

VectorXd MappedProblem::times(const VectorXd& change, Roughness roughness) {
  const std::vector<fem::Id>& cells = setting_->element_cells();
  std::vector<float> factors(cells.size());
  for (Index e = 0; e < cells.size(); ++e)
    factors[e] = cells[e] == fem::no_id ? 0 : static_cast<float>(change(cells[e]));
  VectorXd rows(setting_->rows());
  for (Index k = 0; k < solutions_.size(); ++k) {
    const MapSetting::Load& load = setting_->loads()[k];
    const auto side_of = [&](Index /*only*/) -> RightSide {
      fem::DoubleVector forces = full_.zero_vector();
      full_.solver().stiffness().subtract_weighted_product(factors, *solutions_[k].on_device,
                                                           forces);
      return {VectorXd::Zero(load.lifts.rows()), forces.download()};
    };
    rows.segment(load.first_row, load.rows) = responses(k, 1, side_of, roughness);
  }
  return rows;
}

MatrixXd MappedProblem::transposed_times(const MatrixXd& weights, Roughness roughness) {
  const std::vector<fem::Id>& cells = setting_->element_cells();
  const fem::Mesh& mesh = full_.problem().mesh();
  MatrixXd gradients = MatrixXd::Zero(state_.deviations.size(), weights.cols());
  // Backwards, so that the solver keeps one load's set-up between this and `times`.
  for (Index k = solutions_.size(); k-- > 0;) {
    const MapSetting::Load& load = setting_->loads()[k];
    if (!probes_[k])
      probes_[k].emplace(full_.device(), mesh, elasticity_, solutions_[k].on_device->download());
    prepare(k);
    for (const auto [first, size] : full_.passes(weights.cols())) {
      if (!converged_) break;
      std::vector<RightSide> sides;
      for (Index j = first; j < first + size; ++j)
        sides.push_back(adjoint_load(full_.problem().experiments[load.number],
                                     weights_[k].whitening, weights_[k].noise_scale,
                                     weights.col(j).segment(load.first_row, load.rows)));
      const std::vector<fem::DoubleVector> adjoints = full_.solve_for(sides, roughness, converged_);
      for (Index i = 0; i < size; ++i) {
        const std::vector<float> energies = probes_[k]->with(adjoints[i]).of_elements;
        for (Index e = 0; e < cells.size(); ++e) {
          if (cells[e] != fem::no_id) gradients(cells[e], first + i) -= energies[e];
        }
      }
    }
  }
  return summed(mesh.comm(), std::move(gradients));
}

}  // namespace voxfit
