// A solution as compressed VTK image data, for ParaView.
#pragma once

#include "src/specimen/specimen.hpp"

namespace voxfit {

/// Covers the solid's bounding box, with zeros in the void. Vectors and tensors are in physical
/// space. Where the model is split, all ranks call it, and the first one's file is the whole.
void write_vti(const Path& file, const Specimen& specimen, const std::vector<Material>& materials,
               const fem::Field& displacements);

}  // namespace voxfit
