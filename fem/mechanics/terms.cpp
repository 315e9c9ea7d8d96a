#include "fem/mechanics/terms.hpp"

namespace voxfit::fem {

void Terms::add_isotropic() {
  groups_.push_back({size(), kernels::isotropic_entries, materials_.size(), 1});
  materials_.push_back({groups_.size() - 1});
}

void Terms::add_anisotropic(Index entries, const std::vector<Eigen::Matrix3d>& axes) {
  groups_.push_back({size(), entries, materials_.size(), axes.size()});
  for (const Eigen::Matrix3d& own : axes) {
    Elasticity units;
    for (Index t = 0; t < entries; ++t) {
      TensorEntries unit{};
      unit[t] = 1;
      units.push_back({0, 0, std::make_shared<const TensorEntries>(turned(unit, own))});
    }
    materials_.push_back(
        {groups_.size() - 1, std::make_shared<const Eigen::Matrix3d>(own), std::move(units)});
  }
}

std::span<const Hooke> Terms::units(Index material) const {
  static const Elasticity lambda_and_mu{{1, 0}, {0, 1}};
  return materials_[material].axes ? materials_[material].units : lambda_and_mu;
}

Hooke Terms::law(const Group& group, const Eigen::VectorXd& constants) {
  const double* own = &constants(group.first_term);
  if (group.is_isotropic()) return {own[0], own[1]};
  TensorEntries tensor{};
  std::copy_n(own, group.terms, tensor.begin());
  return anisotropic(tensor);
}

Elasticity Terms::materials(const Eigen::VectorXd& constants) const {
  Elasticity all;
  all.reserve(materials_.size());
  for (const Group& group : groups_) {
    const Hooke own = law(group, constants);
    for (const Oriented& material :
         std::span(materials_).subspan(group.first_material, group.materials)) {
      all.push_back(own);
      if (own.tensor)
        all.back().tensor =
            std::make_shared<const TensorEntries>(turned(*own.tensor, *material.axes));
    }
  }
  return all;
}

}  // namespace voxfit::fem
