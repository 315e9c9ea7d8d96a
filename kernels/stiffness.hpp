// Products with the stiffness of each multigrid level, and its diagonal.
#pragma once

#include "kernels/coarse_element.hpp"

namespace voxfit::kernels {

using MaterialId = std::uint16_t;

/// Voxel elements. Nodes are numbered along x, so an element stores only its four corners at the
/// lower x.
template <class T>
struct Voxels {
  const Id* corners;  ///< blocked, 4 fields
  VoxelShape<T> shape;

  template <class Lanes, class Stored>
  VOXFIT_INLINE auto gather(const Node<Stored>* nodes, Index element) const {
    Corners<typename Lanes::Value> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) {
      values[k] = Lanes::gather(nodes + k % 2, corners + blocked(element, k / 2, 4));
    }
    return values;
  }

  template <class Lanes>
  VOXFIT_INLINE void add(Node<T>* nodes, Index element, Index k,
                         const Triple<typename Lanes::Value>& value) const {
    Lanes::scatter_add(nodes + k % 2, corners + blocked(element, k / 2, 4), value);
  }
};

/// forces -= K u
template <class T>
struct VoxelProduct {
  using Real = T;
  Voxels<T> voxels;
  const MaterialId* material;
  const Node<T>* lame;  ///< lambda and mu of each material
  const Node<T>* u;
  Node<T>* forces;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index element) const {
    const auto constants = Lanes::gather(lame, material + element);
    const auto result = voxel_forces(voxels.template gather<Lanes>(u, element), -constants[0],
                                     -constants[1], voxels.shape);
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) voxels.template add<Lanes>(forces, element, k, result[k]);
  }
};

struct VoxelDiagonal {
  using Real = float;
  Voxels<float> voxels;
  const MaterialId* material;
  const Node<float>* lame;
  Node<float>* diagonal;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index element) const {
    const auto constants = Lanes::gather(lame, material + element);
    const auto value = voxel_diagonal(constants[0], constants[1], voxels.shape);
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) voxels.add<Lanes>(diagonal, element, k, value);
  }
};

/// Coarse elements. Supports reach the coarse levels as stiff springs, whose moments only the
/// elements around them store.
struct CoarseElements {
  const Id* corners;    ///< blocked, 8 fields
  const float* tissue;  ///< blocked: the moments of lambda, then those of mu
  const Id* spring_of;  ///< an index into `springs`, or no_id
  const Moments<Node<float>>* springs;
  Triple<float> inverse_size;

  VOXFIT_INLINE const Id* corner(Index element, Index k) const {
    return corners + blocked(element, k, 8);
  }

  template <class Lanes>
  VOXFIT_INLINE auto moments(Index element, Index constant) const {
    Moments<typename Lanes::Value> values;
    const float* first = tissue + blocked(element, constant * moment_count, 2 * moment_count);
    VOXFIT_UNROLL
    for (Index m = 0; m < moment_count; ++m) values[m] = Lanes::load(first + m * block_size);
    return values;
  }
};

/// forces -= K u
struct CoarseProduct {
  using Real = float;
  CoarseElements elements;
  const Node<float>* u;
  Node<float>* forces;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index element) const {
    Corners<typename Lanes::Value> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) values[k] = Lanes::gather(u, elements.corner(element, k));
    values = coarse_forces(values, elements.moments<Lanes>(element, 0),
                           elements.moments<Lanes>(element, 1), elements.inverse_size);
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) {
      Lanes::scatter_add(forces, elements.corner(element, k),
                         {-values[k][0], -values[k][1], -values[k][2]});
    }
    for (Index e = element; e < element + Lanes::width; ++e) {
      if (elements.spring_of[e] != no_id) subtract_springs(e);
    }
  }

  VOXFIT_INLINE void subtract_springs(Index element) const {
    std::array<Node<float>, 8> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) values[k] = u[*elements.corner(element, k)];
    values = weigh(elements.springs[elements.spring_of[element]], values);
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) forces[*elements.corner(element, k)] += -1.0F * values[k];
  }
};

struct CoarseDiagonal {
  using Real = float;
  CoarseElements elements;
  Node<float>* diagonal;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index element) const {
    const auto lambda = elements.moments<Lanes>(element, 0);
    const auto mu = elements.moments<Lanes>(element, 1);
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) {
      Lanes::scatter_add(diagonal, elements.corner(element, k),
                         coarse_diagonal(lambda, mu, k, elements.inverse_size));
    }
    for (Index e = element; e < element + Lanes::width; ++e) {
      if (elements.spring_of[e] == no_id) continue;
      for (Index k = 0; k < 8; ++k) {
        diagonal[*elements.corner(e, k)] +=
            elements.springs[elements.spring_of[e]][moment_of(k, k)];
      }
    }
  }
};

/// result = matrix * vector for the inverse of the coarsest stiffness. In double precision, since
/// its soft modes dwarf its stiff ones.
struct DenseProduct {
  using Real = double;
  const double* matrix;  ///< blocked by row
  Index columns;
  const float* vector;
  float* result;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index row) const {
    std::array<typename Lanes::Value, 3> sums{};
    const double* entry = matrix + blocked(row, 0, columns);
    for (Index column = 0; column < columns; column += 4) {
      VOXFIT_UNROLL
      for (Index c = 0; c < 3; ++c) {
        sums[c] += Lanes::load(entry + (column + c) * block_size) *
                   static_cast<double>(vector[column + c]);
      }
    }
    Lanes::store(result + row, sums[0] + sums[1] + sums[2]);
  }
};

}  // namespace voxfit::kernels
