#include "src/read/images/codecs/headers.hpp"

#include <png.h>
#include <zlib.h>

#include <boost/algorithm/string.hpp>
#include <fstream>
#include <map>
#include <sstream>

#include "src/base/errors.hpp"
#include "src/read/images/formats.hpp"

namespace voxfit::images {
namespace {

/// Lines of "key = value" or "key: value", with the keys in lower case and without spaces.
class TextHeader {
 public:
  TextHeader(const std::string& head, char separator) {
    std::istringstream lines(head);
    for (std::string line; std::getline(lines, line);) {
      length_ += line.size() + 1;
      // An NRRD header ends with an empty line, and a MetaImage header with ElementDataFile.
      if (separator == ':' && boost::trim_copy(line).empty()) return;
      const std::size_t end = line.find(separator);
      if (end == std::string::npos) continue;
      const std::string key = boost::to_lower_copy(boost::erase_all_copy(line.substr(0, end), " "));
      values_[boost::trim_copy(key)] = boost::trim_copy(line.substr(end + 1));
      if (has("elementdatafile")) return;
    }
  }

  std::size_t length() const { return length_; }
  bool has(const char* key) const { return values_.contains(key); }
  std::string operator[](const char* key) const { return has(key) ? values_.at(key) : ""; }

 private:
  std::map<std::string, std::string> values_;
  std::size_t length_ = 0;
};

/// The length of the whole zlib or gzip streams that start at `offset`, once unpacked.
double unpacked_bytes(const Path& file, std::size_t offset) {
  std::ifstream packed(file, std::ios::binary);
  packed.seekg(static_cast<std::streamoff>(offset));
  z_stream stream{};
  inflateInit2(&stream, MAX_WBITS + 32);
  std::vector<Bytef> in(1 << 16);
  std::vector<Bytef> out(1 << 18);
  double bytes = 0;
  double whole = 0;
  for (int status = Z_OK; status == Z_OK;) {
    if (stream.avail_in == 0) {
      stream.next_in = in.data();
      stream.avail_in = packed.read(reinterpret_cast<char*>(in.data()), std::ssize(in)).gcount();
    }
    stream.next_out = out.data();
    stream.avail_out = out.size();
    status = inflate(&stream, Z_NO_FLUSH);
    bytes += static_cast<double>(out.size() - stream.avail_out);
    if (status != Z_STREAM_END) continue;
    whole = bytes;
    status = inflateReset(&stream);
  }
  inflateEnd(&stream);
  if (whole > 0) return whole;
  throw InputError("{}: the image is cut off or damaged in its compressed data", file.string());
}

void require_data(const Path& file, const TextHeader& header, const Promise& promise) {
  const std::string named = header["elementdatafile"] + header["datafile"];
  const bool attached = named.empty() || boost::iequals(named, "local");
  const Path data = attached ? file : file.parent_path() / named;
  std::error_code unreadable;
  // The header may name a list or a pattern of data files, whose lengths are left to ITK.
  if (!is_regular_file(data, unreadable)) return;
  const auto is_true = [&](const char* key) { return header[key].find_first_of("Tt1") == 0; };
  const std::string encoding = boost::to_lower_copy(header["encoding"]);
  const bool packed = is_true("compresseddata") || encoding.starts_with("gz");
  const bool plain = (is_true("binarydata") || !header.has("binarydata")) &&
                     (encoding.empty() || encoding == "raw");
  const bool skips =
      (header["headersize"] + header["byteskip"] + header["lineskip"]).find_first_not_of('0') !=
      std::string::npos;
  if (skips || !(packed || plain)) return require_plausible(data, promise);
  const std::size_t offset = attached ? header.length() : 0;
  require_length(data,
                 packed ? unpacked_bytes(data, offset)
                        : static_cast<double>(file_size(data)) - static_cast<double>(offset),
                 promise);
}

}  // namespace

Contents inspect(const Path& file, bool to_the_end) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> stream(gzopen(file.c_str(), "rb"), gzclose);
  Contents contents;
  std::string block(std::size_t{1} << 16, '\0');
  int count = 0;
  while ((count = gzread(stream.get(), block.data(), block.size())) > 0) {
    if (contents.bytes == 0) contents.head = block.substr(0, count);
    contents.bytes += count;
    if (gzdirect(stream.get()) != 0) return {contents.head, file_size(file)};
    if (!to_the_end) break;
  }
  if (count < 0) throw InputError("{}: its compressed data are damaged", file.string());
  return contents;
}

void require_safe_header(const Path& file) {
  if (format_of(file) == Format::meta_image) {
    const std::string dimensions = TextHeader(inspect(file, false).head, '=')["ndims"];
    const double count = std::strtod(dimensions.c_str(), nullptr);
    if (!(count >= 0 && count <= 10))
      throw InputError("{}: cannot have {:g} dimensions", file.string(), count);
  }
  if (format_of(file) != Format::png) return;
  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  if (png_image_begin_read_from_file(&png, file.c_str()) == 0)
    throw InputError("{}: the image is cut off or damaged ({})", file.string(), png.message);
  png_image_free(&png);
}

HeaderFacts examine_text_header(const Path& file, const Promise& promise) {
  const TextHeader header(inspect(file, false).head,
                          format_of(file) == Format::meta_image ? '=' : ':');
  require_data(file, header, promise);
  HeaderFacts facts{.has_spacing = header.has("elementspacing") || header.has("elementsize") ||
                                   header.has("spacings") || header.has("spacedirections"),
                    .ras_vectors = boost::iequals(header["space"], "right-anterior-superior") ||
                                   boost::iequals(header["space"], "RAS")};
  std::istringstream units(header["distanceunits"] + header["spaceunits"] + header["units"]);
  for (std::string unit; units >> unit;) {
    const bool named = unit.find_first_not_of("\"?") != std::string::npos;
    if (!named || boost::icontains(unit, "mm") || boost::icontains(unit, "millim")) continue;
    facts.has_spacing = false;
    facts.contradiction = fmt::format("gives its voxel size in {}", unit);
  }
  return facts;
}

}  // namespace voxfit::images
