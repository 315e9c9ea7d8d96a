// The order in which a device takes a level's elements.
#pragma once

#include "fem/mesh.hpp"
#include "kernels/device.hpp"

namespace voxfit::fem {

struct ElementOrder {
  kernels::Schedule schedule;
  std::vector<Id> elements;  ///< for each slot on the device; no_id for padding
};

/// Cuts the box into patches, and colours them by the parity of their indices: patches of one
/// colour do not touch. On a CPU a patch is a bundle of rows, and on a GPU it is one cell. The
/// result does not depend on the number of threads. `cells` is sorted, and may repeat.
ElementOrder order_elements(kernels::Device& device, const std::vector<Cell>& cells);

/// Lays out value_of(element, field) for kernels::blocked. Padding repeats the last element before
/// it, so that it adds its zeros to nodes of its own task.
template <class T, class ValueOf>
kernels::Buffer<T> upload_blocked(kernels::Device& device, const std::vector<Id>& elements,
                                  Index fields, const ValueOf& value_of) {
  std::vector<T> values(elements.size() * fields);
  Id element = 0;
  for (Index slot = 0; slot < elements.size(); ++slot) {
    if (elements[slot] != no_id) element = elements[slot];
    for (Index field = 0; field < fields; ++field) {
      values[kernels::blocked(slot, field, fields)] = value_of(element, field);
    }
  }
  return {device, values};
}

}  // namespace voxfit::fem
