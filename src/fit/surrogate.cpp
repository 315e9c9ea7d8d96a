#include "src/fit/surrogate.hpp"

#include "kernels/launch.hpp"
#include "src/statistics.hpp"

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using kernels::ReducedMisfit;

/// Bounds the scratch memory of a large population, in doubles.
constexpr Index most_scratch = Index{1} << 25;

void append_rows(const MatrixXd& matrix, std::vector<double>& values) {
  for (const double value : matrix.reshaped<Eigen::RowMajor>()) values.push_back(value);
}

}  // namespace

Surrogate::Surrogate(const Model& model, kernels::Device& device)
    : model_(&model),
      device_(&device),
      projector_(device, model.mesh),
      parts_(model.loads.size()),
      weighings_(model.loads.size()),
      maps_(device, model.parameters.maps()),
      phases_(device, model.phases) {
  for (Index l = 0; l < model.loads.size(); ++l) {
    const Comparison& comparison = model.loads[l].comparison;
    if (comparison.empty()) continue;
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
    parts_[l] =
        Part{{*device_, projector_, model_->mesh, load.loading, observe}, {}, {}, {}, {}, {}};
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

void Surrogate::enrich(Index load, fem::ExactVector& u, const VectorXd& coordinates,
                       const Genes& genes) {
  parts_[load]->reduced.enrich(u, coordinates, constants(genes));
  compress(load);
}

void Surrogate::compress(Index load) {
  Part& part = *parts_[load];
  MatrixXd residuals = weighings_[load].whiten(part.reduced.observations());
  residuals.col(0) -= weighings_[load].target;
  part.comparison = triangle_of(std::move(residuals));
  upload(load);
}

/// In the layouts that ReducedMisfit names.
void Surrogate::upload(Index load) {
  Part& part = *parts_[load];
  const fem::ReducedModel& reduced = part.reduced;
  const Load& own = model_->loads[load];
  std::vector<double> stiffness;
  for (Index row = 1; row <= reduced.size(); ++row) {
    for (Index column = 0; column <= row; ++column) {
      for (const MatrixXd& term : reduced.terms()) stiffness.push_back(term(row, column));
    }
  }
  std::vector<double> rows;
  append_rows(part.comparison, rows);
  std::vector<double> reactions;
  for (const auto& [row, value, sigma] : own.comparison.reactions()) {
    reactions.push_back((own.loading.reaction_offsets()(row) - value) / sigma);
    append_rows(reduced.reaction_terms(row) / sigma, reactions);
  }
  part.stiffness = {*device_, stiffness};
  part.forces = {*device_, std::vector(reduced.forces().begin(), reduced.forces().end())};
  part.rows = {*device_, rows};
  part.reactions = {*device_, reactions};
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
        (by_coordinate.dot(coordinates) + own.loading.reaction_offsets()(row) - value) / sigma;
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
  double sum = 0;
  for (const Index l : loads_) {
    sum += weighings_[l].noise.deviance(
               weighings_[l].residuals(solutions[l].misfit.samples).squaredNorm()) +
           model_->loads[l].comparison.reaction_residuals(solutions[l].reactions).squaredNorm();
  }
  return sum;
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

ea::Objective Surrogate::objective() {
  return [this](const ea::Batch& batch) {
    Index fields = 0;
    for (const Index l : loads_)
      fields = std::max(fields, ReducedMisfit::scratch_fields(reduced(l).size()));
    const Index terms = 2 * phases_.size();
    const Index slice = kernels::padded(std::min(batch.count, most_scratch / (fields + terms) + 1));
    if (scratch_.size() < slice * fields) scratch_ = {*device_, slice * fields};
    if (squares_.size() < 2 * slice) {
      squares_ = {*device_, 2 * slice};
      constants_ = {*device_, terms * slice};
    }
    for (Index first = 0; first < batch.count; first += slice) {
      evaluate_batch({std::min(slice, batch.count - first), batch.gene_count, batch.stride,
                      batch.genes + first, batch.fitness + first});
    }
  };
}

void Surrogate::evaluate_batch(const ea::Batch& batch) {
  kernels::Device& device = *device_;
  const Index lanes = kernels::padded(batch.count);
  for_each(device, lanes,
           kernels::DecodeMaterials{maps_.data(), phases_.data(), phases_.size(), batch.genes,
                                    batch.stride, batch.count, constants_.data()});
  for (const Index l : loads_) {
    const Part& part = *parts_[l];
    const Comparison& comparison = model_->loads[l].comparison;
    for_each(
        device, lanes,
        ReducedMisfit{part.reduced.size(), 2 * phases_.size(), comparison.reactions().size(),
                      part.stiffness.data(), part.forces.data(), part.rows.data(),
                      part.reactions.data(), constants_.data(), scratch_.data(), squares_.data()});
    for_each(
        device, batch.count,
        kernels::AddMisfit{weighings_[l].noise, squares_.data(), l == loads_[0], batch.fitness});
  }
}

}  // namespace voxfit
