#include "src/read/images/nrecon_log.hpp"

#include <boost/algorithm/string.hpp>
#include <charconv>
#include <map>
#include <sstream>

#include "src/base/files.hpp"
#include "src/read/images/formats.hpp"

namespace voxfit::images {
namespace {

constexpr std::size_t longest_nrecon_log = std::size_t{1} << 24;

/// The numbers of a log, by section and key in lower case, as in "[reconstruction]pixel size (um)".
std::map<std::string, double> logged_numbers(const Path& log) {
  std::map<std::string, double> numbers;
  std::istringstream lines(lower_case(read_file(log, longest_nrecon_log)));
  std::string section;
  const auto trimmed = [](const std::string& text) {
    return boost::trim_copy(text, std::locale::classic());
  };
  for (std::string line; std::getline(lines, line);) {
    const std::size_t sign = line.find('=');
    if (sign == std::string::npos) {
      if (const std::size_t start = line.find('['); start != std::string::npos)
        section = trimmed(line.substr(start));
      continue;
    }
    // Windows may be set to a decimal comma.
    const std::string value = boost::replace_all_copy(trimmed(line.substr(sign + 1)), ",", ".");
    std::from_chars(value.data(), value.data() + value.size(),
                    numbers[section + trimmed(line.substr(0, sign))]);
  }
  return numbers;
}

}  // namespace

std::optional<Path> find_nrecon_log(const Path& slice) {
  const std::string name = lower_case(slice.stem());
  std::optional<Path> best;
  std::vector<Path> reconstructions;
  std::error_code unreadable;
  for (const auto& entry :
       std::filesystem::directory_iterator(absolute(slice).parent_path(), unreadable)) {
    const Path& file = entry.path();
    if (lower_case(file.filename()).ends_with("_rec.log")) reconstructions.push_back(file);
    // The log of the projections has a shorter name, and may have been renamed with the slices.
    if (ends_in(file, {".log"}) && name.starts_with(lower_case(file.stem())) &&
        (!best || file.string().size() > best->string().size()))
      best = file;
  }
  return !best && reconstructions.size() == 1 ? reconstructions[0] : best;
}

void read_nrecon_log(const Path& slice, ImageHeader& header) {
  const std::optional<Path> log = find_nrecon_log(slice);
  if (!log) return;
  std::map<std::string, double> numbers = logged_numbers(*log);
  // "Image Pixel Size" is that of the projections, before any undersampling.
  const double pixel = numbers["[reconstruction]pixel size (um)"] / 1e3;
  if (!(pixel > 0)) return;
  const double width = numbers["[reconstruction]result image width (pixels)"];
  const double height = numbers["[reconstruction]result image height (pixels)"];
  const double step = std::max(numbers["[reconstruction]section to section step"], 1.0);
  const std::string name = log->filename();
  if (step != 1 || header.number_step != 1 || numbers["[reconstruction]undersampling factor"] > 1) {
    header.spacing_doubt = fmt::format(
        "{} gives pixels of {:g} mm, but the slices are undersampled or skip sections, in steps of "
        "{:g}",
        name, pixel, std::max(step, header.number_step));
  } else {
    header.spacing = {pixel, pixel, pixel};
  }
  if (width > 0 && (width != static_cast<double>(header.size[0]) ||
                    height != static_cast<double>(header.size[1]))) {
    header.remarks_on_spacing = true;
    header.remark = fmt::format(
        "its slices have {} x {} pixels, and {} describes {:g} x {:g}. They are taken as cropped, "
        "with its pixels of {:g} mm; if they were resized, give 'spacing'",
        header.size[0], header.size[1], name, width, height, pixel);
  }
}

}  // namespace voxfit::images
