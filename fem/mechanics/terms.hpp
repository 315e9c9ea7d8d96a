// The stiffness as a sum of fixed terms times constants: K = sum of c_t K_t.
//
// The constants of an isotropic material are lambda and mu. Those of another are the entries of its
// tensor in its own axes, so materials that differ only in their axes share their terms.
#pragma once

#include <span>

#include "fem/mechanics/elasticity.hpp"

namespace voxfit::fem {

class Terms {
 public:
  /// Consecutive terms, and the consecutive materials of a mesh that share them.
  struct Group {
    Index first_term, terms;
    Index first_material, materials;

    bool is_isotropic() const { return terms == kernels::isotropic_entries; }
  };

  /// Adds the mesh's next material.
  void add_isotropic();
  /// Adds one material for each of the `axes`, whose rows are its directions. Only the first
  /// `entries` of their tensor may be other than 0.
  void add_anisotropic(Index entries, const std::vector<Eigen::Matrix3d>& axes);

  Index size() const {
    return groups_.empty() ? 0 : groups_.back().first_term + groups_.back().terms;
  }
  const std::vector<Group>& groups() const { return groups_; }
  Index group_number(Index material) const { return materials_[material].group; }
  const Group& group_of(Index material) const { return groups_[group_number(material)]; }
  /// A material's law for each of its group's terms alone, at a constant of 1.
  std::span<const Hooke> units(Index material) const;

  /// A group's law in its own axes.
  static Hooke law(const Group& group, const Eigen::VectorXd& constants);
  /// Every material's, in the mesh's axes.
  Elasticity materials(const Eigen::VectorXd& constants) const;

 private:
  struct Oriented {
    Index group;
    std::shared_ptr<const Eigen::Matrix3d> axes = {};
    Elasticity units = {};
  };

  std::vector<Group> groups_;
  std::vector<Oriented> materials_;
};

}  // namespace voxfit::fem
