#include "fem/reduced/reduced_model.hpp"

#include "fem/dense/algebra.hpp"
#include "kernels/launch/launch.hpp"

namespace voxfit::fem {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using kernels::flat;
using kernels::flat_size;

namespace {

void insert_column(MatrixXd& matrix, Index place, const VectorXd& column) {
  const Index after = matrix.cols() - place;
  matrix.conservativeResize(column.size(), matrix.cols() + 1);
  matrix.rightCols(after) = MatrixXd(matrix.middleCols(place, after));
  matrix.col(place) = column;
}

}  // namespace

ReducedModel::ReducedModel(Device& device, const Projector& projector, const Mesh& mesh,
                           const Loading& loading, Observer observer, Memo memo)
    : device_(&device),
      projector_(&projector),
      mesh_(&mesh),
      loading_(&loading),
      observer_(std::move(observer)),
      memo_(std::move(memo)),
      lifts_(VectorXd::Map(loading.whole_held().values.data(),
                           std::ssize(loading.whole_held().values))),
      terms_(projector.terms().size()),
      reactions_(loading.reaction_rows()) {
  insert(0, vector_of(device, mesh, loading.held()), MatrixXd(0, terms_.size()));
}

void ReducedModel::add_mode(const VectorXd& shape) {
  // It is projected in single precision, and must be the same there.
  insert_column(lifts_, lifts_.cols(), shape.cast<float>().cast<double>());
  insert(
      modes(), vector_of(*device_, *mesh_, loading_->share_of(lifts_.col(modes()))),
      size() == 0 ? MatrixXd(0, terms_.size()) : projector_->project(lift(modes()), basis_table_));
}

SingleVector ReducedModel::lift(Index coordinate) const {
  const DoubleVector exact =
      vector_of(*device_, *mesh_, loading_->share_of(lifts_.col(coordinate)));
  SingleVector rounded(*device_, exact.size());
  for_each(*device_, flat_size(exact),
           kernels::Convert<double, float>{flat(exact), 1, flat(rounded)});
  return rounded;
}

void ReducedModel::insert(Index place, const DoubleVector& field, const MatrixXd& projections) {
  const auto [boundary, samples] = observer_(field);
  const MatrixXd reactions =
      loading_->reaction_terms(*mesh_, projector_->terms(), boundary, lifts_);
  summed_constants_ = {};
  for (Index t = 0; t < terms_.size(); ++t) {
    VectorXd column(lifts_.cols() + projections.rows());
    column.head(lifts_.cols()) = reactions.col(t).tail(lifts_.cols());
    column.tail(projections.rows()) = projections.col(t);
    // Each term is symmetric, so its new row goes in as a column too.
    insert_column(terms_[t], place, VectorXd::Zero(column.size() - 1));
    terms_[t].transposeInPlace();
    insert_column(terms_[t], place, column);
    terms_[t].row(place) = column;
  }

  const Index after = forces_.size() - place;
  forces_.conservativeResize(forces_.size() + 1);
  forces_.tail(after) = VectorXd(forces_.segment(place, after));
  forces_(place) = mesh_->comm().sum(loading_->work(boundary));
  insert_column(observations_, place, samples);
  unbalanced_.insert(unbalanced_.end() - after, reactions.topRows(reactions_.size()));
  balance_reactions();
}

void ReducedModel::balance_reactions() {
  balance_ = loading_->balance(lifts_);
  balance_.offsets += balance_.matrix * loading_->reaction_offsets();
  for (Index row = 0; row < reactions_.size(); ++row) {
    reactions_[row].resize(coordinate_count(), terms_.size());
    for (Index j = 0; j < coordinate_count(); ++j)
      reactions_[row].row(j) = balance_.matrix.row(row) * unbalanced_[j];
  }
}

const MatrixXd& ReducedModel::stiffness(const VectorXd& constants) const {
  if (summed_constants_.size() > 0 && summed_constants_ == constants) return sum_;
  summed_constants_ = constants;
  sum_.setZero(coordinate_count(), coordinate_count());
  for (Index t = 0; t < terms_.size(); ++t) {
    if (constants(t) != 0) sum_ += constants(t) * terms_[t];
  }
  return sum_;
}

VectorXd ReducedModel::solve(const VectorXd& constants) const {
  const Index n = size();
  const MatrixXd& matrix = stiffness(constants);
  VectorXd coordinates = VectorXd::Unit(coordinate_count(), 0);
  coordinates.tail(n) =
      dense::solve(matrix.bottomRightCorner(n, n), (forces_ - matrix.col(0)).tail(n));
  return coordinates;
}

MatrixXd ReducedModel::mode_responses(const VectorXd& constants) const {
  const Index n = size();
  const MatrixXd& matrix = stiffness(constants);
  MatrixXd responses = MatrixXd::Zero(coordinate_count(), modes());
  responses.middleRows(1, modes()).setIdentity();
  responses.bottomRows(n) = dense::solve_columns(matrix.bottomRightCorner(n, n),
                                                 -matrix.block(1 + modes(), 1, n, modes()));
  return responses;
}

MatrixXd ReducedModel::derivatives(const VectorXd& constants, const VectorXd& coordinates,
                                   const MatrixXd& rates) const {
  const Index n = size();
  MatrixXd by_term(n, terms_.size());
  for (Index t = 0; t < terms_.size(); ++t) by_term.col(t) = terms_[t].bottomRows(n) * coordinates;
  MatrixXd result = MatrixXd::Zero(coordinate_count(), rates.cols());
  result.bottomRows(n) = dense::solve_columns(stiffness(constants).bottomRightCorner(n, n),
                                              -dense::times(by_term, rates));
  return result;
}

void ReducedModel::combine(const VectorXd& coordinates, bool add, DoubleVector& u) const {
  const Buffer<double> weights(*device_,
                               std::vector(coordinates.begin() + lifts_.cols(), coordinates.end()));
  for_each(
      *device_, flat_size(u),
      kernels::CombineBasis{basis_table_.data(), weights.data(), weights.size(), add, flat(u)});
}

void ReducedModel::expand(const VectorXd& coordinates, DoubleVector& u) const {
  combine(coordinates, false, u);
}

void ReducedModel::enrich(DoubleVector& u, const VectorXd& coordinates, const VectorXd& constants) {
  Device& device = *device_;
  combine(-coordinates, true, u);
  const Buffer<Id> held(device, loading_->held().entries);
  for_each(device, held.size(), kernels::SetEntries<double>{held.data(), nullptr, flat(u)});
  Buffer<double> sum(device, 1);
  const double squares =
      mesh_->comm().sum(total(device, flat_size(u), kernels::Dot<double>{flat(u), flat(u)}, sum));
  if (!(squares > 0) || !std::isfinite(squares)) return;
  SingleVector v(device, u.size());
  for_each(device, flat_size(u),
           kernels::Convert<double, float>{flat(u), 1 / std::sqrt(squares), flat(v)});
  for_each(device, flat_size(u), kernels::Convert<float, double>{flat(v), 1, flat(u)});

  const Index n = size();
  std::vector<const kernels::Node<float>*> table;
  table.reserve(basis_.size());
  for (const SingleVector& vector : basis_) table.push_back(vector.data());
  table.push_back(v.data());
  Buffer<const kernels::Node<float>*> new_table(device, table);
  MatrixXd projections(n + 1, terms_.size());
  memo_([&] { projections = projector_->project(v, new_table, &u); }, projections);

  // A vector that the basis already spans would make the small system singular, so at least this
  // share of its energy must be new.
  constexpr double least_new_share = 1e-9;
  const VectorXd column = projections * constants;
  const VectorXd spanned =
      dense::solve(stiffness(constants).bottomRightCorner(n, n), column.head(n));
  if (!(column(n) - column.head(n).dot(spanned) > least_new_share * column(n))) return;

  insert(coordinate_count(), u, projections);
  basis_.push_back(std::move(v));
  basis_table_ = std::move(new_table);
}

}  // namespace voxfit::fem
