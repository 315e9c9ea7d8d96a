// Block Gauss-Seidel in eight colours with cached stencils (Schlinkmann et al., 2020), on all nodes
// of a box.
#pragma once

#include "kernels/elasticity/stiffness.hpp"

namespace voxfit::kernels {

/// A 3 x 3 matrix by columns.
using Block = std::array<Node<float>, 3>;
/// [row corner][column corner]
using ElementMatrix = std::array<std::array<Block, 8>, 8>;

/// A node's equation.
struct Stencil {
  std::array<Block, 27> neighbours;
  Block inverse;  ///< of the centre block, with zeros for held components
};

using StencilId = std::uint16_t;
inline constexpr StencilId void_node = 0xFFFF;
/// The equation is summed from the node's eight voxels at every visit.
inline constexpr StencilId uncached_node = 0xFFFE;

VOXFIT_INLINE Node<float> times(const Block& block, const Node<float>& vector) {
  return vector[0] * block[0] + vector[1] * block[1] + vector[2] * block[2];
}

/// Bit c of `held` says that component c is held.
VOXFIT_INLINE Block invert_free(const Block& block, Index held) {
  Tensor<float> matrix;
  VOXFIT_UNROLL
  for (Index i = 0; i < 9; ++i) {
    const bool free = (held & (bit(i / 3) | bit(i % 3))) == 0;
    // Relative to the diagonal, so that the determinant of a soft material does not underflow.
    matrix[i / 3][i % 3] = free ? block[i / 3][i % 3] / block[0][0] : i / 3 == i % 3 ? 1.0F : 0.0F;
  }
  const auto cofactor = [&](Index r, Index c) {
    return matrix[(r + 1) % 3][(c + 1) % 3] * matrix[(r + 2) % 3][(c + 2) % 3] -
           matrix[(r + 1) % 3][(c + 2) % 3] * matrix[(r + 2) % 3][(c + 1) % 3];
  };
  const float scale =
      1 / (block[0][0] * (matrix[0][0] * cofactor(0, 0) + matrix[0][1] * cofactor(0, 1) +
                          matrix[0][2] * cofactor(0, 2)));
  Block inverse;
  VOXFIT_UNROLL
  for (Index c = 0; c < 3; ++c) {
    const float own = (held & bit(c)) == 0 ? scale : 0;
    inverse[c] = Node<float>{{own * cofactor(0, c), own * cofactor(1, c), own * cofactor(2, c), 0}};
  }
  return inverse;
}

/// Sweeps tiles of 6 x 6 x 6 nodes three times in shared memory. One launch takes every other tile
/// along each axis, so no tile reads what another writes.
struct RelaxTiles {
  static constexpr int edge = 6;
  static constexpr int shared_edge = edge + 2;
  static constexpr Index sweeps = 3;
  static constexpr Index threads = 32;
  static constexpr Index phases = 8 * sweeps + 2;
  using Shared = std::array<Node<float>, Index{shared_edge} * shared_edge * shared_edge>;

  Triple<int> size;   ///< in nodes
  Triple<int> first;  ///< the first tile's lowest node, which may lie outside
  Triple<int> tiles;
  const StencilId* stencil_of;
  const Stencil* stencils;
  const MaterialId* voxels;  ///< with a layer of void all round; void has the last matrix
  const ElementMatrix* matrices;
  const Node<float>* forces;  ///< the fourth value holds the bits of the held components
  Node<float>* u;

  VOXFIT_INLINE void operator()(Index phase, Index tile, Index thread, Shared& shared) const {
    const auto number = static_cast<int>(tile);
    const Triple<int> corner{first[0] + 2 * edge * (number % tiles[0]) - 1,
                             first[1] + 2 * edge * (number / tiles[0] % tiles[1]) - 1,
                             first[2] + 2 * edge * (number / tiles[0] / tiles[1]) - 1};
    if (phase == 0 || phase == phases - 1) return copy(corner, thread, phase == 0, shared);
    if (thread >= 27) return;
    const Index colour = (phase - 1) % 8;
    const Triple<int> local{static_cast<int>(1 + thread % 3 * 2 + (colour & 1)),
                            static_cast<int>(1 + thread / 3 % 3 * 2 + (colour >> 1 & 1)),
                            static_cast<int>(1 + thread / 9 * 2 + (colour >> 2))};
    const Triple<int> node{corner[0] + local[0], corner[1] + local[1], corner[2] + local[2]};
    if (!inside(node)) return;
    relax(node, &shared[(local[2] * shared_edge + local[1]) * shared_edge + local[0]]);
  }

