// A solution as compressed VTK image data, for ParaView.
#pragma once

#include "src/write/fields.hpp"

namespace voxfit {

/// Covers the solid's bounding box, with zeros in the void. Vectors and tensors are in physical
/// space. Where the model is split, all ranks call it, and the first one's file is the whole.
void write_vti(const Path& file, const Fields& fields);

}  // namespace voxfit
