#include "src/read/images/formats.hpp"

#include <algorithm>
#include <fstream>
#include <locale>

namespace voxfit::images {

std::string lower_case(std::string name) {
  for (char& letter : name) letter = std::tolower(letter, std::locale::classic());
  return name;
}

bool ends_in(const Path& file, std::initializer_list<const char*> endings) {
  const std::string name = lower_case(file);
  return std::ranges::any_of(
      endings, [&](const char* ending) { return name.ends_with(lower_case(ending)); });
}

std::optional<Format> format_of(const Path& file) {
  if (ends_in(file, {".mha", ".mhd"})) return Format::meta_image;
  if (ends_in(file, {".nii", ".nii.gz"})) return Format::nifti;
  if (ends_in(file, {".nrrd", ".nhdr"})) return Format::nrrd;
  if (ends_in(file, {".mrc", ".rec"})) return Format::mrc;
  if (ends_in(file, {".png"})) return Format::png;
  if (ends_in(file, {".bmp"})) return Format::bmp;
  if (ends_in(file, {".tif", ".tiff"})) return Format::tiff;
  if (ends_in(file, {".h5", ".hdf5"})) return Format::parosol;
  return std::nullopt;
}

std::optional<Codec> codec_for(const Path& file) {
  const std::optional<Format> format = format_of(file);
  if (!format) return std::nullopt;
  if (format == Format::tiff) return Codec::tiff;
  if (format == Format::parosol) return Codec::parosol;
  return Codec::itk;
}

bool is_picture(const Path& file) {
  const std::optional<Format> format = format_of(file);
  return format == Format::tiff || format == Format::png || format == Format::bmp;
}

bool is_dicom(const Path& file) {
  std::string magic(4, ' ');
  std::ifstream(file, std::ios::binary).seekg(128).read(magic.data(), 4);
  return magic == "DICM" || ends_in(file, {".dcm", ".ima"});
}

}  // namespace voxfit::images
