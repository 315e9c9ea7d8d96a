// What an image's file says beside its voxels.
#pragma once

#include "voxfit/data.hpp"

namespace voxfit {

/// In the order of Image::Voxels.
enum class PixelType { uint8, int8, uint16, int16, uint32, int32, uint64, int64, float32, float64 };

/// What the three channels of a field hold.
enum class Vectors { lps, ras, ras_positions };

/// What became of a picture's palette. `none` stands for one whose greys are its indices too.
enum class PaletteUse { none, indices, greys };

/// A scanner's calibration: value = slope * stored + intercept.
struct Rescaling {
  double slope = 1;
  double intercept = 0;
};

/// The part of a header that is plain bytes. The first five are as in Image.
struct ImageFacts {
  Image::Size size{1, 1, 1};
  std::optional<Image::Vector> spacing = {};
  Image::Vector origin{};
  std::array<Image::Vector, 3> axes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  std::size_t channels = 1;
  PixelType type = PixelType::uint8;

  bool placed = false;  ///< whether the format has an origin and axes
  Vectors vectors = Vectors::lps;
  PaletteUse palette = PaletteUse::none;
  bool remarks_on_spacing = false;  ///< whether the case's own settles the remark
  /// For DICOM slices whose names or numbers disagree with their positions: whether a program that
  /// goes by the files stacks them the other way round.
  std::optional<bool> files_reversed = {};
  /// The number in the name of a folder's first slice, and the step to the next one's.
  double first_number = 0;
  double number_step = 1;
  /// From the stored values to mg HA/cm^3, and to Hounsfield units.
  std::optional<Rescaling> to_density = {};
  std::optional<Rescaling> to_hounsfield = {};
};

struct ImageHeader : ImageFacts {
  /// Why the voxel size or the origin cannot be believed, unless these are empty. The case's own
  /// settles such a doubt.
  std::string spacing_doubt = {};
  std::string origin_doubt = {};
  std::string remark = {};  ///< for a warning, unless it is empty
};

}  // namespace voxfit
