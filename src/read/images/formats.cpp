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
  std::string name = lower_case(file);
  if (const std::size_t last = name.find_last_not_of("0123456789");
      last != std::string::npos && name[last] == ';')
    name.resize(last);
  return std::ranges::any_of(
      endings, [&](const char* ending) { return name.ends_with(lower_case(ending)); });
}

std::optional<Format> format_of(const Path& file) {
  if (ends_in(file, {".mha", ".mhd"})) return Format::meta_image;
  if (ends_in(file, {".nii", ".nii.gz"})) return Format::nifti;
  if (ends_in(file, {".nrrd", ".nhdr"})) return Format::nrrd;
  if (ends_in(file, {".mrc", ".rec"})) return Format::mrc;
  if (ends_in(file, {".aim"})) return Format::aim;
  if (ends_in(file, {".isq"})) return Format::isq;
  if (ends_in(file, {".png"})) return Format::png;
  if (ends_in(file, {".bmp"})) return Format::bmp;
  if (ends_in(file, {".tif", ".tiff", ".btf", ".tf8", ".tf2"})) return Format::tiff;
  if (ends_in(file, {".h5", ".hdf5"})) return Format::parosol;
  return std::nullopt;
}

bool is_picture(const Path& file) {
  const std::optional<Format> format = format_of(file);
  return format == Format::tiff || format == Format::png || format == Format::bmp;
}

std::vector<double> numbers_in(const Path& file) {
  std::vector<double> numbers;
  bool in_number = false;
  for (const char letter : file.filename().string()) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (is_digit && !in_number) numbers.push_back(0);
    if (is_digit) numbers.back() = 10 * numbers.back() + (letter - '0');
    in_number = is_digit;
  }
  return numbers;
}

std::optional<double> millimetres_in(const std::string& unit) {
  // Micro is written as u, as either letter of Unicode, in Latin-1, and as ImageJ and XML escape
  // it.
  static const std::vector<std::pair<double, std::vector<std::string>>> units{
      {1e-6, {"nm", "nanometer", "nanometre"}},
      {1e-3,
       {"um", "micron", "micrometer", "micrometre", "\u00B5m", "\u03BCm", "\xB5m", "\\u00b5m",
        "&#181;m", "&#xb5;m"}},
      {1, {"mm", "millimeter", "millimetre"}},
      {10, {"cm", "centimeter", "centimetre"}},
      {1e3, {"m", "meter", "metre"}}};
  std::string name = lower_case(unit);
  if (name.size() > 3 && name.ends_with('s')) name.pop_back();
  for (const auto& [millimetres, names] : units) {
    if (std::ranges::count(names, name) > 0) return millimetres;
  }
  return std::nullopt;
}

bool is_dicom(const Path& file) {
  std::string magic(4, ' ');
  std::ifstream(file, std::ios::binary).seekg(128).read(magic.data(), 4);
  return magic == "DICM" || ends_in(file, {".dcm", ".ima"});
}

}  // namespace voxfit::images
