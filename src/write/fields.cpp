#include "src/write/fields.hpp"

#include <Eigen/Eigenvalues>

#include "fem/mechanics/stress.hpp"
#include "fem/mesh/location.hpp"
#include "src/base/errors.hpp"
#include "src/specimen/map_cells.hpp"

namespace voxfit {
namespace {

Eigen::Matrix3d as_matrix(const std::array<double, 6>& t) {
  return Eigen::Matrix3d{{t[0], t[3], t[5]}, {t[3], t[1], t[4]}, {t[5], t[4], t[2]}};
}

std::array<double, 6> in_physical_space(const std::array<double, 6>& t,
                                        const Eigen::Matrix3d& axes) {
  const Eigen::Matrix3d m = axes * as_matrix(t) * axes.transpose();
  return {m(0, 0), m(1, 1), m(2, 2), m(0, 1), m(1, 2), m(2, 0)};
}

/// Where a quantity stands among the values that a function gives.
struct QuantitySource {
  std::function<Fields::Values(Index)> values;
  Index first;
  Index components;
};

QuantitySource find_in_elements(const std::vector<Fields::Group>& groups, const std::string& name) {
  std::vector names{Fields::at_nodes.name};
  for (const Fields::Group& group : groups) {
    Index first = 0;
    for (const auto& [own, components] : group.quantities) {
      if (own == name) return {group.values, first, components};
      first += components;
      names.push_back(own);
    }
  }
  throw InputError("there is no field '{}'; the fields are {}", name, fmt::join(names, ", "));
}

}  // namespace

DenseBox::DenseBox(const Specimen& specimen, Kind kind) {
  for (Index axis = 0; axis < 3; ++axis) {
    low[axis] = std::lround(specimen.box.min()(axis) / specimen.mesh.spacing[axis]);
    size[axis] = std::lround(specimen.box.sizes()(axis) / specimen.mesh.spacing[axis]) + kind;
  }
}

Fields::Values Fields::at_node(Index node) const {
  Values values{};
  Eigen::Vector3f::Map(values.data()) =
      (specimen_->frame.axes * Eigen::Vector3d::Map(&(*displacements_)[node][0])).cast<float>();
  return values;
}

Fields::Values Fields::in_element(Index element) const {
  const auto& constants = elasticity_[specimen_->mesh.materials[element]];
  auto state = element_state(specimen_->mesh, *displacements_, constants, element);
  if (oblique_) {
    state.strain = in_physical_space(state.strain, specimen_->frame.axes);
    state.stress = in_physical_space(state.stress, specimen_->frame.axes);
  }
  Values values{static_cast<float>(numbers_[specimen_->material_of(element)])};
  for (Index c = 0; c < 6; ++c) {
    values[1 + c] = static_cast<float>(state.strain[c]);
    values[7 + c] = static_cast<float>(state.stress[c]);
  }
  values[13] = static_cast<float>(state.von_mises);
  values[14] = static_cast<float>(state.energy_density);
  values[15] = static_cast<float>(constants.modulus());
  return values;
}

Fields::Values Fields::principal_strains(Index element) const {
  const auto& constants = elasticity_[specimen_->mesh.materials[element]];
  Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d> solver;
  solver.computeDirect(
      as_matrix(element_state(specimen_->mesh, *displacements_, constants, element).strain),
      Eigen::EigenvaluesOnly);
  Values values{};
  Eigen::Vector3f::Map(values.data()) = solver.eigenvalues().reverse().cast<float>();
  return values;
}

Fields::Values Fields::of_map(Index element) const {
  const Index material = specimen_->material_of(element);
  const fem::Id cell = specimen_->map_cells->cell_of(material, specimen_->mesh.cells[element]);
  const double modulus = elasticity_[specimen_->mesh.materials[element]].modulus();
  return {static_cast<float>(modulus * specimen_->map->total_error(material, cell)),
          cell == fem::no_id || specimen_->map->resolved[cell] ? 1.0F : 0.0F};
}

void Fields::add(PointStrains strains) {
  strains_ = std::move(strains);
  if (strains_.size() > 0) nearest_points_ = nearest_points(strains_, specimen_->mesh);
}

Fields::Values Fields::of_nearest_point(const Eigen::MatrixXd& strains, Index element) const {
  Values values{};
  if (nearest_points_[element] == fem::no_id) return values;
  for (Index row = 0; row < PointStrains::rows; ++row)
    values[row] = static_cast<float>(strains(row, nearest_points_[element]));
  values[PointStrains::rows] = 1;
  return values;
}

std::vector<Fields::Group> Fields::groups() const {
  std::vector<Group> all{
      {{in_elements.begin(), in_elements.end()}, [this](Index e) { return in_element(e); }},
      {{{"principal_strains", 3}}, [this](Index e) { return principal_strains(e); }}};
  if (specimen_->map)
    all.push_back({{{"modulus_std", 1}, {"resolved", 1}}, [this](Index e) { return of_map(e); }});
  if (strains_.size() == 0) return all;
  all.push_back({{{"measured_strain", 6}, {"measured_principal_strains", 3}},
                 [this](Index e) { return of_nearest_point(strains_.measured, e); }});
  all.push_back({{{"modelled_strain", 6}, {"modelled_principal_strains", 3}, {"near_points", 1}},
                 [this](Index e) { return of_nearest_point(strains_.modelled, e); }});
  return all;
}

Eigen::Vector3d Fields::displacement_in(Index element) const {
  const fem::Location centre{static_cast<fem::Id>(element), {0.5, 0.5, 0.5}};
  const Eigen::Vector3d moved = to_vector(interpolate(specimen_->mesh, *displacements_, centre));
  return oblique_ ? specimen_->frame.axes * moved : moved;
}

Image Fields::image(const std::string& name) const {
  const fem::Mesh& mesh = specimen_->mesh;
  const bool nodal = name == at_nodes.name;
  const auto [values_of, first, channels] =
      nodal ? QuantitySource{[this](Index node) { return at_node(node); }, 0, at_nodes.components}
            : find_in_elements(groups(), name);
  const DenseBox box(*specimen_, nodal ? DenseBox::nodes : DenseBox::elements);
  const std::vector<fem::Cell>& cells = nodal ? mesh.nodes : mesh.cells;
  std::vector<float> voxels(box.count() * channels, std::nanf(""));
  for (Index i = 0; i < cells.size(); ++i) {
    const Values values = values_of(i);
    std::copy_n(&values[first], channels, &voxels[box.place(cells[i]) * channels]);
  }

  const Eigen::Vector3d origin = specimen_->box.min() + to_vector(mesh.spacing) * (nodal ? 0 : 0.5);
  Image image{.size = box.size,
              .spacing = mesh.spacing,
              .origin = to_point(specimen_->frame.to_physical(to_point(origin))),
              .channels = channels,
              .voxels = std::move(voxels)};
  for (Index axis = 0; axis < 3; ++axis)
    image.axes[axis] = to_point(specimen_->frame.axes.col(axis));
  return image;
}

}  // namespace voxfit
