// Folders of slices: which files belong to the scan, and in which order.
#include <fnmatch.h>

#include <algorithm>
#include <cmath>

#include "src/base/errors.hpp"
#include "src/base/files.hpp"
#include "src/read/images/readers.hpp"

namespace voxfit::images {
namespace {

/// A picture's name, split into its numbers and the rest.
struct SliceName {
  std::vector<double> numbers;
  std::string pattern;  ///< in lower case, with * for each number
  Path file;

  explicit SliceName(Path path) : file(std::move(path)) {
    constexpr const char* digits = "0123456789";
    pattern = lower_case(name());
    for (std::size_t at = 0; (at = pattern.find_first_of(digits, at)) != std::string::npos;) {
      const std::size_t length = pattern.find_first_not_of(digits, at) - at;
      numbers.push_back(std::stod(pattern.substr(at, length)));
      pattern.replace(at, length, "*");
    }
  }

  std::string name() const { return file.filename().string(); }
};

/// The files in the order of their names, without hidden ones.
std::vector<Path> list_files(const Path& folder_or_pattern) {
  const bool whole = is_directory(folder_or_pattern);
  const Path folder = whole ? folder_or_pattern : folder_or_pattern.parent_path();
  const std::string pattern = whole ? "*" : folder_or_pattern.filename().string();
  std::error_code error;
  std::vector<Path> files;
  for (const auto& entry :
       std::filesystem::directory_iterator(folder.empty() ? "." : folder, error)) {
    if (entry.is_directory()) continue;
    if (fnmatch(pattern.c_str(), entry.path().filename().c_str(), FNM_PERIOD) == 0)
      files.push_back(entry.path());
  }
  if (error) throw InputError("{}: cannot be read: {}", folder.string(), error.message());
  std::sort(files.begin(), files.end());
  return files;
}

void require_one_series(const std::vector<SliceName>& slices, const std::string& folder) {
  for (const SliceName& slice : slices) {
    if (slice.pattern == slices[0].pattern) continue;
    throw InputError(
        "{}: {} and {} are not of one series; choose the slices with a *, as in \"scan/rec0*.bmp\"",
        folder, slices[0].name(), slice.name());
  }
}

/// The first number that varies among the slices' names must rise in equal steps.
void require_no_gap(const std::vector<SliceName>& slices, const std::string& folder) {
  if (slices.size() < 2) return;
  const auto& first = slices.front().numbers;
  const auto varying =
      std::min(std::ranges::mismatch(first, slices.back().numbers).in1 - first.begin(),
               std::ssize(first) - 1);
  const auto number = [&](std::size_t z) { return varying < 0 ? 0 : slices[z].numbers[varying]; };
  double step = HUGE_VAL;
  for (std::size_t z = 1; z < slices.size(); ++z) {
    step = std::min(step, number(z) - number(z - 1));
    if (step > 0) continue;
    throw InputError("{}: {} and {} have the same number", folder, slices[z - 1].name(),
                     slices[z].name());
  }
  for (std::size_t z = 1; z < slices.size(); ++z) {
    if (number(z) - number(z - 1) == step) continue;
    throw InputError("{}: slice {} is missing: there is a gap between {} and {}", folder,
                     number(z - 1) + step, slices[z - 1].name(), slices[z].name());
  }
}

Image stack_pictures(std::vector<SliceName> slices, const Path& folder) {
  std::stable_sort(slices.begin(), slices.end(),
                   [](const auto& a, const auto& b) { return a.numbers < b.numbers; });
  // An unnumbered picture in another format than the slices' is a scanner's preview.
  const SliceName last = slices.back();
  std::erase_if(slices, [&](const SliceName& slice) {
    return slice.numbers.empty() && !last.numbers.empty() &&
           !ends_in(slice.file, {last.file.extension().c_str()});
  });
  require_one_series(slices, folder.string());
  require_no_gap(slices, folder.string());

  // The slices of a series have one extension, so one process reads them all.
  CodecProcess codec(codec_for(slices[0].file).value());
  const auto read_picture = [&](const Path& file) {
    require_file(file);
    return codec.read({file});
  };
  Image first = read_picture(slices[0].file);
  if (slices.size() == 1) return first;
  Image volume = blank_image(folder, {first.size[0], first.size[1], slices.size()}, type_of(first));
  for (std::size_t z = 0; z < slices.size(); ++z)
    put_slice(volume, z, read_picture(slices[z].file), slices[z].file);
  return volume;
}

}  // namespace

Image read_folder(const Path& folder_or_pattern) {
  std::vector<SliceName> pictures;
  std::vector<Path> series;
  for (const Path& file : list_files(folder_or_pattern)) {
    if (is_picture(file)) {
      pictures.emplace_back(file);
    } else if (file.filename() != "DICOMDIR" && is_dicom(file)) {
      series.push_back(file);
    }
  }
  if (pictures.empty() && series.empty()) {
    throw InputError("{}: holds no TIFF, PNG, BMP or DICOM slice", folder_or_pattern.string());
  }
  if (pictures.size() > 1 && series.size() > 1) {
    throw InputError(
        "{}: holds both pictures and DICOM files; choose with a *, as in \"scan/*.dcm\"",
        folder_or_pattern.string());
  }
  if (pictures.size() > series.size())
    return stack_pictures(std::move(pictures), folder_or_pattern);
  return CodecProcess(Codec::dicom).read(series);
}

}  // namespace voxfit::images
