#include "fem/reduced/projector.hpp"

#include "fem/mesh/grouping.hpp"
#include "kernels/launch/launch.hpp"

namespace voxfit::fem {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using kernels::flat;
using kernels::flat_size;

Projector::Projector(const Stiffness& stiffness, const Terms& terms)
    : stiffness_(&stiffness), terms_(&terms) {
  const Mesh& mesh = stiffness.mesh();
  // In strips of rows, so that a cache still has the basis on the plane below.
  constexpr Index rows = 16;
  const Groups strips = group_by(mesh.element_count(), mesh.size[1] / rows + 1,
                                 [&](Index element) { return mesh.cells[element][1] / rows; });
  const Groups groups = group_by(mesh.element_count(), mesh.material_count,
                                 [&](Index i) { return mesh.materials[strips.items[i]]; });
  // Materials may mingle. A CPU takes them in turn in each place, and so reads the basis once.
  const Index longest = stiffness.device().is_gpu() ? mesh.element_count() : 512;
  std::vector<Id> elements;
  std::vector<Id> places;
  for (Index material = 0; material < groups.size(); ++material) {
    const Index count = groups[material].size();
    for (Index i = 0; i < count; i += longest)
      pieces_.push_back({material, elements.size() + i, std::min(longest, count - i)});
    for (const Id i : groups[material]) {
      elements.push_back(strips.items[i]);
      places.push_back(i);
    }
    elements.resize(kernels::padded(elements.size()), no_id);
    places.resize(elements.size());
  }
  std::ranges::sort(pieces_, {},
                    [&](const Piece& own) { return places[own.first + own.count / 2]; });
  corners_ = {stiffness.device(), blocked_edges(mesh.x_edges, elements)};
}

MatrixXd Projector::project(const SingleVector& v, const Basis& basis,
                            const DoubleVector* exact) const {
  // As measured, in the time that one term takes by nodes for each vector.
  const Index size = basis.size();
  if (terms_->size() * (16 + size) > 18 + 13 * size / 2)
    return summed(stiffness_->comm(), by_elements(v, basis));
  if (exact != nullptr) return summed(stiffness_->comm(), by_nodes(*exact, basis));
  DoubleVector widened(stiffness_->device(), v.size());
  for_each(stiffness_->device(), flat_size(v),
           kernels::Convert<float, double>{flat(v), 1, flat(widened)});
  return summed(stiffness_->comm(), by_nodes(widened, basis));
}

MatrixXd Projector::by_nodes(const DoubleVector& v, const Basis& basis) const {
  Device& device = stiffness_->device();
  if (forces_.size() == 0) forces_ = {device, v.size()};
  constexpr Index together = kernels::ProjectForces::sums;
  const Index columns = (basis.size() + together - 1) / together;
  Buffer<double> sums(device, terms_->size() * columns * together);
  for (Index t = 0; t < terms_->size(); ++t) {
    forces_.clear();
    stiffness_->subtract_product(terms_->materials(VectorXd::Unit(terms_->size(), t)), v, forces_);
    reduce(device, flat_size(v), kernels::ProjectForces{flat(forces_), basis.data(), basis.size()},
           sums.data() + t * columns * together, columns);
  }
  return -MatrixXd::Map(sums.download().data(), columns * together, terms_->size())
              .topRows(basis.size());
}

MatrixXd Projector::by_elements(const SingleVector& v, const Basis& basis) const {
  Device& device = stiffness_->device();
  const auto shape = kernels::VoxelShape<double>::of(stiffness_->mesh().spacing);
  const Index size = basis.size();
  constexpr Index together = kernels::ProjectStiffness::group;
  const Index columns = (size + together - 1) / together;
  const auto is_isotropic = [&](Index m) { return terms_->group_of(m).is_isotropic(); };
  const auto width = [&](Index m) {
    return is_isotropic(m) ? columns * kernels::ProjectStiffness::sums
                           : size * kernels::ProjectTensor::sums;
  };
  std::vector<Index> starts{0};
  for (const Piece& piece : pieces_) starts.push_back(starts.back() + width(piece.material));
  Buffer<double> sums(device, starts.back());
  const auto sum_piece = [&](Index p) {
    const auto [material, first, count] = pieces_[p];
    const kernels::Projection own{corners_.data(), shape,        first, count,
                                  v.data(),        basis.data(), size};
    double* to = sums.data() + starts[p];
    if (is_isotropic(material)) {
      reduce(device, kernels::padded(count), kernels::ProjectStiffness{own}, to, columns);
    } else {
      reduce(device, kernels::padded(count), kernels::ProjectTensor{own}, to, size);
    }
  };
  kernels::in_parallel(pieces_.size(), sum_piece, device.is_gpu() ? 1 : device.threads());

  const std::vector<double> values = sums.download();
  std::vector<VectorXd> by_material(stiffness_->mesh().material_count);
  for (Index m = 0; m < by_material.size(); ++m) by_material[m].setZero(width(m));
  for (Index p = 0; p < pieces_.size(); ++p)
    by_material[pieces_[p].material] +=
        VectorXd::Map(&values[starts[p]], starts[p + 1] - starts[p]);
  MatrixXd projections = MatrixXd::Zero(size, terms_->size());
  for (Index m = 0; m < by_material.size(); ++m) {
    const Terms::Group& group = terms_->group_of(m);
    const Index rows = group.is_isotropic() ? group.terms : kernels::tensor_entries;
    const MatrixXd own = MatrixXd::Map(by_material[m].data(), rows, size).transpose();
    for (Index t = 0; t < group.terms; ++t) {
      const auto& unit = terms_->units(m)[t].tensor;
      projections.col(group.first_term + t) +=
          unit ? VectorXd(own * VectorXd::Map(unit->data(), rows)) : VectorXd(own.col(t));
    }
  }
  return projections;
}

}  // namespace voxfit::fem
