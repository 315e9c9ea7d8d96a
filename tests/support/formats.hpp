// Writers of other programs' files. They go byte by byte, and share nothing with the readers.
#pragma once

#include "tests/support/cases.hpp"

namespace voxfit::test {

/// An 8-bit image's values as another type, in either byte order.
std::string pixel_bytes(const Image& image, PixelType type, bool big_endian = false);
Image slice_of(const Image& image, Index z);

struct TiffOptions {
  PixelType type = PixelType::uint8;
  bool big_endian = false;
  bool one_directory = false;  ///< as ImageJ saves a large stack
  std::string description = {};
};

std::string tiff_file(const Image& image, const TiffOptions& options = {});
std::string png_file(const Image& slice);
std::string bmp_file(const Image& slice);
/// Slice z, stored as 2 * value + 10 with the rescale that undoes it.
std::string dicom_file(const Image& image, Index z, const std::string& series = "1.2.3");
void write_parosol(const Path& file, const Image& image);

/// A NIfTI image of floats whose sform has the given diagonal and shift, in RAS.
struct Nifti {
  Triple<Index> size;
  Point pixdim;
  Point sform;
  Point shift{};
  int channels = 1;
  int intent = 0;
  std::vector<float> planes = {};  ///< one channel after the other

  std::string file() const;
};

}  // namespace voxfit::test
