// The vocabulary that lets one kernel source serve a CUDA thread and a CPU vector unit.
//
// A kernel is a trivially copyable struct with a call operator. A plain kernel takes an index. A
// packed kernel names its `Real` type and takes lanes first: `Scalar` on a GPU, `Simd` on a CPU,
// where one call covers `width` consecutive indices. Where it has a `sweep`, a CPU hands that a
// whole range of indices, so that it can carry values from one pack to the next.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#if defined(__CUDA_ARCH__)
#define VOXFIT_INLINE __host__ __device__ __forceinline__
#define VOXFIT_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define VOXFIT_INLINE __host__ __device__ inline
#define VOXFIT_UNROLL
#else
#define VOXFIT_INLINE [[gnu::always_inline]] inline
#define VOXFIT_UNROLL _Pragma("GCC unroll 32")
#endif

namespace voxfit::kernels {

using Index = std::size_t;
using Id = std::uint32_t;
inline constexpr Id no_id = ~Id{0};

/// The widest pack. Packed kernels run over multiples of it.
inline constexpr Index block_size = 16;

VOXFIT_INLINE constexpr Index padded(Index count) {
  return (count + block_size - 1) / block_size * block_size;
}

/// Where `field` of `item` lies when 16 items store each of their fields side by side, so that
/// both a pack and a warp read contiguous memory.
VOXFIT_INLINE constexpr Index blocked(Index item, Index field, Index fields) {
  return (item / block_size * fields + field) * block_size + item % block_size;
}

template <class V>
using Triple = std::array<V, 3>;

#ifndef __CUDACC__
template <class T, Index Width>
struct PackOf {
  // g++ 12 drops the attribute from an alias declaration in a template.
  typedef T Type __attribute__((vector_size(sizeof(T) * Width)));  // NOLINT(modernize-use-using)
};

template <class T, Index Width>
using Pack = typename PackOf<T, Width>::Type;
template <class T>
using Quad = Pack<T, 4>;
#endif

/// A vector at a node. The fourth value stays zero: it makes the node one aligned load.
template <class T>
struct alignas(4 * sizeof(T)) Node {
#ifdef __CUDACC__
  std::array<T, 4> values;

  VOXFIT_INLINE friend Node operator+(const Node& a, const Node& b) {
    return {{a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]}};
  }
  VOXFIT_INLINE friend Node operator*(const Node& a, const Node& b) {
    return {{a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]}};
  }
#else
  Quad<T> values;  ///< laid out like the array, which g++ vectorises only some of the time

  VOXFIT_INLINE friend Node operator+(const Node& a, const Node& b) {
    return {a.values + b.values};
  }
  VOXFIT_INLINE friend Node operator*(const Node& a, const Node& b) {
    return {a.values * b.values};
  }
#endif
  VOXFIT_INLINE friend Node operator*(T a, const Node& b) { return Node{{a, a, a, a}} * b; }
  VOXFIT_INLINE Node& operator+=(const Node& other) { return *this = *this + other; }
  VOXFIT_INLINE T& operator[](Index c) { return reinterpret_cast<T*>(&values)[c]; }
  VOXFIT_INLINE const T& operator[](Index c) const {
    return reinterpret_cast<const T*>(&values)[c];
  }
};

/// A node, by where it starts in a flat field. A processor can scale that in an address, which
/// saves a shift at every corner.
struct NodeRef {
  Id entry = 0;

  NodeRef() = default;
  VOXFIT_INLINE explicit NodeRef(Index node) : entry(static_cast<Id>(4 * node)) {}
};

template <class T>
VOXFIT_INLINE Node<T>& at(Node<T>* nodes, NodeRef node) {
  return *reinterpret_cast<Node<T>*>(reinterpret_cast<T*>(nodes) + node.entry);
}
template <class T>
VOXFIT_INLINE const Node<T>& at(const Node<T>* nodes, NodeRef node) {
  return *reinterpret_cast<const Node<T>*>(reinterpret_cast<const T*>(nodes) + node.entry);
}
template <class T>
VOXFIT_INLINE const Node<T>& at(const Node<T>* nodes, Index node) {
  return nodes[node];
}

/// How many nodes a vector stores. Checkpoints hold the padding too.
VOXFIT_INLINE constexpr Index node_capacity(Index count) { return padded(count + 4); }

/// One lane. `Simd` in simd.hpp offers the same operations on packs.
template <class T>
struct Scalar {
  using Element = T;
  using Value = T;
  static constexpr Index width = 1;

  template <class Stored>
  VOXFIT_INLINE static T load(const Stored* from) {
    return static_cast<T>(*from);
  }
  template <class Stored>
  VOXFIT_INLINE static void store(Stored* to, T value) {
    *to = static_cast<Stored>(value);
  }
  template <class Stored, class Key>
  VOXFIT_INLINE static Triple<T> gather(const Node<Stored>* nodes, const Key* ids) {
    const Node<Stored> node = at(nodes, *ids);
    return {static_cast<T>(node[0]), static_cast<T>(node[1]), static_cast<T>(node[2])};
  }
  VOXFIT_INLINE static std::array<T, 6> as_edges(const Triple<T>& low, const Triple<T>& high) {
    return {low[0], low[1], low[2], high[0], high[1], high[2]};
  }
  template <class Stored>
  VOXFIT_INLINE static std::array<T, 6> gather_edges(const Node<Stored>* nodes,
                                                     const NodeRef* ids) {
    return as_edges(gather(nodes, ids), gather(nodes + 1, ids));
  }
};

template <class Kernel>
concept Packed = requires {
  typename Kernel::Real;
};

/// The start of a sum. Unlike x + 0, the compiler may simplify x + (-0) to x.
template <class V>
VOXFIT_INLINE V empty_sum() {
  return -V{};
}

}  // namespace voxfit::kernels
