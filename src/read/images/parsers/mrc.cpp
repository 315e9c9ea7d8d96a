// MRC2014, and the older files that lack its stamps.
#include <cmath>
#include <map>

#include "src/base/errors.hpp"
#include "src/read/images/flat_array.hpp"
#include "src/read/images/parsers.hpp"

namespace voxfit::images {
namespace {

/// Offsets, by the standard's names.
namespace mrc {
constexpr std::size_t length = 1024, nx = 0, mode = 12, nxstart = 16, mx = 28, cella = 40,
                      mapc = 64, dmin = 76, dmax = 80, nsymbt = 92, nversion = 108,
                      imod_stamp = 152, imod_flags = 156, origin = 196;
}  // namespace mrc

constexpr int half_precision_mode = 12;

/// The standard calls them signed, and many programs store 0 to 255 all the same.
bool has_signed_bytes(const BinaryHeader& fields) {
  const auto least = fields.at<float>(mrc::dmin);
  const auto most = fields.at<float>(mrc::dmax);
  if (least <= most && (least < 0 || most > 127)) return least < 0;
  if (fields.text_at(mrc::imod_stamp, 4) == "IMOD")
    return (fields.at<std::uint32_t>(mrc::imod_flags) & 1U) != 0;
  return fields.at<std::int32_t>(mrc::nversion) / 10 == 2014;
}

void read_mrc_geometry(const BinaryHeader& fields, ImageHeader& header) {
  // The axis of space that columns, rows and sections run along, from 1.
  Image::Size along = fields.size_at<std::int32_t>(mrc::mapc);
  if (!std::ranges::is_permutation(along, Image::Size{1, 2, 3})) along = {1, 2, 3};
  const Image::Vector cell = fields.triple_at<float>(mrc::cella);
  const Image::Vector samples = fields.triple_at<std::int32_t>(mrc::mx);
  Image::Vector spacing{};
  for (std::size_t index = 0; index < 3; ++index) {
    const std::size_t axis = along[index] - 1;
    spacing[index] = cell[axis] / samples[axis];
    header.axes[index] = Image{}.axes[axis];
  }
  if (std::ranges::all_of(spacing, [](double edge) { return edge > 0 && std::isfinite(edge); }))
    header.spacing = spacing;
  // No scanner has voxels of so many mm, and one of a micrometre has ten thousand angstroms.
  header.remarks_on_spacing = header.spacing && spacing[0] > 100;
  if (header.remarks_on_spacing)
    header.remark = fmt::format(
        "its voxel size of {:g} is taken as mm; if it is in angstroms, give 'spacing'", spacing[0]);
  header.placed = header.spacing || header.axes != Image{}.axes;

  header.origin = fields.triple_at<float>(mrc::origin);
  const Image::Vector start = fields.triple_at<std::int32_t>(mrc::nxstart);
  if (header.origin != Image::Vector{} || !header.spacing) return;
  for (std::size_t index = 0; index < 3; ++index)
    header.origin[along[index] - 1] = start[index] * spacing[index];
}

}  // namespace

ImageSource open_mrc(const Path& file) {
  const SharedBytes data = stored_bytes(file);
  BinaryHeader fields(*data, 0, mrc::length);
  // The stamp of the byte order is often missing, and no allowed size reads as one in both orders.
  fields.big_endian = fields.at<std::uint32_t>(mrc::nx) > 0xFFFF;

  using enum PixelType;
  const std::map<int, PixelType> types{{0, has_signed_bytes(fields) ? int8 : uint8},
                                       {1, int16},
                                       {2, float32},
                                       {6, uint16},
                                       {half_precision_mode, uint16}};
  const int mode = fields.at<std::int32_t>(mrc::mode);
  if (!types.contains(mode)) {
    throw InputError(
        "{}: its mode {} is not one of grey values (0, 1, 2, 6 or 12), or it is no MRC file; a raw "
        "volume needs its 'shape' and 'type' in [image]",
        file.string(), mode);
  }
  ImageHeader header;
  header.size = fields.size_at<std::int32_t>(mrc::nx);
  header.type = types.at(mode);
  read_mrc_geometry(fields, header);
  const ImageSource stored = open_flat(
      header, data, {mrc::length + fields.at<std::uint32_t>(mrc::nsymbt), fields.big_endian});
  return mode == half_precision_mode ? stored.converted(from_half) : stored;
}

}  // namespace voxfit::images
