// The quantities of a solution at its nodes and in its elements. Vectors and tensors are in
// physical space.
#pragma once

#include <functional>
#include <span>

#include "src/specimen/specimen.hpp"
#include "src/write/point_strains.hpp"

namespace voxfit {

struct Quantity {
  const char* name;
  Index components;
};

class Fields {
 public:
  /// Every quantity's components, one after the other.
  using Values = std::array<float, 16>;

  static constexpr Quantity at_nodes{"displacement", 3};
  static constexpr std::array<Quantity, 6> in_elements{{{"material", 1},
                                                        {"strain", 6},
                                                        {"stress", 6},
                                                        {"von_mises", 1},
                                                        {"strain_energy_density", 1},
                                                        {"modulus", 1}}};

  /// Quantities of the elements that are computed together.
  struct Group {
    std::vector<Quantity> quantities;
    std::function<Values(Index element)> values;
  };

  /// Keeps references to the specimen and the displacements.
  Fields(const Specimen& specimen, const std::vector<Material>& materials,
         const fem::Field& displacements)
      : specimen_(&specimen),
        numbers_(specimen.material_numbers()),
        elasticity_(specimen.elasticity(materials)),
        displacements_(&displacements),
        oblique_(!specimen.frame.axes.isIdentity(0)) {}

  /// Gives each element the measured and the modelled strain of the nearest point, if one is near.
  void add(PointStrains strains);

  const Specimen& specimen() const { return *specimen_; }
  /// `in_elements`, the principal strains, a map's errors, and any points' strains. They refer to
  /// this object.
  std::vector<Group> groups() const;

  Values at_node(Index node) const;
  Values in_element(Index element) const;
  Eigen::Vector3d displacement_in(Index element) const;

  /// One quantity over the solid's bounding box, with NaN in the void. Needs the whole mesh.
  Image image(const std::string& name) const;

 private:
  Values principal_strains(Index element) const;
  Values of_map(Index element) const;
  Values of_nearest_point(const Eigen::MatrixXd& strains, Index element) const;

  const Specimen* specimen_;
  std::vector<Index> numbers_;
  fem::Elasticity elasticity_;
  const fem::Field* displacements_;
  bool oblique_;
  PointStrains strains_;
  std::vector<fem::Id> nearest_points_;  ///< for each element
};

/// The solid's bounding box, as a dense array of its elements or its nodes.
struct DenseBox {
  enum Kind : Index { elements, nodes };

  DenseBox(const Specimen& specimen, Kind kind);

  Index count() const { return size[0] * size[1] * size[2]; }
  Index place(const fem::Cell& cell) const {
    return ((cell[2] - low[2]) * size[1] + (cell[1] - low[1])) * size[0] + (cell[0] - low[0]);
  }

  fem::Cell low{};
  Triple<Index> size{};
};

}  // namespace voxfit
