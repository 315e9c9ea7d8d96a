#include "src/surface/volume.hpp"

#include <exception>

namespace voxfit::surface {

Box Box::grown(const Size& margin, const Box& limit) const {
  Box box;
  for (Index axis = 0; axis < 3; ++axis) {
    const auto more = static_cast<long>(margin[axis]);
    box.first[axis] = std::max(first[axis] - more, limit.first[axis]);
    box.size[axis] = std::min(end(axis) + more, limit.end(axis)) - box.first[axis];
  }
  return box;
}

Box Box::within(const Box& outer) const {
  return {{first[0] - outer.first[0], first[1] - outer.first[1], first[2] - outer.first[2]}, size};
}

std::vector<Box> tiles_of(const Size& size, Index edge) {
  std::vector<Box> tiles;
  for (Index z = 0; z < size[2]; z += edge) {
    for (Index y = 0; y < size[1]; y += edge) {
      for (Index x = 0; x < size[0]; x += edge) {
        tiles.push_back({{static_cast<long>(x), static_cast<long>(y), static_cast<long>(z)},
                         {std::min(edge, size[0] - x), std::min(edge, size[1] - y),
                          std::min(edge, size[2] - z)}});
      }
    }
  }
  return tiles;
}

void in_parallel(Index count, const std::function<void(Index)>& work) {
  std::vector<std::exception_ptr> failures(count);
#pragma omp parallel for schedule(dynamic)
  for (Index i = 0; i < count; ++i) {
    try {
      work(i);
    } catch (...) {
      failures[i] = std::current_exception();
    }
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace voxfit::surface
