// The quantities of a solution at its nodes and in its elements. Vectors and tensors are in
// physical space.
#pragma once

#include <span>

#include "src/specimen/specimen.hpp"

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

  /// Keeps references to the specimen and the displacements.
  Fields(const Specimen& specimen, const std::vector<Material>& materials,
         const fem::Field& displacements)
      : specimen_(&specimen),
        numbers_(specimen.material_numbers()),
        elasticity_(specimen.elasticity(materials)),
        displacements_(&displacements) {}

  Values at_node(Index node) const;
  Values in_element(Index element) const;
  Eigen::Vector3d displacement_in(Index element) const;

  /// One quantity over the solid's bounding box, with NaN in the void. Needs the whole mesh.
  Image image(const std::string& name) const;

 private:
  const Specimen* specimen_;
  std::vector<Index> numbers_;
  fem::Elasticity elasticity_;
  const fem::Field* displacements_;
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
