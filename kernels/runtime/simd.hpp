// Lanes on the CPU's vector units. Everything inlines into the launchers of cpu_device.cpp, which
// choose the instruction set.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "kernels/runtime/avx512.hpp"

namespace voxfit::kernels {

template <class T, Index Width>
class Simd {
 public:
  using Element = T;
  using Value = Pack<T, Width>;
  static constexpr Index width = Width;

  template <class Stored>
  VOXFIT_INLINE static Value load(const Stored* from) {
    Pack<Stored, Width> pack;
    std::memcpy(&pack, from, sizeof pack);
    return converted<Stored>(pack, lanes);
  }

  template <class Stored>
  VOXFIT_INLINE static void store(Stored* to, const Value& value) {
    using Target = Pack<Stored, Width>;
    const Target pack = __builtin_convertvector(value, Target);
    std::memcpy(to, &pack, sizeof pack);
  }

  /// Loads whole nodes and transposes them, which beats the hardware's gather instructions.
  template <class Stored, class Key>
  VOXFIT_INLINE static Triple<Value> gather(const Node<Stored>* nodes, const Key* ids) {
    if constexpr (std::is_same_v<Stored, T>) {
      const auto columns = transpose({join<Width>(nodes, ids), join<Width>(nodes, ids + 1),
                                      join<Width>(nodes, ids + 2), join<Width>(nodes, ids + 3)});
      return {columns[0], columns[1], columns[2]};
    } else {
      const auto stored = Simd<Stored, Width>::gather(nodes, ids);
      return {converted<Stored>(stored[0], lanes), converted<Stored>(stored[1], lanes),
              converted<Stored>(stored[2], lanes)};
    }
  }

  /// Adds lane after lane, so lanes may name the same node.
  VOXFIT_INLINE static void scatter_add(Node<T>* nodes, const NodeRef* ids,
                                        const Triple<Value>& value) {
    add_nodes(nodes, disguised(ids), as_nodes(value));
  }

  /// Whole nodes in place of components, as `gather_nodes` has them for ids to ids + 3.
  VOXFIT_INLINE static std::array<Value, 4> as_nodes(const Triple<Value>& value) {
    return transpose({value[0], value[1], value[2], Value{}});
  }

  /// Each lane's two nodes side by side, as they lie in memory at the ends of an edge along x.
  VOXFIT_INLINE static std::array<Value, 8> as_edges(const Triple<Value>& low,
                                                     const Triple<Value>& high) {
    const std::array ends{as_nodes(low), as_nodes(high)};
    std::array<Value, 8> edges;
    VOXFIT_UNROLL
    for (Index q = 0; q < 4; ++q) {
      if constexpr (Width == 4) {
        edges[2 * q] = ends[0][q];
        edges[2 * q + 1] = ends[1][q];
      } else {
        edges[q] = __builtin_shufflevector(ends[0][q], ends[1][q], 0, 1, 2, 3, 8, 9, 10, 11);
        edges[q + 4] = __builtin_shufflevector(ends[0][q], ends[1][q], 4, 5, 6, 7, 12, 13, 14, 15);
      }
    }
    return edges;
  }

  /// The edges that start at these nodes, in that form, which takes no shuffle.
  template <class Stored>
  VOXFIT_INLINE static std::array<Value, 8> gather_edges(const Node<Stored>* nodes,
                                                         const NodeRef* ids) {
    std::array<Value, 8> edges;
    VOXFIT_UNROLL
    for (Index j = 0; j < 8; ++j)
      edges[j] = load(&at(nodes, ids[j * Width / 8])[0] + j * Width % 8);
    return edges;
  }

  /// The whole nodes ids[0], ids[4], ... side by side.
  VOXFIT_INLINE static Value gather_nodes(const Node<T>* nodes, const NodeRef* ids) {
    return join<Width>(nodes, ids);
  }

  /// Adds rows[q] to the nodes that `gather_nodes` takes from ids + q.
  VOXFIT_INLINE static void add_nodes(Node<T>* nodes, const NodeRef* ids,
                                      const std::array<Value, 4>& rows) {
    add_lanes<0>(nodes, ids, rows, std::make_index_sequence<(Width < 8 ? Width : 8)>{});
  }

  /// The nodes of four streams, which are given in pairs of consecutive nodes. Lane 4j + q gets the
  /// j-th node from starts[q]. A pack of two pairs finds the second at starts[q + apart].
  VOXFIT_INLINE static Triple<Value> gather_streams(const Node<T>* nodes, const NodeRef* starts,
                                                    Index apart = block_size) {
    const auto columns =
        transpose({load_stream(nodes, starts, apart), load_stream(nodes, starts + 1, apart),
                   load_stream(nodes, starts + 2, apart), load_stream(nodes, starts + 3, apart)});
    return {columns[0], columns[1], columns[2]};
  }

