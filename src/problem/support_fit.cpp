#include "src/problem/support_fit.hpp"

#include <Eigen/QR>
#include <Eigen/SVD>

namespace voxfit {
namespace {

/// A mode only steers; the solves that follow it are exact.
constexpr double mode_tolerance = 3e-3;
constexpr int most_residual_modes = 12;
constexpr int most_parameter_rounds = 2;
/// In standard errors: a leak below this is not worth a mode.
constexpr double least_leak = 0.7;

template <class Column>
void append_column(Eigen::MatrixXd& matrix, const Column& column) {
  matrix.conservativeResize(column.size(), matrix.cols() + 1);
  matrix.rightCols(1) = column;
}

}  // namespace

using Eigen::MatrixXd;
using Eigen::VectorXd;

SupportFit::SupportFit(const Model& model, FullModel& full, const Surrogate& surrogate)
    : model_(&model), full_(&full), surrogate_(&surrogate) {
  for (const Load& load : model.loads) {
    modes_.push_back({MatrixXd(load.supports.error_size(), 0),
                      MatrixXd(load.comparison.value_count(), 0),
                      MatrixXd(load.comparison.reactions().size(), 0),
                      {}});
  }
}

std::vector<Evidence> SupportFit::evidence(const Genes& genes) const {
  std::vector<Evidence> all = surrogate_->evidence(genes);
  for (Evidence& load : all) {
    const Modes& modes = modes_[load.load];
    const Eigen::Index count = modes.amounts.size();
    if (count == 0) continue;
    const Eigen::Index rows = load.residuals.size() + count;
    load.residuals.conservativeResize(rows);
    load.residuals.tail(count) = modes.amounts;
    load.jacobian.conservativeResizeLike(MatrixXd::Zero(rows, genes.size()));
    load.nuisance.conservativeResizeLike(MatrixXd::Zero(rows, load.nuisance.cols() + count));
    load.nuisance.rightCols(count)
        << surrogate_->weighing(load.load).whiten(modes.samples) / load.noise_scale,
        modes.reactions, MatrixXd::Identity(count, count);
  }
  return all;
}

std::vector<Evidence> SupportFit::eliminated(const Genes& genes) const {
  std::vector<Evidence> all = evidence(genes);
  for (Evidence& load : all) load.eliminate_nuisance();
  return all;
}

MatrixXd SupportFit::adjoint_gradient(const Evidence& evidence, const MatrixXd& columns,
                                      const Genes& genes) {
  const Load& load = model_->loads[evidence.load];
  const Measurement& measurement = load.comparison.measurement();
  const Index values = load.comparison.value_count();
  const std::vector<Material> materials = model_->parameters.materials(genes);
  full_->prepare(evidence.load, materials);

  MatrixXd errors(load.supports.error_size(), columns.cols());
  for (Eigen::Index j = 0; j < columns.cols(); ++j) {
    const VectorXd by_value =
        surrogate_->weighing(evidence.load).unwhiten(columns.col(j).head(values)) /
        evidence.noise_scale;
    const fem::Field forces = measurement.sampler.spread(
        model_->mesh, measurement.used.directions *
                          by_value.reshaped(measurement.used.values.rows(), Eigen::AutoSize));
    VectorXd by_row = VectorXd::Zero(load.loading.reaction_rows());
    for (Index r = 0; r < load.comparison.reactions().size(); ++r) {
      by_row(load.comparison.reactions()[r].row) =
          columns(values + r, j) / load.comparison.reactions()[r].sigma;
    }
    const fem::Field adjoint =
        full_->respond(-load.loading.support_weights(by_row), forces, mode_tolerance, converged_);
    const VectorXd gradient =
        load.loading.at_held(model_->mesh, forces) -
        load.loading.support_forces(model_->mesh, lame_of(materials, model_->phases), adjoint);
    errors.col(j) = load.supports.error_transposed(gradient);
  }
  const MatrixXd& known = modes_[evidence.load].errors;
  return errors - known * (known.transpose() * errors);
}

void SupportFit::add_mode(Index load, VectorXd error, const Genes& genes) {
  const Load& own = model_->loads[load];
  Modes& modes = modes_[load];
  error.normalize();
  error -= modes.errors * (modes.errors.transpose() * error);
  if (!(error.norm() > 0.5)) return;
  error.normalize();

  const std::vector<Material> materials = model_->parameters.materials(genes);
  full_->prepare(load, materials);
  const fem::Field response =
      full_->respond(own.supports.error(error), {}, mode_tolerance, converged_);
  const VectorXd forces = own.loading.reaction_terms(model_->mesh, response) *
                          fem::term_constants(lame_of(materials, model_->phases));
  const auto& reactions = own.comparison.reactions();
  append_column(modes.errors, error);
  append_column(modes.samples, own.comparison.sample(model_->mesh, response));
  append_column(modes.reactions, VectorXd::NullaryExpr(reactions.size(), [&](Index r) {
                  return forces(reactions[r].row) / reactions[r].sigma;
                }));
  modes.amounts.conservativeResizeLike(VectorXd::Zero(modes.errors.cols()));
}

bool SupportFit::add_parameter_modes(const Genes& genes) {
  const std::vector<Evidence> all = eliminated(genes);
  const MatrixXd root = covariance_root(model_->parameters, condense(all));
  bool added = false;
  for (const Evidence& load : all) {
    if (model_->loads[load.load].supports.empty()) continue;
    const Eigen::JacobiSVD<MatrixXd> leaks(adjoint_gradient(load, load.jacobian * root, genes),
                                           Eigen::ComputeThinU);
    for (Eigen::Index j = 0;
         j < leaks.singularValues().size() && leaks.singularValues()(j) > least_leak; ++j) {
      add_mode(load.load, leaks.matrixU().col(j), genes);
      added = true;
    }
  }
  return added;
}

void SupportFit::explore(const Genes& genes) {
  double last = HUGE_VAL;
  for (int step = 0; step < most_residual_modes; ++step) {
    const std::vector<Evidence> all = eliminated(genes);
    const Linearisation misfit = condense(all);
    const Genes move = polish(misfit, genes) - genes;
    const double squares = (misfit.residuals + misfit.jacobian * move).squaredNorm();
    // Noise alone lets a mode gain a little.
    if (last - squares < 3 + 1e-3 * squares) break;
    last = squares;
    for (const Evidence& load : all) {
      if (model_->loads[load.load].supports.empty()) continue;
      add_mode(load.load, adjoint_gradient(load, load.residuals + load.jacobian * move, genes),
               genes);
    }
  }
  for (int round = 0; round < most_parameter_rounds && add_parameter_modes(genes); ++round) {
  }
}

std::optional<Genes> SupportFit::move_boundaries(const Genes& genes, Model& model) {
  const std::vector<Evidence> all = evidence(genes);
  const Linearisation misfit = condense(eliminated(genes));
  Genes best = polish(misfit, genes);
  const double gain =
      condense(all).deviance - (misfit.residuals + misfit.jacobian * (best - genes)).squaredNorm();
  if (gain < 0.25) return std::nullopt;
  for (const Evidence& evidence : all) {
    Modes& modes = modes_[evidence.load];
    if (modes.amounts.size() == 0) continue;
    const VectorXd residuals = evidence.residuals + evidence.jacobian * (best - genes);
    const VectorXd change =
        VectorXd(evidence.nuisance.householderQr().solve(-residuals)).tail(modes.amounts.size());
    modes.amounts += change;
    Load& load = model.loads[evidence.load];
    std::vector<double> values = load.loading.whole_held().values;
    VectorXd::Map(values.data(), std::ssize(values)) += load.supports.error(modes.errors * change);
    load.loading.prescribe(std::move(values));
  }
  full_->forget();
  return best;
}

MatrixXd SupportFit::leak(const Genes& genes) {
  const std::vector<Evidence> all = eliminated(genes);
  const MatrixXd root = covariance_root(model_->parameters, condense(all));
  MatrixXd covariance = MatrixXd::Zero(genes.size(), genes.size());
  for (const Evidence& load : all) {
    if (model_->loads[load.load].supports.empty()) continue;
    const MatrixXd errors = adjoint_gradient(load, load.jacobian * root, genes);
    covariance += errors.transpose() * errors;
  }
  return covariance;
}

}  // namespace voxfit
