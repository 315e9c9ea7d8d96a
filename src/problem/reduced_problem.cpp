#include "src/problem/reduced_problem.hpp"

#include "src/base/statistics.hpp"

namespace voxfit {

using Eigen::MatrixXd;
using Eigen::VectorXd;

Surrogate::Surrogate(const Model& model, kernels::Device& device, Scope scope)
    : model_(&model),
      device_(&device),
      projector_(device, model.mesh),
      parts_(model.loads.size()),
      weighings_(model.loads.size()) {
  for (Index l = 0; l < model.loads.size(); ++l) {
    const Comparison& comparison = model.loads[l].comparison;
    if (comparison.empty() && scope == Scope::measured_loads) continue;
    loads_.push_back(l);
    weighings_[l] = comparison.weigh(VectorXd::Zero(comparison.value_count()));
  }
  restart();
}

void Surrogate::restart() {
  for (const Index l : loads_) {
    const Load& load = model_->loads[l];
    const auto observe = [this, &load](const fem::Field& field) {
      return load.comparison.sample(model_->mesh, field);
    };
    parts_[l] = Part{{*device_, projector_, model_->mesh, load.loading, observe}, {}};
    compress(l);
  }
}

void Surrogate::reweigh(const Genes& genes) {
  for (const Index l : loads_) {
    const VectorXd samples = reduced(l).observations() * reduced(l).solve(constants(genes));
    weighings_[l] = model_->loads[l].comparison.weigh(samples, std::move(weighings_[l]));
    compress(l);
  }
}

void Surrogate::fix_noise(const Genes& genes) {
  for (const Index l : loads_) {
    const VectorXd samples = reduced(l).observations() * reduced(l).solve(constants(genes));
    Weighing& weighing = weighings_[l] = model_->loads[l].comparison.weigh(samples);
    const double scale = weighing.noise_scale(weighing.residuals(samples).squaredNorm());
    weighing.weights /= scale;
    weighing.target /= scale;
    weighing.scale *= scale;
    weighing.noise = {0, 0};
    compress(l);
  }
}

void Surrogate::enrich(Index load, fem::DoubleVector& u, const VectorXd& coordinates,
                       const Genes& genes) {
  parts_[load]->reduced.enrich(u, coordinates, constants(genes));
  compress(load);
}

void Surrogate::compress(Index load) {
  Part& part = *parts_[load];
  MatrixXd residuals = weighings_[load].whiten(part.reduced.observations());
  residuals.col(0) -= weighings_[load].target;
  part.comparison = triangle_of(std::move(residuals));
}

VectorXd Surrogate::constants(const Genes& genes) const {
  return fem::term_constants(lame_of(model_->parameters.materials(genes), model_->phases));
}

MatrixXd Surrogate::rates(const Genes& genes) const {
  MatrixXd columns(2 * model_->mesh.material_count, genes.size());
  for (Eigen::Index gene = 0; gene < genes.size(); ++gene) {
    columns.col(gene) = fem::term_constants(model_->parameters.rates(genes, gene, model_->phases));
  }
  return columns;
}

Linearisation Surrogate::reactions(Index load, const VectorXd& constants,
                                   const VectorXd& coordinates, const MatrixXd& moves,
                                   const MatrixXd& changes) const {
  const Load& own = model_->loads[load];
  const Index count = own.comparison.reactions().size();
  Linearisation result{0, VectorXd(count), MatrixXd(count, moves.cols())};
  for (Index r = 0; r < count; ++r) {
    const auto& [row, value, sigma] = own.comparison.reactions()[r];
    const MatrixXd& terms = reduced(load).reaction_terms(row);
    const VectorXd by_coordinate = terms * constants;
    result.residuals(r) =
        (by_coordinate.dot(coordinates) + reduced(load).reaction_offset(row) - value) / sigma;
    result.jacobian.row(r) =
        (by_coordinate.transpose() * moves + coordinates.transpose() * terms * changes) / sigma;
  }
  result.deviance = result.residuals.squaredNorm();
  return result;
}

Linearisation Surrogate::evaluate(const Genes& genes, bool with_jacobian,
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
    const VectorXd coordinates = part.reduced.solve(own);
    const MatrixXd moves = with_jacobian ? part.reduced.derivatives(own, coordinates, changes)
                                         : MatrixXd(coordinates.size(), 0);
    const VectorXd residuals = part.comparison * coordinates;
    const double scale = weighings_[l].noise_scale(
        reference == genes
            ? residuals.squaredNorm()
            : (part.comparison * part.reduced.solve(constants(reference))).squaredNorm());
    result.deviance += weighings_[l].noise.deviance(residuals.squaredNorm());
    append(residuals / scale, part.comparison * moves / scale);

    const Linearisation forces = reactions(l, own, coordinates, moves, changes);
    result.deviance += forces.deviance;
    append(forces.residuals, forces.jacobian);
  }
  return result;
}