  /// Adds to the nodes of `gather_streams`, pair after pair, so pairs may overlap.
  VOXFIT_INLINE static void add_to_streams(Node<T>* nodes, const NodeRef* starts,
                                           const Triple<Value>& value, Index apart = block_size) {
    if constexpr (Width == block_size) {
      using Half = Simd<T, Width / 2>;
      const Square rows = as_nodes(value);
      Half::add_rows(
          nodes, starts,
          {part<0, 8>(rows[0]), part<0, 8>(rows[1]), part<0, 8>(rows[2]), part<0, 8>(rows[3])});
      Half::add_rows(
          nodes, starts + apart,
          {part<8, 8>(rows[0]), part<8, 8>(rows[1]), part<8, 8>(rows[2]), part<8, 8>(rows[3])});
    } else {
      add_rows(nodes, starts, as_nodes(value));
    }
  }

  /// As `gather`, for the nodes `ids` and for those that follow them, in half as many loads.
  VOXFIT_INLINE static void gather_pairs(const Node<T>* nodes, const NodeRef* ids,
                                         Triple<Value>& first, Triple<Value>& second) {
    const Triple<Value> front = gather_streams(nodes, ids, 4);
    const Triple<Value> back = gather_streams(nodes, ids + Width / 2, 4);
    VOXFIT_UNROLL
    for (Index c = 0; c < 3; ++c) {
      first[c] = unzip<0>(front[c], back[c], lanes);
      second[c] = unzip<1>(front[c], back[c], lanes);
    }
  }

  VOXFIT_INLINE static void add_to_pairs(Node<T>* nodes, const NodeRef* ids,
                                         const Triple<Value>& first, const Triple<Value>& second) {
    Triple<Value> front;
    Triple<Value> back;
    VOXFIT_UNROLL
    for (Index c = 0; c < 3; ++c) {
      front[c] = zip<0>(first[c], second[c], lanes);
      back[c] = zip<1>(first[c], second[c], lanes);
    }
    add_to_streams(nodes, disguised(ids), front, 4);
    add_to_streams(nodes, disguised(ids + Width / 2), back, 4);
  }

  /// The values `Nodes` further along the streams, which go on in `next`.
  template <Index Nodes>
  VOXFIT_INLINE static Value slide(const Value& own, const Value& next) {
    return slide<Nodes>(own, next, lanes);
  }

  /// For what a loop carries beyond the registers, which g++ would copy from place to place.
  template <class Values>
  VOXFIT_INLINE static void keep_in_memory(Values& values) {
    asm volatile("" : "+m"(values));
  }

  /// Asks for `count` values that a later pack will need.
  template <class Stored>
  VOXFIT_INLINE static void prefetch(const Stored* first, Index count) {
    VOXFIT_UNROLL
    for (Index i = 0; i < count; i += 64 / sizeof(Stored)) __builtin_prefetch(first + i);
  }

 private:
  using Square = std::array<Value, 4>;
  static constexpr auto lanes = std::make_index_sequence<Width>{};

  template <class, Index>
  friend class Simd;

  /// g++ 12 widens floats from memory in one instruction only where they are named one by one.
  template <class Stored, Index... I>
  VOXFIT_INLINE static Value converted(const Pack<Stored, Width>& pack,
                                       std::index_sequence<I...> /*lanes*/) {
    constexpr bool widens = std::is_same_v<Stored, float> && std::is_same_v<T, double>;
    if constexpr (widens && Width == 8) {
      Value wide;
      avx512::widen(wide, pack);
      return wide;
    } else if constexpr (widens) {
      return Value{pack[I]...};
    } else {
      return __builtin_convertvector(pack, Value);
    }
  }

  VOXFIT_INLINE static Value load_stream(const Node<T>* nodes, const NodeRef* start, Index apart) {
    if constexpr (Width == block_size) {
      Value pairs;
      avx512::join(pairs, &at(nodes, start[0])[0], &at(nodes, start[apart])[0]);
      return pairs;
    } else {
      return load(reinterpret_cast<const T*>(&at(nodes, *start)));
    }
  }

  VOXFIT_INLINE static void add_rows(Node<T>* nodes, const NodeRef* starts, const Square& rows) {
    const std::array<Index, 4> entries{starts[0].entry, starts[1].entry, starts[2].entry,
                                       starts[3].entry};
    VOXFIT_UNROLL
    for (Index q = 0; q < 4; ++q) add_at(nodes, entries[q], rows[q]);
  }

  template <class Values>
  VOXFIT_INLINE static void add_at(Node<T>* nodes, Index entry, Values values) {
    Values sum;
    std::memcpy(&sum, reinterpret_cast<const T*>(disguised(nodes)) + entry, sizeof sum);
    sum += values;
    std::memcpy(reinterpret_cast<T*>(nodes) + entry, &sum, sizeof sum);
  }

  /// The compiler no longer sees that it is the same pointer. It then reads and computes an address
  /// where it is needed, which costs less than keeping it.
  template <class Pointee>
  VOXFIT_INLINE static const Pointee* disguised(const Pointee* pointer) {
    asm("" : "+r"(pointer));
    return pointer;
  }

