#include "fem/reduced/reduced_model.hpp"

#include "fem/dense/algebra.hpp"
#include "kernels/launch/launch.hpp"

namespace voxfit::fem {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using kernels::flat;
using kernels::flat_size;

Projector::Projector(Device& device, const Mesh& mesh)
    : device_(&device), comm_(mesh.comm()), shape_(kernels::VoxelShape<double>::of(mesh.spacing)) {
  const Groups groups = group_by(mesh.element_count(), mesh.material_count,
                                 [&](Index element) { return mesh.materials[element]; });
  std::vector<Id> elements;
  for (Index material = 0; material < groups.size(); ++material) {
    first_.push_back(elements.size());
    count_.push_back(groups[material].size());
    elements.insert(elements.end(), groups[material].begin(), groups[material].end());
    elements.resize(kernels::padded(elements.size()), no_id);
  }
  corners_ = {device, blocked_edges(mesh, elements)};
}

MatrixXd Projector::project(const SingleVector& v,
                            const Buffer<const kernels::Node<float>*>& basis) const {
  const Index size = basis.size();
  using Kernel = kernels::ProjectStiffness;
  static_assert(Kernel::sums == terms_per_material * Kernel::group);
  const Index groups = (size + Kernel::group - 1) / Kernel::group;
  const Index width = groups * Kernel::sums;
  Buffer<double> sums(*device_, width * first_.size());
  for (Index m = 0; m < first_.size(); ++m) {
    reduce(*device_, kernels::padded(count_[m]),
           Kernel{corners_.data(), shape_, first_[m], count_[m], v.data(), basis.data(), size},
           sums.data() + width * m, groups);
  }
  std::vector<double> values = sums.download();
  comm_.sum(values);
  MatrixXd projections(size, terms_per_material * first_.size());
  for (Index m = 0; m < first_.size(); ++m) {
    projections.middleCols<terms_per_material>(terms_per_material * m) =
        MatrixXd::Map(&values[width * m], terms_per_material, size).transpose();
  }
  return projections;
}

ReducedModel::ReducedModel(Device& device, const Projector& projector, const Mesh& mesh,
                           const Loading& loading, Observer observer)
    : device_(&device),
      projector_(&projector),
      mesh_(&mesh),
      loading_(&loading),
      observer_(std::move(observer)),
      terms_(terms_per_material * mesh.material_count),
      reactions_(loading.reaction_rows()),
      balance_(loading.balance()) {
  balance_.offsets += balance_.matrix * loading.reaction_offsets();
  append(loading.held().as_field(mesh.node_count()), MatrixXd(0, terms_.size()));
}

void ReducedModel::append(const Field& field, const MatrixXd& projections) {
  const Index last = forces_.size();
  const MatrixXd reactions = loading_->reaction_terms(*mesh_, field);
  for (Index t = 0; t < terms_.size(); ++t) {
    MatrixXd& term = terms_[t];
    term.conservativeResize(last + 1, last + 1);
    term(0, last) = reactions(loading_->reaction_rows(), t);
    term.col(last).tail(last) = projections.col(t);
    term.row(last).head(last) = term.col(last).head(last).transpose();
  }
  for (Index row = 0; row < reactions_.size(); ++row) {
    reactions_[row].conservativeResize(last + 1, terms_.size());
    reactions_[row].row(last) = balance_.matrix.row(row) * reactions.topRows(reactions_.size());
  }
  forces_.conservativeResize(last + 1);
  forces_(last) = mesh_->comm().sum(loading_->forces().dot(field));
  const VectorXd observed = observer_(field);
  observations_.conservativeResize(observed.size(), last + 1);
  observations_.col(last) = observed;
}

MatrixXd ReducedModel::stiffness(const VectorXd& constants) const {
  MatrixXd sum = MatrixXd::Zero(size() + 1, size() + 1);
  for (Index t = 0; t < terms_.size(); ++t) {
    if (constants(t) != 0) sum += constants(t) * terms_[t];
  }
  return sum;
}

VectorXd ReducedModel::solve(const VectorXd& constants) const {
  const Index n = size();
  const MatrixXd matrix = stiffness(constants);
  VectorXd coordinates = VectorXd::Ones(n + 1);
  coordinates.tail(n) =
      dense::solve(matrix.bottomRightCorner(n, n), (forces_ - matrix.col(0)).tail(n));
  return coordinates;
}

MatrixXd ReducedModel::derivatives(const VectorXd& constants, const VectorXd& coordinates,
                                   const MatrixXd& rates) const {
  const Index n = size();
  MatrixXd by_term(n, terms_.size());
  for (Index t = 0; t < terms_.size(); ++t) by_term.col(t) = terms_[t].bottomRows(n) * coordinates;
  MatrixXd result = MatrixXd::Zero(n + 1, rates.cols());
  result.bottomRows(n) = dense::solve_columns(stiffness(constants).bottomRightCorner(n, n),
                                              -dense::times(by_term, rates));
  return result;
}

void ReducedModel::combine(const VectorXd& coordinates, bool add, DoubleVector& u) const {
  const Buffer<double> weights(*device_, std::vector(coordinates.begin() + 1, coordinates.end()));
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

  const Index n = size();
  std::vector<const kernels::Node<float>*> table;
  table.reserve(basis_.size());
  for (const SingleVector& vector : basis_) table.push_back(vector.data());
  table.push_back(v.data());
  Buffer<const kernels::Node<float>*> new_table(device, table);
  const MatrixXd projections = projector_->project(v, new_table);

  // A vector that the basis already spans would make the small system singular, so at least this
  // share of its energy must be new.
  constexpr double least_new_share = 1e-9;
  const VectorXd column = projections * constants;
  const VectorXd spanned =
      dense::solve(stiffness(constants).bottomRightCorner(n, n), column.head(n));
  if (!(column(n) - column.head(n).dot(spanned) > least_new_share * column(n))) return;

  for_each(device, flat_size(u), kernels::Convert<float, double>{flat(v), 1, flat(u)});
  append(u.download(), projections);
  basis_.push_back(std::move(v));
  basis_table_ = std::move(new_table);
}

}  // namespace voxfit::fem
