#include "src/read/images/palette.hpp"

#include <fmt/format.h>

namespace voxfit::images {

void judge_palette(std::vector<Colour> palette, PaletteUse usual, ImageHeader& header) {
  const bool is_ramp =
      palette.size() == 256 &&
      (std::ranges::is_sorted(palette) ||
       (std::ranges::is_sorted(palette, std::greater()) && palette[127] != Colour{}));
  // Writers fill up a short palette with black.
  while (palette.size() > 1 && palette.back() == Colour{}) palette.pop_back();
  bool is_grey = true;
  bool is_identity = true;
  for (std::size_t i = 0; i < palette.size(); ++i) {
    is_grey &= palette[i][0] == palette[i][1] && palette[i][0] == palette[i][2];
    is_identity &= palette[i][0] == i;
  }
  if (is_grey && is_identity) return;
  header.palette = !is_grey || is_ramp ? PaletteUse::indices : usual;
  const bool rises = palette[0] == Colour{} && std::ranges::is_sorted(palette);
  if (!is_grey || is_ramp || rises) return;
  header.remark = fmt::format(
      "its palette's greys do not rise with its indices, and the {} are taken for its values; save "
      "it without a palette to be sure",
      usual == PaletteUse::greys ? "greys" : "indices");
}

void apply_palette(const std::vector<Colour>& palette, PaletteUse use, Image::Voxels& voxels) {
  if (use != PaletteUse::greys) return;
  for (std::uint8_t& value : std::get<std::vector<std::uint8_t>>(voxels))
    value = value < palette.size() ? palette[value][0] : 0;
}

}  // namespace voxfit::images
