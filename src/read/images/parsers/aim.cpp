// Scanco's processed images: the lengths of their sections, a structure, a log, and the voxels.
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <map>

#include "src/base/errors.hpp"
#include "src/read/images/flat_array.hpp"
#include "src/read/images/parsers.hpp"
#include "src/read/images/parsers/aim_packing.hpp"
#include "src/read/images/parsers/scanco.hpp"
#include "src/read/images/promise.hpp"

namespace voxfit::images {
namespace {

constexpr std::size_t longest_log = std::size_t{1} << 24;

struct AimFields {
  bool wide = false;  ///< whether it is of version 030, whose integers have 64 bits
  std::uint32_t type = 0;
  Image::Vector position{};  ///< in voxels
  Image::Size size{};
  Image::Size border{};  ///< of voxels that hold nothing
  Image::Vector spacing{};
  std::string log;
  std::size_t data_offset = 0;
  std::size_t data_length = 0;
};

void read_structure(Bytes& data, std::size_t offset, std::size_t length, AimFields& aim) {
  const BinaryHeader fields(data, offset, length);
  const auto vax = [&](std::size_t at) { return from_vax(fields.at<std::uint32_t>(at)); };
  if (aim.wide && length >= 208) {
    aim.type = fields.at<std::uint32_t>(12);
    aim.position = fields.triple_at<std::int64_t>(16);
    aim.size = fields.size_at<std::int64_t>(40);
    aim.border = fields.size_at<std::int64_t>(64);
    aim.spacing = fields.triple_at<std::int64_t>(184);
    for (double& nanometres : aim.spacing) nanometres /= 1e6;
  } else if (!aim.wide && length == 140) {
    aim.type = fields.at<std::uint32_t>(20);
    aim.position = fields.triple_at<std::int32_t>(24);
    aim.size = fields.size_at<std::int32_t>(36);
    aim.border = fields.size_at<std::int32_t>(48);
    aim.spacing = {vax(108), vax(112), vax(116)};
  } else {
    throw InputError(
        "{}: is an AIM file of another version than 020 or 030; have IPL write it anew",
        data.file().string());
  }
}

AimFields read_aim_fields(Bytes& data) {
  AimFields aim;
  aim.wide = data.text(0, 12) == "AIMDATA_V030";
  const std::size_t start = aim.wide ? 16 : 0;
  const BinaryHeader table(data, start, 32);
  const auto length = [&](std::size_t section) -> std::size_t {
    return aim.wide ? table.at<std::uint64_t>(8 * section) : table.at<std::uint32_t>(4 * section);
  };
  if (length(0) < 16 || length(0) > 64 || length(1) > 1024 || length(2) > longest_log)
    throw InputError("{}: is no AIM file, or its header is damaged", data.file().string());
  read_structure(data, start + length(0), length(1), aim);
  aim.log = data.text(start + length(0) + length(1), length(2));
  aim.data_offset = start + length(0) + length(1) + length(2);
  aim.data_length = length(3);
  return aim;
}

/// Each step of processing adds to the log, so a key's last line holds.
std::string logged(const std::string& log, const std::string& key) {
  const std::size_t found = log.rfind("\n" + key + " ");
  if (found == std::string::npos) return {};
  const std::size_t start = found + key.size() + 1;
  return boost::trim_copy(log.substr(start, log.find('\n', start) - start), std::locale::classic());
}

void read_aim_calibration(const std::string& log, ImageHeader& header) {
  const auto number = [&](const char* key) {
    const std::string text = logged(log, key);
    double value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value);
    return value;
  };
  // A segmentation keeps the scan's calibration in its log, and so does an image that IPL has
  // already rescaled.
  const std::string unit = logged(log, "Parameter units");
  const auto is_in = [&](const char* name) {
    return boost::icontains(unit, name, std::locale::classic());
  };
  const double factor = number("Scaled by factor");
  if (unit.empty() || is_in("1/cm")) {
    calibrate_scanco(factor > 1 ? factor : number("Mu_Scaling"),
                     {number("Density: slope"), number("Density: intercept")},
                     number("HU: mu water"), header);
  } else if (factor > 0 && is_in("mg")) {
    header.to_density = {1 / factor, 0};
  } else if (factor > 0 && is_in("HU")) {
    header.to_hounsfield = {1 / factor, 0};
  }
}

/// Runs leave out the border.
ImageSource open_runs(const ImageHeader& header, const AimFields& aim, Bytes& data, bool binary) {
  ImageHeader inner = header;
  for (std::size_t axis = 0; axis < 3; ++axis) inner.size[axis] -= 2 * aim.border[axis];
  if (std::ranges::max(aim.border) > std::ranges::max(aim.size))
    throw InputError("{}: its header is damaged", data.file().string());
  const ImageSource runs =
      open_flat(inner, aim_runs(data, aim.data_offset, aim.data_length, aim.wide, binary), {});
  const VoxelBox held{{static_cast<long>(aim.border[0]), static_cast<long>(aim.border[1]),
                       static_cast<long>(aim.border[2])},
                      inner.size};
  return {header, [=](const VoxelBox& box) { return runs.read(box.within(held)); }};
}

}  // namespace

ImageSource open_aim(const Path& file) {
  constexpr std::uint32_t vax_floats = 0x00040004;
  constexpr std::uint32_t bit_cubes = 0x00060001;
  constexpr std::uint32_t byte_runs = 0x00080002;
  constexpr std::uint32_t binary_runs = 0x00150001;
  using enum PixelType;
  static const std::map<std::uint32_t, PixelType> types{
      {0x00010001, int8},   {0x000d0001, uint8}, {0x00160001, uint8},   {0x00020002, int16},
      {0x00170002, uint16}, {0x00030004, int32}, {0x001a0004, float32}, {vax_floats, uint32},
      {bit_cubes, int8},    {byte_runs, int8},   {binary_runs, int8}};

  const SharedBytes data = stored_bytes(file);
  const AimFields aim = read_aim_fields(*data);
  if (!types.contains(aim.type))
    throw InputError("{}: its pixel type {:#010x} is not supported", file.string(), aim.type);
  ImageHeader header;
  header.size = aim.size;
  header.type = types.at(aim.type);
  require_size(file, header);
  header.placed = std::ranges::all_of(aim.spacing, [](double edge) { return edge > 0; });
  if (header.placed) header.spacing = aim.spacing;
  for (std::size_t axis = 0; axis < 3 && header.placed; ++axis)
    header.origin[axis] = aim.position[axis] * aim.spacing[axis];
  // One byte cannot hold an attenuation, whatever the log says.
  if (bytes_of(header.type) > 1) read_aim_calibration(aim.log, header);

  if (aim.type == bit_cubes) return open_bit_cubes(header, data, aim.data_offset);
  if (aim.type == byte_runs || aim.type == binary_runs)
    return open_runs(header, aim, *data, aim.type == binary_runs);
  // Other data may follow, so it is the section's length that must match. In version 020, that
  // overflows at 4 GiB.
  if (static_cast<std::uint32_t>(aim.data_length - promised_bytes(header)) != 0) {
    throw InputError("{}: is damaged: its header promises {} bytes of voxels, in a section of {}",
                     file.string(), promised_bytes(header), aim.data_length);
  }
  ImageSource stored = open_flat(header, data, {.offset = aim.data_offset, .ends_file = false});
  if (aim.type != vax_floats) return stored;
  return stored.converted([](double bits) { return from_vax(static_cast<std::uint32_t>(bits)); });
}

}  // namespace voxfit::images
