#include "src/read/images/codecs/text_header.hpp"

#include <boost/algorithm/string.hpp>
#include <set>
#include <sstream>
#include <utility>

#include "src/base/errors.hpp"
#include "src/read/images/formats.hpp"
#include "src/read/images/promise.hpp"

namespace voxfit::images {

TextHeader::TextHeader(Path file) : file_(std::move(file)) {
  constexpr std::size_t longest_header = std::size_t{1} << 20;
  const bool is_nrrd = format_of(file_) == Format::nrrd;
  std::istringstream lines(stored_bytes(file_)->text(0, longest_header));
  // An NRRD header ends with an empty line, and a MetaImage header with ElementDataFile.
  for (std::string line; !has("elementdatafile") && std::getline(lines, line);) {
    length_ += line.size() + 1;
    if (is_nrrd && (line.empty() || line == "\r")) break;
    const std::size_t end = line.find_first_of(is_nrrd ? ":" : ":=");
    // In NRRD, ":=" marks a key of the user's own.
    if (end == std::string::npos || line.substr(end, 2) == ":=") continue;
    const std::string key = lower_case(boost::erase_all_copy(line.substr(0, end), " "));
    values_[boost::trim_copy(key)] = boost::trim_copy(line.substr(end + 1));
  }
  const double dimensions = std::strtod((*this)["ndims"].c_str(), nullptr);
  if (!(dimensions >= 0 && dimensions <= 10))
    throw InputError("{}: cannot have {:g} dimensions", file_.string(), dimensions);
}

void TextHeader::amend(ImageHeader& header) const {
  const TextHeader& text = *this;
  if (!has("elementspacing") && !has("elementsize") && !has("spacings") && !has("spacedirections"))
    header.spacing.reset();
  header.placed = header.spacing || header.axes != Image{}.axes;
  if (boost::iequals(text["space"], "right-anterior-superior") ||
      boost::iequals(text["space"], "RAS"))
    header.vectors = Vectors::ras;

  std::istringstream frame(boost::replace_all_copy(
      boost::erase_all_copy(boost::erase_all_copy(text["measurementframe"], "("), ")"), ",", " "));
  double entry = 0;
  for (int i = 0; header.channels > 1 && frame >> entry; ++i) {
    if (std::abs(entry - (i % 4 == 0 ? 1 : 0)) > 1e-6)
      throw InputError(
          "{}: its vectors have a measurement frame of their own; save them along its space's axes",
          file_.string());
  }
  if (lower_case(text["encoding"]).starts_with("bz"))
    throw InputError("{}: is packed by bzip2, which ITK lacks; save it with gzip", file_.string());

  const std::string stated = text["distanceunits"] + text["spaceunits"] + text["units"];
  std::istringstream words(boost::replace_all_copy(stated, "\"", " "));
  std::set<std::optional<double>> units;
  for (std::string word; words >> word;) {
    if (word.find_first_not_of('?') != std::string::npos) units.insert(millimetres_in(word));
  }
  if (units.empty()) return;
  if (const std::optional<double> unit = *units.begin(); unit && units.size() == 1) {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (header.spacing) (*header.spacing)[axis] *= *unit;
      header.origin[axis] *= *unit;
    }
    return;
  }
  header.spacing.reset();
  header.spacing_doubt = fmt::format("gives its voxel size in {}", stated);
  if (header.origin != Image::Vector{})
    header.origin_doubt = fmt::format("gives its origin in {}", stated);
}

std::optional<FlatData> TextHeader::find_data(const ImageFacts& header) const {
  const TextHeader& text = *this;
  const std::string named = text["elementdatafile"] + text["datafile"];
  const bool attached = named.empty() || boost::iequals(named, "local");
  const Path data = attached ? file_ : file_.parent_path() / named;
  std::error_code unreadable;
  if (!is_regular_file(data, unreadable)) return std::nullopt;

  const std::string encoding = lower_case(text["encoding"]);
  const bool packed = is_true("compresseddata") || encoding.starts_with("gz");
  const bool plain = !packed && (is_true("binarydata") || !has("binarydata")) &&
                     (encoding.empty() || encoding == "raw");
  const double skip = std::strtod((text["headersize"] + text["byteskip"]).c_str(), nullptr);
  const bool skips_simply = skip == 0 || (plain && !attached && skip >= -1 && skip < 1e15);
  if (!(packed || plain) || !skips_simply || std::strtod(text["lineskip"].c_str(), nullptr) != 0) {
    require_plausible(data, static_cast<double>(promised_bytes(header)));
    return std::nullopt;
  }
  FlatData flat{stored_bytes(data), {attached ? length_ : 0}};
  flat.layout.big_endian =
      lower_case(text["endian"]) == "big" ||
      is_true(has("binarydatabyteordermsb") ? "binarydatabyteordermsb" : "elementbyteordermsb");
  flat.layout.ends_file = skip == 0;
  if (packed) flat.bytes = inflated_bytes(flat.bytes, std::exchange(flat.layout.offset, 0));
  if (skip > 0) flat.layout.offset = static_cast<std::size_t>(skip);
  // A skip of -1 puts the voxels at the file's end.
  if (skip < 0)
    flat.layout.offset = std::max(file_size(data), promised_bytes(header)) - promised_bytes(header);
  return flat;
}

}  // namespace voxfit::images
