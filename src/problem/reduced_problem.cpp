#include "src/problem/reduced_problem.hpp"

#include "fem/dense/algebra.hpp"
#include "src/problem/reduced_batch.hpp"

namespace voxfit {

using Eigen::MatrixXd;
using Eigen::VectorXd;

ReducedProblem::ReducedProblem(FullProblem& full, Scope scope)
    : full_(&full),
      projector_(full.device(), problem().mesh()),
      parts_(problem().experiments.size()),
      whitenings_(parts_.size()) {
  for (Index l = 0; l < parts_.size(); ++l) {
    const Experiment& experiment = problem().experiments[l];
    if (!experiment.is_measured() && scope == Scope::measured_loads) continue;
    loads_.push_back(l);
    whitenings_[l] =
        experiment.observation->whitening_at(VectorXd::Zero(experiment.observation->size()));
  }
  restart();
}

void ReducedProblem::restart() {
  for (const Index l : loads_) {
    const Experiment& experiment = problem().experiments[l];
    const auto observe = [&experiment](const fem::Field& field) {
      return experiment.observation->sample(experiment.mesh(), field);
    };
    parts_[l] =
        Part{{full_->device(), projector_, experiment.mesh(), experiment.loading, observe}, {}};
    compress(l);
  }
}

VectorXd ReducedProblem::samples(Index load, const Genes& genes) const {
  return model(load).observations() * model(load).solve(constants(genes));
}

void ReducedProblem::reweigh(const Genes& genes) {
  for (const Index l : loads_) {
    whitenings_[l] = problem().experiments[l].observation->whitening_at(samples(l, genes),
                                                                        std::move(whitenings_[l]));
    compress(l);
  }
}

void ReducedProblem::fix_noise(const Genes& genes) {
  for (const Index l : loads_) {
    const VectorXd own = samples(l, genes);
    whitenings_[l] = problem().experiments[l].observation->whitening_at(own);
    whitenings_[l].fix_noise(own);
    compress(l);
  }
}

void ReducedProblem::enrich(Index load, fem::DoubleVector& u, const VectorXd& coordinates,
                            const Genes& genes) {
  parts_[load]->model.enrich(u, coordinates, constants(genes));
  compress(load);
}

void ReducedProblem::compress(Index load) {
  parts_[load]->triangle = whitenings_[load].triangle(model(load).observations());
}

ea::Objective ReducedProblem::objective() const {
  return [batch = std::make_shared<ReducedBatch>(*this, full_->device(), full_->job())](
             const ea::Batch& individuals) { batch->evaluate(individuals); };
}

VectorXd ReducedProblem::constants(const Genes& genes) const {
  return fem::term_constants(problem().elasticity(genes));
}

MatrixXd ReducedProblem::rates(const Genes& genes) const {
  MatrixXd columns(fem::terms_per_material * problem().mesh().material_count, genes.size());
  for (Eigen::Index gene = 0; gene < genes.size(); ++gene)
    columns.col(gene) = fem::term_constants(problem().rates(genes, gene));
  return columns;
}

Linearisation ReducedProblem::reactions(Index load, const VectorXd& constants,
                                        const VectorXd& coordinates, const MatrixXd& moves,
                                        const MatrixXd& changes) const {
  const Experiment& own = problem().experiments[load];
  const Index count = own.reactions.size();
  Linearisation result{0, VectorXd(count), MatrixXd(count, moves.cols())};
  for (Index r = 0; r < count; ++r) {
    const auto& [row, value, sigma] = own.reactions[r];
    const MatrixXd& terms = model(load).reaction_terms(row);
    const VectorXd by_coordinate = terms * constants;
    result.residuals(r) =
        (by_coordinate.dot(coordinates) + model(load).reaction_offset(row) - value) / sigma;
    result.jacobian.row(r) =
        (by_coordinate.transpose() * moves + coordinates.transpose() * terms * changes) / sigma;
  }
  result.deviance = result.residuals.squaredNorm();
  return result;
}

Linearisation ReducedProblem::linearise(const Genes& genes, bool with_jacobian,
                                        const Genes& reference) const {
  const VectorXd own = constants(genes);
  const MatrixXd changes = with_jacobian ? rates(genes) : MatrixXd(own.size(), 0);
  Linearisation result{0, {}, MatrixXd(0, changes.cols())};
  const auto append = [&](const VectorXd& residuals, const MatrixXd& jacobian) {
    const Eigen::Index count = result.residuals.size() + residuals.size();
    result.residuals.conservativeResize(count);
    result.residuals.tail(residuals.size()) = residuals;
    result.jacobian.conservativeResize(count, Eigen::NoChange);
    result.jacobian.bottomRows(residuals.size()) = jacobian;
  };
  for (const Index l : loads_) {
    const Part& part = *parts_[l];
    const VectorXd coordinates = part.model.solve(own);
    const MatrixXd moves = with_jacobian ? part.model.derivatives(own, coordinates, changes)
                                         : MatrixXd(coordinates.size(), 0);
    const VectorXd residuals = part.triangle * coordinates;
    const double scale = whitenings_[l].noise_scale(
        reference == genes
            ? residuals.squaredNorm()
            : (part.triangle * part.model.solve(constants(reference))).squaredNorm());
    result.deviance += whitenings_[l].noise.deviance(residuals.squaredNorm());
    append(residuals / scale, dense::times(part.triangle, moves) / scale);

    const Linearisation forces = reactions(l, own, coordinates, moves, changes);
    result.deviance += forces.deviance;
    append(forces.residuals, forces.jacobian);
  }
  return result;
}

double ReducedProblem::deviance(const std::vector<LoadSolution>& solutions) const {
  return deviances(response(solutions)).sum();
}

Linearisations ReducedProblem::linearise_loads(const Genes& genes) const {
  const VectorXd own = constants(genes);
  const MatrixXd changes = rates(genes);
  Linearisations all;
  for (const Index l : loads_) {
    const Whitening& whitening = whitenings_[l];
    const VectorXd coordinates = model(l).solve(own);
    const MatrixXd moves = model(l).derivatives(own, coordinates, changes);
    const VectorXd residuals = whitening.residuals(model(l).observations() * coordinates);
    const double scale = whitening.noise_scale(residuals.squaredNorm());
    const Linearisation forces = reactions(l, own, coordinates, moves, changes);

    const Eigen::Index rows = residuals.size() + forces.residuals.size();
    LoadLinearisation& load =
        all.emplace_back(LoadLinearisation{l, VectorXd(rows), MatrixXd(rows, genes.size()),
                                           MatrixXd::Zero(rows, whitening.motions.cols()), scale});
    load.residuals << residuals / scale, forces.residuals;
    load.jacobian << whitening.whiten(dense::times(model(l).observations(), moves)) / scale,
        forces.jacobian;
    load.nuisance.topRows(residuals.size()) = whitening.motions;
  }
  return all;
}

Index ReducedProblem::first_row(Index load) const {
  Index row = 0;
  for (const Index l : loads_)
    row += l < load ? 1 + problem().experiments[l].loading.reaction_rows() : 0;
  return row;
}

VectorXd ReducedProblem::response(const Genes& genes) const {
  const VectorXd own = constants(genes);
  VectorXd rows(response_rows());
  for (const Index l : loads_) {
    const VectorXd coordinates = model(l).solve(own);
    std::vector<Point> forces(problem().experiments[l].boundaries.size());
    for (Index row = 0; row < 3 * forces.size(); ++row)
      forces[row / 3][row % 3] =
          model(l).reaction_offset(row) + coordinates.dot(model(l).reaction_terms(row) * own);
    rows.segment(first_row(l), 1 + 3 * forces.size()) =
        response(l, model(l).observations() * coordinates, forces);
  }
  return rows;
}

VectorXd ReducedProblem::response(Index load, const VectorXd& samples,
                                  const std::vector<Point>& reactions) const {
  VectorXd rows(1 + 3 * reactions.size());
  rows(0) = whitenings_[load].deviance(samples) +
            problem().experiments[load].reaction_residuals(reactions).squaredNorm();
  for (Index b = 0; b < reactions.size(); ++b) rows.segment<3>(1 + 3 * b) = to_vector(reactions[b]);
  return rows;
}

VectorXd ReducedProblem::response(const std::vector<LoadSolution>& solutions) const {
  VectorXd rows(response_rows());
  for (const Index l : loads_) {
    const VectorXd own = response(l, solutions[l].misfit.samples, solutions[l].reactions);
    rows.segment(first_row(l), own.size()) = own;
  }
  return rows;
}

MatrixXd ReducedProblem::deviances(const Responses& responses) const {
  MatrixXd rows(loads_.size(), responses.cols());
  for (Index k = 0; k < loads_.size(); ++k) rows.row(k) = responses.row(first_row(loads_[k]));
  return rows;
}

Checksum ReducedProblem::state() const {
  Checksum sum = 0;
  for (const Index l : loads_)
    sum = checksum(sum, triangle(l), model(l).terms()[0], whitenings_[l].noise);
  return sum;
}

}  // namespace voxfit
