// A solution as compressed VTK image data, for ParaView.
#pragma once

#include "src/write/fields.hpp"

namespace voxfit {

/// Covers the solid's bounding box, with zeros in the void. Vectors and tensors are in physical
/// space. Where the model is split, all ranks call it, and the first one's file is the whole.
void write_vti(const Path& file, const Fields& fields);

inline constexpr std::array tensor_components{"xx", "yy", "zz", "xy", "yz", "xz"};

/// In the mesh's frame.
struct PointGrid {
  Triple<Index> size;
  Eigen::Vector3d first, spacing;
};

struct GridArray : Quantity {
  Eigen::MatrixXf values;  ///< a column for each point
};

/// Values at all points of a grid.
void write_grid_vti(const Path& file, const Frame& frame, const PointGrid& grid,
                    const std::vector<GridArray>& values);

}  // namespace voxfit