double Surrogate::deviance(const std::vector<LoadSolution>& solutions) const {
  return deviances(response(solutions)).sum();
}

std::vector<Evidence> Surrogate::evidence(const Genes& genes) const {
  const VectorXd own = constants(genes);
  const MatrixXd changes = rates(genes);
  std::vector<Evidence> all;
  for (const Index l : loads_) {
    const Weighing& weighing = weighings_[l];
    const VectorXd coordinates = reduced(l).solve(own);
    const MatrixXd moves = reduced(l).derivatives(own, coordinates, changes);
    const VectorXd residuals = weighing.residuals(reduced(l).observations() * coordinates);
    const double scale = weighing.noise_scale(residuals.squaredNorm());
    const Linearisation forces = reactions(l, own, coordinates, moves, changes);

    const Eigen::Index rows = residuals.size() + forces.residuals.size();
    Evidence& load =
        all.emplace_back(Evidence{l, VectorXd(rows), MatrixXd(rows, genes.size()),
                                  MatrixXd::Zero(rows, weighing.motions.cols()), scale});
    load.residuals << residuals / scale, forces.residuals;
    load.jacobian << weighing.whiten(reduced(l).observations() * moves) / scale, forces.jacobian;
    load.nuisance.topRows(residuals.size()) = weighing.motions;
  }
  return all;
}

Index Surrogate::first_row(Index load) const {
  Index row = 0;
  for (const Index l : loads_) row += l < load ? 1 + model_->loads[l].loading.reaction_rows() : 0;
  return row;
}

VectorXd Surrogate::response(const Genes& genes) const {
  const VectorXd own = constants(genes);
  VectorXd rows(first_row(model_->loads.size()));
  for (const Index l : loads_) {
    const VectorXd coordinates = reduced(l).solve(own);
    std::vector<Point> forces(model_->loads[l].boundaries.size());
    for (Index row = 0; row < 3 * forces.size(); ++row)
      forces[row / 3][row % 3] =
          reduced(l).reaction_offset(row) + coordinates.dot(reduced(l).reaction_terms(row) * own);
    rows.segment(first_row(l), 1 + 3 * forces.size()) =
        response(l, reduced(l).observations() * coordinates, forces);
  }
  return rows;
}

VectorXd Surrogate::response(Index load, const VectorXd& samples,
                             const std::vector<Point>& reactions) const {
  VectorXd rows(1 + 3 * reactions.size());
  rows(0) = weighings_[load].noise.deviance(weighings_[load].residuals(samples).squaredNorm()) +
            model_->loads[load].comparison.reaction_residuals(reactions).squaredNorm();
  for (Index b = 0; b < reactions.size(); ++b) rows.segment<3>(1 + 3 * b) = to_vector(reactions[b]);
  return rows;
}

VectorXd Surrogate::response(const std::vector<LoadSolution>& solutions) const {
  VectorXd rows(first_row(model_->loads.size()));
  for (const Index l : loads_) {
    const VectorXd own = response(l, solutions[l].misfit.samples, solutions[l].reactions);
    rows.segment(first_row(l), own.size()) = own;
  }
  return rows;
}

MatrixXd Surrogate::deviances(const Responses& responses) const {
  MatrixXd rows(loads_.size(), responses.cols());
  for (Index k = 0; k < loads_.size(); ++k) rows.row(k) = responses.row(first_row(loads_[k]));
  return rows;
}

Checksum Surrogate::state() const {
  Checksum sum = 0;
  for (const Index l : loads_)
    sum = checksum(sum, comparison(l), reduced(l).terms()[0], weighings_[l].noise);
  return sum;
}

}  // namespace voxfit
