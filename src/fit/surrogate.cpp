#include "src/fit/surrogate.hpp"

#include <Eigen/QR>

#include "kernels/launch.hpp"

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
      maps_(device, model.parameters.maps()) {
  for (Index l = 0; l < model.loads.size(); ++l) {
    const Load& load = model.loads[l];
    if (load.comparison.empty()) continue;
    const auto observe = [&model, &load](const fem::Field& field) {
      return load.comparison.whiten(load.comparison.measurement().sample(model.mesh, field));
    };
    loads_.push_back(l);
    parts_[l] = Part{{device, projector_, model.mesh, load.loading, observe}, {}, {}, {}, {}, {}};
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
  const Comparison& comparison = model_->loads[load].comparison;
  const MatrixXd& observed = part.reduced.observations();
  const Eigen::Index size = observed.cols();
  MatrixXd residuals = MatrixXd::Zero(std::max(observed.rows(), size), size);
  residuals.topRows(observed.rows()) = observed;
  residuals.col(0).head(observed.rows()) -= comparison.whiten(comparison.measurement().values);
  const Eigen::HouseholderQR<Eigen::Ref<MatrixXd>> qr(residuals);
  part.comparison = qr.matrixQR().topRows(size).triangularView<Eigen::Upper>();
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
  return fem::term_constants(lame_of(model_->parameters.materials(genes)));
}

MatrixXd Surrogate::rates(const Genes& genes) const {
  MatrixXd columns(2 * model_->mesh.material_count, genes.size());
  for (Eigen::Index gene = 0; gene < genes.size(); ++gene) {
    columns.col(gene) = fem::term_constants(model_->parameters.rates(genes, gene));
  }
  return columns;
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
    const Load& load = model_->loads[l];
    const VectorXd coordinates = part.reduced.solve(own);
    const MatrixXd moves = with_jacobian ? part.reduced.derivatives(own, coordinates, changes)
                                         : MatrixXd(coordinates.size(), 0);
    const VectorXd residuals = part.comparison * coordinates;
    const double scale = load.comparison.noise_scale(
        reference == genes
            ? residuals.squaredNorm()
            : (part.comparison * part.reduced.solve(constants(reference))).squaredNorm());
    result.deviance += load.comparison.noise().deviance(residuals.squaredNorm());
    append(residuals / scale, part.comparison * moves / scale);

    for (const auto& [row, value, sigma] : load.comparison.reactions()) {
      const MatrixXd& terms = part.reduced.reaction_terms(row);
      const VectorXd by_coordinate = terms * own;
      const double residual =
          (by_coordinate.dot(coordinates) + load.loading.reaction_offsets()(row) - value) / sigma;
      result.deviance += residual * residual;
      append(
          VectorXd::Constant(1, residual),
          (by_coordinate.transpose() * moves + coordinates.transpose() * terms * changes) / sigma);
    }
  }
  return result;
}

ea::Objective Surrogate::objective() {
  return [this](const ea::Batch& batch) {
    Index fields = 0;
    for (const Index l : loads_)
      fields = std::max(fields, ReducedMisfit::scratch_fields(reduced(l).size()));
    const Index terms = 2 * maps_.size();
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
           kernels::DecodeMaterials{maps_.data(), maps_.size(), batch.genes, batch.stride,
                                    batch.count, constants_.data()});
  for (const Index l : loads_) {
    const Part& part = *parts_[l];
    const Comparison& comparison = model_->loads[l].comparison;
    for_each(
        device, lanes,
        ReducedMisfit{part.reduced.size(), 2 * maps_.size(), comparison.reactions().size(),
                      part.stiffness.data(), part.forces.data(), part.rows.data(),
                      part.reactions.data(), constants_.data(), scratch_.data(), squares_.data()});
    for_each(
        device, batch.count,
        kernels::AddMisfit{comparison.noise(), squares_.data(), l == loads_[0], batch.fitness});
  }
}

}  // namespace voxfit
