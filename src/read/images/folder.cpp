#include "src/read/images/folder.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "src/base/errors.hpp"
#include "src/base/files.hpp"
#include "src/read/images/codec_process.hpp"
#include "src/read/images/formats.hpp"
#include "src/read/images/nrecon_log.hpp"
#include "src/read/images/picture_stack.hpp"

namespace voxfit::images {
namespace {

/// A picture's name, split into its numbers and the rest.
struct SliceName {
  std::vector<double> numbers;
  std::string pattern;  ///< in lower case, with * for each number
  Path file;

  explicit SliceName(Path path) : numbers(numbers_in(path)), file(std::move(path)) {
    constexpr const char* digits = "0123456789";
    pattern = lower_case(name());
    for (std::size_t at = 0; (at = pattern.find_first_of(digits, at)) != std::string::npos;)
      pattern.replace(at, pattern.find_first_not_of(digits, at) - at, "*");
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
  if (error) refuse_unreadable(folder, error.value());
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

/// The first number that varies among the slices' names must rise in equal steps. Returns its start
/// and its step.
std::pair<double, double> find_numbering(const std::vector<SliceName>& slices,
                                         const std::string& folder) {
  if (slices.size() < 2) return {0, 1};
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
  return {number(0), step};
}

/// Whether a picture is one that a scanner leaves beside its slices, of which `slice` is one.
bool is_preview(const SliceName& picture, const SliceName& slice) {
  // NRecon's: a shadow projection, a trial slice, and the mean of the projections.
  for (const char* mark : {"_spr.", "_pp*.", "_arc."}) {
    if (picture.pattern.find(mark) != std::string::npos && picture.pattern != slice.pattern)
      return true;
  }
  return picture.numbers.empty() && !slice.numbers.empty() &&
         !ends_in(picture.file, {slice.file.extension().c_str()});
}

/// One of the pictures whose pattern is the commonest.
SliceName typical_of(const std::vector<SliceName>& pictures) {
  std::map<std::string, std::size_t> counts;
  for (const SliceName& picture : pictures) ++counts[picture.pattern];
  return std::ranges::max(pictures, {}, [&](const SliceName& picture) {
    return std::pair(counts[picture.pattern], picture.numbers.size());
  });
}

ImageSource open_slices(std::vector<SliceName> slices, const Path& folder) {
  const SliceName typical = typical_of(slices);
  std::erase_if(slices, [&](const SliceName& picture) { return is_preview(picture, typical); });
  // NRecon may write into the folder of the projections, which are numbered too.
  const auto is_reconstructed = [](const SliceName& picture) {
    return picture.pattern.find("_rec*.") != std::string::npos;
  };
  if (const auto found = std::ranges::find_if(slices, is_reconstructed);
      found != slices.end() && find_nrecon_log(found->file))
    std::erase_if(slices, std::not_fn(is_reconstructed));
  std::ranges::stable_sort(slices, {}, &SliceName::numbers);
  require_one_series(slices, folder.string());
  const auto [first, step] = find_numbering(slices, folder.string());
  if (slices.size() == 1) return open_picture(slices[0].file);

  std::vector<Path> files(slices.size());
  std::ranges::transform(slices, files.begin(), &SliceName::file);
  ImageSource stack = open_pictures(files);
  stack.header().first_number = first;
  stack.header().number_step = step;
  read_nrecon_log(files[0], stack.header());
  return stack;
}

}  // namespace

ImageSource open_folder(const Path& folder_or_pattern) {
  std::vector<SliceName> pictures;
  std::vector<Path> series;
  for (const Path& file : list_files(folder_or_pattern)) {
    if (is_picture(file)) {
      pictures.emplace_back(file);
    } else if (file.filename() != "DICOMDIR" && is_dicom(file)) {
      require_file(file);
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
  if (pictures.size() > series.size()) return open_slices(std::move(pictures), folder_or_pattern);
  return open_with(Codec::dicom, series);
}

}  // namespace voxfit::images
