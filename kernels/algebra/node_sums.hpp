// What becomes of the forces that elements put on their nodes.
#pragma once

#include "kernels/runtime/portable.hpp"

namespace voxfit::kernels {

/// Every device can add the sums to a vector, which `added_to` asks for. A GPU has a node's whole
/// sum in one thread, so there it may also overwrite a vector, or go straight on to a Jacobi step:
///
///   result = start + sum,   or   result = solution + gain D^-1 (start + sum).
template <class T>
struct NodeSums {
  Node<T>* result;
  const Node<T>* start = nullptr;  ///< null for zero
  const Node<T>* inverse_diagonal = nullptr;
  const Node<T>* solution = nullptr;
  T gain = 0;

  VOXFIT_INLINE void put(Id node, Node<T> sum) const {
    if (start != nullptr) sum += start[node];
    if (solution != nullptr) sum = solution[node] + gain * (inverse_diagonal[node] * sum);
    result[node] = sum;
  }
};

template <class T>
NodeSums<T> added_to(Node<T>* nodes) {
  return {nodes, nodes};
}

}  // namespace voxfit::kernels
