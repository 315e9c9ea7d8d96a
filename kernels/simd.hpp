// Lanes on the CPU's vector units. Everything inlines into the launchers of cpu_device.cpp, which
// choose the instruction set.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "kernels/portable.hpp"

namespace voxfit::kernels {

template <class T, Index Width>
struct PackOf {
  // g++ 12 drops the attribute from an alias declaration in a template.
  typedef T Type __attribute__((vector_size(sizeof(T) * Width)));  // NOLINT(modernize-use-using)
};

template <class T, Index Width>
using Pack = typename PackOf<T, Width>::Type;

template <class T, Index Width>
class Simd {
 public:
  using Value = Pack<T, Width>;
  static constexpr Index width = Width;

  template <class Stored>
  VOXFIT_INLINE static Value load(const Stored* from) {
    Pack<Stored, Width> pack;
    std::memcpy(&pack, from, sizeof pack);
    return __builtin_convertvector(pack, Value);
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
      return {__builtin_convertvector(stored[0], Value), __builtin_convertvector(stored[1], Value),
              __builtin_convertvector(stored[2], Value)};
    }
  }

  /// Adds lane after lane, so lanes may name the same node.
  VOXFIT_INLINE static void scatter_add(Node<T>* nodes, const Id* ids, const Triple<Value>& value) {
    const auto rows = transpose({value[0], value[1], value[2], Value{}});
    add_lanes(nodes, ids, rows, lanes);
  }

 private:
  using Quad = Pack<T, 4>;
  using Square = std::array<Value, 4>;
  static constexpr auto lanes = std::make_index_sequence<Width>{};

  template <class Half, Index... I>
  VOXFIT_INLINE static auto concatenate(const Half& low, const Half& high,
                                        std::index_sequence<I...> /*lanes*/) {
    return __builtin_shufflevector(low, high, I...);
  }

  /// The nodes ids[0], ids[4], ... side by side.
  template <Index Count, class Key>
  VOXFIT_INLINE static auto join(const Node<T>* nodes, const Key* ids) {
    if constexpr (Count == 4) {
      Quad quad;
      std::memcpy(&quad, nodes + *ids, sizeof quad);
      return quad;
    } else {
      return concatenate(join<Count / 2>(nodes, ids), join<Count / 2>(nodes, ids + Count / 2),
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
    constexpr std::array<Index, 4> low{0, 4, 1, 5};
    constexpr std::array<Index, 4> high{2, 6, 3, 7};
    constexpr std::array<Index, 4> front{0, 1, 4, 5};
    constexpr std::array<Index, 4> back{2, 3, 6, 7};
    const Value a = mix<low>(rows[0], rows[1], lanes);
    const Value b = mix<low>(rows[2], rows[3], lanes);
    const Value c = mix<high>(rows[0], rows[1], lanes);
    const Value d = mix<high>(rows[2], rows[3], lanes);
    return {mix<front>(a, b, lanes), mix<back>(a, b, lanes), mix<front>(c, d, lanes),
            mix<back>(c, d, lanes)};
  }

  template <Index First>
  VOXFIT_INLINE static void add_quad(Node<T>* node, const Value& row) {
    Quad quad;
    std::memcpy(&quad, node, sizeof quad);
    quad += __builtin_shufflevector(row, row, First, First + 1, First + 2, First + 3);
    std::memcpy(node, &quad, sizeof quad);
  }

  template <Index... I>
  VOXFIT_INLINE static void add_lanes(Node<T>* nodes, const Id* ids, const Square& rows,
                                      std::index_sequence<I...> /*lanes*/) {
    (add_quad<I / 4 * 4>(nodes + ids[I], rows[I % 4]), ...);
  }
};

}  // namespace voxfit::kernels