  VOXFIT_INLINE bool inside(const Triple<int>& node) const {
    return node[0] >= 0 && node[0] < size[0] && node[1] >= 0 && node[1] < size[1] && node[2] >= 0 &&
           node[2] < size[2];
  }

  /// In an array that is `extra` larger than the nodes along each axis.
  VOXFIT_INLINE Index place(const Triple<int>& node, Index extra = 0) const {
    return (node[2] * (size[1] + extra) + node[1]) * (size[0] + extra) + node[0];
  }

  VOXFIT_INLINE void copy(const Triple<int>& corner, Index thread, bool in, Shared& shared) const {
    for (Index row = thread; row < Index{shared_edge} * shared_edge; row += threads) {
      const auto y = static_cast<int>(row % shared_edge);
      const auto z = static_cast<int>(row / shared_edge);
      for (int x = 0; x < shared_edge; ++x) {
        const Triple<int> node{corner[0] + x, corner[1] + y, corner[2] + z};
        const bool halo = x % (edge + 1) == 0 || y % (edge + 1) == 0 || z % (edge + 1) == 0;
        if (in) shared[row * shared_edge + x] = inside(node) ? u[place(node)] : Node<float>{};
        if (!in && !halo && inside(node)) u[place(node)] = shared[row * shared_edge + x];
      }
    }
  }

  VOXFIT_INLINE static constexpr int offset_of(Index neighbour) {
    const auto n = static_cast<int>(neighbour);
    return ((n / 9 - 1) * shared_edge + n / 3 % 3 - 1) * shared_edge + n % 3 - 1;
  }

  VOXFIT_INLINE void relax(const Triple<int>& node, Node<float>* centre) const {
    const StencilId id = stencil_of[place(node)];
    if (id == void_node) return;
    const Node<float> force = forces[place(node)];
    Node<float> sum{};
    if (id != uncached_node) {
      VOXFIT_UNROLL
      for (Index n = 0; n < 27; ++n) sum += times(stencils[id].neighbours[n], centre[offset_of(n)]);
      *centre += times(stencils[id].inverse, force + -1.0F * sum);
      return;
    }
    Block diagonal{};
    VOXFIT_UNROLL
    for (Index j = 0; j < 8; ++j) {
      const Triple<int> voxel{node[0] + static_cast<int>(j & 1),
                              node[1] + static_cast<int>(j >> 1 & 1),
                              node[2] + static_cast<int>(j >> 2)};
      // The node is corner 7 - j of its voxel j.
      const auto& row = matrices[voxels[place(voxel, 1)]][7 - j];
      VOXFIT_UNROLL
      for (Index k = 0; k < 8; ++k) sum += times(row[k], centre[offset_of(moment_of(j, k))]);
      VOXFIT_UNROLL
      for (Index c = 0; c < 3; ++c) diagonal[c] += row[7 - j][c];
    }
    *centre += times(invert_free(diagonal, static_cast<Index>(force[3])), force + -1.0F * sum);
  }
};

/// box[places] = scale * nodes, leaving the fourth values
struct ToBox {
  const Id* places;
  const Node<double>* nodes;
  double scale;
  Node<float>* box;

  VOXFIT_INLINE void operator()(Index i) const {
    for (Index c = 0; c < 3; ++c) box[places[i]][c] = static_cast<float>(scale * nodes[i][c]);
  }
};

/// nodes += scale * box[places]
struct FromBox {
  const Id* places;
  const Node<float>* box;
  double scale;
  Node<double>* nodes;

  VOXFIT_INLINE void operator()(Index i) const {
    for (Index c = 0; c < 3; ++c) nodes[i][c] += scale * box[places[i]][c];
  }
};

}  // namespace voxfit::kernels
