// Whether the values of a picture with a palette are its indices, or the palette's greys.
#pragma once

#include "src/read/images/pixels.hpp"

namespace voxfit::images {

using Colour = std::array<std::uint8_t, 3>;

/// Colours and a ramp over all 256 indices only choose how the indices are shown, as ImageJ's
/// inverting table does. Other greys are how a compressor stores a grey picture, or how an editor
/// shows labels: `usual` is what the format's writers mostly mean. Remarks on a doubtful one.
void judge_palette(std::vector<Colour> palette, PaletteUse usual, ImageHeader& header);

/// Replaces indices of 8 bits by their greys, where the header says so.
void apply_palette(const std::vector<Colour>& palette, PaletteUse use, Image::Voxels& voxels);

}  // namespace voxfit::images
