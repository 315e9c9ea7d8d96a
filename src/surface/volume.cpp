#include "src/surface/volume.hpp"

namespace voxfit::surface {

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

}  // namespace voxfit::surface