  /// A node of a pack, or with AVX-512 also two.
  template <Index First, Index Count>
  VOXFIT_INLINE static Pack<T, Count> part(const Value& value) {
    if constexpr (Width == block_size) {
      Pack<T, Count> own;
      avx512::extract<First>(own, value);
      return own;
    } else {
      return __builtin_shufflevector(value, value, First, First + 1, First + 2, First + 3);
    }
  }

  template <Index Nodes, Index... I>
  VOXFIT_INLINE static Value slide(const Value& own, const Value& next,
                                   std::index_sequence<I...> /*lanes*/) {
    return __builtin_shufflevector(own, next, (4 * Nodes + I)...);
  }

  /// One half of the groups of four lanes that are taken from a and b in turn.
  template <Index Half, Index... I>
  VOXFIT_INLINE static Value zip(const Value& a, const Value& b,
                                 std::index_sequence<I...> /*lanes*/) {
    return __builtin_shufflevector(a, b,
                                   (I / 4 % 2 * Width + Half * Width / 2 + I / 8 * 4 + I % 4)...);
  }

  /// From both halves, a or b again.
  template <Index Which, Index... I>
  VOXFIT_INLINE static Value unzip(const Value& front, const Value& back,
                                   std::index_sequence<I...> /*lanes*/) {
    return __builtin_shufflevector(front, back, (I / 4 * 8 + Which * 4 + I % 4)...);
  }

  template <class Half, Index... I>
  VOXFIT_INLINE static auto concatenate(const Half& low, const Half& high,
                                        std::index_sequence<I...> /*lanes*/) {
    return __builtin_shufflevector(low, high, I...);
  }

  /// The nodes ids[0], ids[Step], ... side by side.
  template <Index Count, Index Step = 4, class Key>
  VOXFIT_INLINE static auto join(const Node<T>* nodes, const Key* ids) {
    if constexpr (Count == 4) {
      Quad<T> quad;
      std::memcpy(&quad, &at(nodes, *ids), sizeof quad);
      return quad;
    } else if constexpr (Count == block_size) {
      Value pack;
      avx512::join(pack, &at(nodes, ids[0])[0], &at(nodes, ids[4])[0], &at(nodes, ids[8])[0],
                   &at(nodes, ids[12])[0]);
      return pack;
    } else {
      return concatenate(join<Count / 2, Step>(nodes, ids),
                         join<Count / 2, Step>(nodes, ids + Count / 8 * Step),
                         std::make_index_sequence<Count>{});
    }
  }

  /// Picks from each group of four lanes of a (0 to 3) and b (4 to 7).
  template <std::array<Index, 4> Pick, Index... I>
  VOXFIT_INLINE static Value mix(const Value& a, const Value& b,
                                 std::index_sequence<I...> /*lanes*/) {
    return __builtin_shufflevector(a, b,
                                   (I / 4 * 4 + Pick[I % 4] % 4 + Pick[I % 4] / 4 * Width)...);
  }

  VOXFIT_INLINE static Square transpose(const Square& rows) {
    // A processor shuffles most cheaply within 16 bytes.
    constexpr bool wide = sizeof(T) == sizeof(double);
    constexpr auto low = wide ? std::array<Index, 4>{0, 4, 2, 6} : std::array<Index, 4>{0, 4, 1, 5};
    constexpr auto high =
        wide ? std::array<Index, 4>{1, 5, 3, 7} : std::array<Index, 4>{2, 6, 3, 7};
    constexpr std::array<Index, 4> front{0, 1, 4, 5};
    constexpr std::array<Index, 4> back{2, 3, 6, 7};
    const Value a = mix<low>(rows[0], rows[1], lanes);
    const Value b = mix<low>(rows[2], rows[3], lanes);
    const Value c = mix<high>(rows[0], rows[1], lanes);
    const Value d = mix<high>(rows[2], rows[3], lanes);
    const Value ab = mix<back>(a, b, lanes);
    const Value cd = mix<front>(c, d, lanes);
    return {mix<front>(a, b, lanes), wide ? cd : ab, wide ? ab : cd, mix<back>(c, d, lanes)};
  }

  /// Reads a group's ids before its first store. A processor that does not speculate past stores,
  /// as in many virtual machines, would otherwise take one lane at a time.
  template <Index First, Index... I>
  VOXFIT_INLINE static void add_lanes(Node<T>* nodes, const NodeRef* ids, const Square& rows,
                                      std::index_sequence<I...> group) {
    const std::array<Index, sizeof...(I)> entries{ids[First + I].entry...};
    (add_at(nodes, entries[I], part<(First + I) / 4 * 4, 4>(rows[I % 4])), ...);
    if constexpr (First + group.size() < Width)
      add_lanes<First + group.size()>(nodes, ids, rows, group);
  }
};

}  // namespace voxfit::kernels
