#include "src/problem/reduced_problem.hpp"

#include "fem/dense/algebra.hpp"
#include "src/problem/reduced_batch.hpp"

namespace voxfit {

using Eigen::MatrixXd;
using Eigen::VectorXd;

namespace {

void append_below(Linearisation& upper, const Linearisation& lower) {
  const Eigen::Index more = lower.residuals.size();
  upper.deviance += lower.deviance;
  upper.residuals.conservativeResize(upper.residuals.size() + more);
  upper.residuals.tail(more) = lower.residuals;
  upper.jacobian.conservativeResize(upper.residuals.size(), Eigen::NoChange);
  upper.jacobian.bottomRows(more) = lower.jacobian;
}

}  // namespace

ReducedProblem::ReducedProblem(FullProblem& full, Scope scope)
    : full_(&full),
      projector_(full.solver().stiffness(), problem().specimen->terms),
      parts_(problem().experiments.size()),
      whitenings_(parts_.size()) {
  for (Index l = 0; l < parts_.size(); ++l) {
    const Experiment& experiment = problem().experiments[l];
    if (!experiment.is_measured() && scope == Scope::measured_loads) continue;
    loads_.push_back(l);
  }
  start_afresh();
}

void ReducedProblem::start_afresh() {
  for (const Index l : loads_) {
    const Observation& observation = *problem().experiments[l].observation;
    whitenings_[l] = observation.whitening_at(VectorXd::Zero(observation.size()));
  }
  restart();
}

void ReducedProblem::restart() {
  for (const Index l : loads_) {
    const Experiment& experiment = problem().experiments[l];
    const auto observe = [this, l](const fem::DoubleVector& field) {
      return full_->read(l, field);
    };
    const auto memo = [this](const std::function<void()>& work, MatrixXd& projections) {
      job().once_if(has_many_genes(), checksum(projections.rows()), work, projections);
    };
    parts_[l] = Part{
        {full_->device(), projector_, experiment.mesh(), experiment.loading, observe, memo}, {}};
    parts_[l]->noise = whitenings_[l].noise_scale(whitenings_[l].target.squaredNorm());
  }
}

void ReducedProblem::add_mode(Index load, const VectorXd& shape, double deviation) {
  parts_[load]->model.add_mode(shape);
  parts_[load]->priors.push_back(1 / deviation);
  outdate_triangle(load);
}

double ReducedProblem::prior_chi2(Index load, const VectorXd& coordinates) const {
  double sum = 0;
  for (Index m = 0; m < priors(load).size(); ++m)
    sum += std::pow(priors(load)[m] * coordinates(1 + m), 2);
  return sum;
}

VectorXd ReducedProblem::coordinates(Index load, const VectorXd& constants) const {
  VectorXd unmoved = model(load).solve(constants);
  if (model(load).modes() == 0) return unmoved;
  const Tangents at = tangents(load, constants, std::move(unmoved), MatrixXd(constants.size(), 0));
  const Linearisation misfit = residuals(load, at, noise_for_modes(load));
  return at.coordinates - at.moves * dense::least_squares(misfit.jacobian, misfit.residuals);
}

VectorXd ReducedProblem::samples(Index load, const Genes& genes) const {
  return model(load).observations() * coordinates(load, constants(genes));
}

/// The best amounts depend on an unknown sigma, and its estimate on them.
void ReducedProblem::settle_noise(Index load, const Genes& genes) {
  Part& part = *parts_[load];
  for (int step = 0; step < 20; ++step) {
    const double squares = (triangle(load) * coordinates(load, constants(genes))).squaredNorm();
    const double before = std::exchange(part.noise, whitenings_[load].noise_scale(squares));
    if (std::abs(part.noise / before - 1) < 1e-3) break;
  }
}

void ReducedProblem::reweigh(const Genes& genes) {
  for (const Index l : loads_) {
    const VectorXd own = samples(l, genes);
    whitenings_[l] =
        problem().experiments[l].observation->whitening_at(own, std::move(whitenings_[l]));
    outdate_triangle(l);
    settle_noise(l, genes);
  }
}

void ReducedProblem::fix_noise(const Genes& genes) {
  for (const Index l : loads_) {
    const VectorXd own = samples(l, genes);
    whitenings_[l] = problem().experiments[l].observation->whitening_at(own);
    whitenings_[l].fix_noise(own);
    outdate_triangle(l);
    parts_[l]->noise = 1;
  }
}

void ReducedProblem::enrich(Index load, fem::DoubleVector& u, const VectorXd& coordinates,
                            const Genes& genes) {
  parts_[load]->model.enrich(u, coordinates, constants(genes));
  outdate_triangle(load);
}

const MatrixXd& ReducedProblem::triangle(Index load) const {
  MatrixXd& own = parts_.at(load)->triangle;
  if (own.size() > 0) return own;
  const Index size = model(load).coordinate_count();
  MatrixXd fresh(size, size);
  job().once_if(
      has_many_genes(), checksum(load, size, whitenings_[load].target),
      [&] { fresh = whitenings_[load].triangle(model(load).observations()); }, fresh);
  return own = std::move(fresh);
}

ea::Objective ReducedProblem::objective() const {
  return [batch = std::make_shared<ReducedBatch>(*this, full_->device(), full_->job())](
             const ea::Batch& individuals) { batch->evaluate(individuals); };
}

VectorXd ReducedProblem::constants(const Genes& genes) const {
  return problem().specimen->constants(problem().parameters.materials(genes));
}

MatrixXd ReducedProblem::rates(const Genes& genes) const {
  MatrixXd columns(problem().specimen->terms.size(), genes.size());
  for (Eigen::Index gene = 0; gene < genes.size(); ++gene)
    columns.col(gene) = problem().parameters.rates(genes, gene, *problem().specimen);
  return columns;
}

std::optional<VectorXd> ReducedProblem::scaling(const Genes& genes) const {
  const MatrixXd columns = rates(genes);
  const VectorXd whole = constants(genes);
  VectorXd move = dense::least_squares(columns, whole);
  if (!((columns * move - whole).norm() <= 1e-9 * whole.norm())) return std::nullopt;
  return move;
}

ReducedProblem::Tangents ReducedProblem::tangents(Index load, const VectorXd& constants,
                                                  VectorXd coordinates,
                                                  const MatrixXd& rates) const {
  const Index modes = model(load).modes();
  const Index count = rates.cols() + modes;
  Tangents at{constants, std::move(coordinates), MatrixXd::Zero(constants.size(), count),
              MatrixXd(model(load).coordinate_count(), count)};
  at.changes.leftCols(rates.cols()) = rates;
  if (rates.cols() > 0)
    at.moves.leftCols(rates.cols()) = model(load).derivatives(constants, at.coordinates, rates);
  if (modes > 0) at.moves.rightCols(modes) = model(load).mode_responses(constants);
  return at;
}

Linearisation ReducedProblem::reactions_and_priors(Index load, const Tangents& at) const {
  const std::vector<MeasuredReaction>& reactions = problem().experiments[load].reactions;
  const Index count = reactions.size() + priors(load).size();
  Linearisation result{0, VectorXd(count), MatrixXd(count, at.moves.cols())};
  for (Index r = 0; r < reactions.size(); ++r) {
    const auto& [row, value, sigma] = reactions[r];
    const MatrixXd& terms = model(load).reaction_terms(row);
    const VectorXd by_coordinate = terms * at.constants;
    result.residuals(r) =
        (by_coordinate.dot(at.coordinates) + model(load).reaction_offset(row) - value) / sigma;
    result.jacobian.row(r) =
        (by_coordinate.transpose() * at.moves + at.coordinates.transpose() * terms * at.changes) /
        sigma;
  }
  for (Index m = 0; m < priors(load).size(); ++m) {
    result.residuals(reactions.size() + m) = priors(load)[m] * at.coordinates(1 + m);
    result.jacobian.row(reactions.size() + m) = priors(load)[m] * at.moves.row(1 + m);
  }
  result.deviance = result.residuals.squaredNorm();
  return result;
}

Linearisation ReducedProblem::residuals(Index load, const Tangents& at, double noise) const {
  const VectorXd apart = triangle(load) * at.coordinates;
  Linearisation result{0, apart / noise, dense::times(triangle(load), at.moves) / noise};
  append_below(result, reactions_and_priors(load, at));
  return result;
}

Linearisation ReducedProblem::linearise(const Genes& genes, bool with_jacobian,
                                        const Genes& reference) const {
  if (!problem().parameters.admits(genes)) return {std::nan(""), {}, {}};
  const VectorXd own = constants(genes);
  const MatrixXd changes = with_jacobian ? rates(genes) : MatrixXd(own.size(), 0);
  Linearisation result{0, {}, MatrixXd(0, changes.cols())};
  for (const Index l : loads_) {
    const Tangents at = tangents(l, own, coordinates(l, own), changes);
    const VectorXd apart = triangle(l) * at.coordinates;
    const double noise = whitenings_[l].noise_scale(
        reference == genes ? apart.squaredNorm()
                           : (triangle(l) * coordinates(l, constants(reference))).squaredNorm());
    Linearisation load = residuals(l, at, noise);

    // The modes follow the genes, and so take from the derivatives all that they can mimic.
    const MatrixXd by_mode = load.jacobian.rightCols(model(l).modes());
    load.jacobian.conservativeResize(Eigen::NoChange, changes.cols());
    if (with_jacobian && by_mode.cols() > 0)
      dense::project_out(dense::orthonormal_basis(by_mode, 0), load.jacobian);
    result.deviance += whitenings_[l].noise.deviance(apart.squaredNorm());
    append_below(result, load);
  }
  return result;
}

double ReducedProblem::deviance(const std::vector<LoadSolution>& solutions) const {
  return deviances(response(solutions)).sum();
}

/// `values` is not yet divided by the noise, and has columns for the genes and then the modes.
LoadLinearisation ReducedProblem::with_reactions(Index load, const Tangents& at,
                                                 Linearisation values, const MatrixXd& motions,
                                                 double noise) const {
  values.residuals /= noise;
  values.jacobian /= noise;
  append_below(values, reactions_and_priors(load, at));
  const Index modes = model(load).modes();
  MatrixXd nuisance = MatrixXd::Zero(values.residuals.size(), motions.cols() + modes);
  nuisance.topLeftCorner(motions.rows(), motions.cols()) = motions;
  nuisance.rightCols(modes) = values.jacobian.rightCols(modes);
  return {load, std::move(values.residuals), values.jacobian.leftCols(gene_count()),
          std::move(nuisance), noise};
}

Linearisations ReducedProblem::linearise_loads(const Genes& genes) const {
  const VectorXd own = constants(genes);
  const MatrixXd changes = rates(genes);
  Linearisations all;
  for (const Index l : loads_) {
    const Whitening& whitening = whitenings_[l];
    const Tangents at = tangents(l, own, coordinates(l, own), changes);
    const VectorXd apart = whitening.residuals(model(l).observations() * at.coordinates);
    all.push_back(with_reactions(
        l, at, {0, apart, whitening.whiten(dense::times(model(l).observations(), at.moves))},
        whitening.motions, whitening.noise_scale(apart.squaredNorm())));
  }
  return all;
}

ReducedProblem::KeptValues ReducedProblem::keep(Index load, const VectorXd& kept) const {
  const Whitening& whitening = whitenings_[load];
  const Index motions = whitening.motions.cols();
  const Index size = model(load).coordinate_count();
  MatrixXd few(motions + size, motions + size);
  const auto compress = [&] {
    std::vector<Eigen::Index> rows;
    for (Eigen::Index i = 0; i < kept.size(); ++i) {
      if (kept(i) != 0) rows.push_back(i);
    }
    MatrixXd residuals = whitening.whiten(model(load).observations());
    residuals.col(0) -= whitening.target;
    MatrixXd both(rows.size(), motions + size);
    both.leftCols(motions) = whitening.motions(rows, Eigen::all);
    both.rightCols(size) = residuals(rows, Eigen::all);
    few = dense::triangle_of(std::move(both));
  };
  job().once_if(has_many_genes(), checksum(load, size, kept), compress, few);
  return {few.leftCols(motions), few.rightCols(size)};
}

LoadLinearisation ReducedProblem::linearise_kept(Index load, const Genes& genes,
                                                 const KeptValues& kept) const {
  const VectorXd own = constants(genes);
  const Tangents at = tangents(load, own, coordinates(load, own), rates(genes));
  return with_reactions(
      load, at, {0, kept.residuals * at.coordinates, dense::times(kept.residuals, at.moves)},
      kept.motions, whitenings_[load].noise_scale((triangle(load) * at.coordinates).squaredNorm()));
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
    const VectorXd solution = coordinates(l, own);
    std::vector<Point> forces(problem().experiments[l].loading.reaction_rows() / 3);
    for (Index row = 0; row < 3 * forces.size(); ++row)
      forces[row / 3][row % 3] =
          model(l).reaction_offset(row) + solution.dot(model(l).reaction_terms(row) * own);
    rows.segment(first_row(l), 1 + 3 * forces.size()) =
        response(l, model(l).observations() * solution, forces);
    rows(first_row(l)) += prior_chi2(l, solution);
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
    rows(first_row(l)) += solutions[l].prior_chi2;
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
  for (const Index l : loads_) {
    sum = checksum(sum, triangle(l), model(l).terms()[0], whitenings_[l].noise);
    if (model(l).modes() > 0) sum = checksum(sum, noise_for_modes(l));
  }
  return sum;
}

}  // namespace voxfit
