// Scanco's reconstructions: blocks of 512 bytes with a header, and then values of 16 bits.
#include "src/base/errors.hpp"
#include "src/read/images/flat_array.hpp"
#include "src/read/images/parsers.hpp"
#include "src/read/images/parsers/scanco.hpp"

namespace voxfit::images {
namespace {

constexpr std::size_t isq_block = 512;

/// Offsets in the first block, in an entry of the directory that follows, and in the calibration.
namespace isq {
constexpr std::size_t type = 16, voxels = 44, micrometres = 56, mu_scaling = 88, more_blocks = 508;
constexpr std::size_t entry_length = 128, entry_name = 8, entry_blocks = 24;
constexpr std::size_t slope = 664, intercept = 672, mu_water = 688;
}  // namespace isq

/// The offset of the section that the directory calls Calibration.
std::optional<std::size_t> find_calibration(Bytes& data, std::size_t end) {
  if (end < 4 * isq_block) return std::nullopt;
  const bool has_title =
      BinaryHeader(data, isq_block, isq_block).text_at(isq::entry_name, 16) == "MultiHeader";
  std::size_t offset = (has_title ? 2 : 1) * isq_block;
  const BinaryHeader directory(data, offset, isq_block);
  offset += isq_block;
  for (std::size_t entry = 0; entry < isq_block && offset + 2 * isq_block <= end;
       entry += isq::entry_length) {
    if (directory.text_at(entry + isq::entry_name, 16) == "Calibration") return offset;
    offset += directory.at<std::uint32_t>(entry + isq::entry_blocks) * isq_block;
  }
  return std::nullopt;
}

}  // namespace

ImageSource open_isq(const Path& file) {
  const SharedBytes data = stored_bytes(file);
  const BinaryHeader fields(*data, 0, isq_block);
  if (fields.text_at(0, 16) != "CTDATA-HEADER_V1")
    throw InputError("{}: is no ISQ file, or its header is damaged", file.string());
  constexpr int reconstruction = 3;
  if (const int type = fields.at<std::int32_t>(isq::type); type != reconstruction) {
    throw InputError("{}: is of Scanco's type {}, and a reconstructed scan is of type {}",
                     file.string(), type, reconstruction);
  }
  ImageHeader header;
  header.size = fields.size_at<std::int32_t>(isq::voxels);
  header.type = PixelType::int16;
  // The positions of the AIM files that are cut from it count from its first voxel.
  header.placed = true;
  Image::Vector spacing = fields.triple_at<std::int32_t>(isq::micrometres);
  for (std::size_t axis = 0; axis < 3; ++axis)
    spacing[axis] /= 1e3 * static_cast<double>(header.size[axis]);
  if (std::ranges::min(spacing) > 0) header.spacing = spacing;

  const std::size_t start = isq_block + fields.at<std::uint32_t>(isq::more_blocks) * isq_block;
  if (const auto offset = find_calibration(*data, start)) {
    const BinaryHeader section(*data, *offset, 2 * isq_block);
    const auto number = [&](std::size_t at) { return from_vax(section.at<std::uint64_t>(at)); };
    calibrate_scanco(fields.at<std::int32_t>(isq::mu_scaling),
                     {number(isq::slope), number(isq::intercept)}, number(isq::mu_water), header);
  }
  // The last block is filled up, which in a small scan is more than a layer.
  const std::size_t end = start + 2 * VoxelBox{{}, header.size}.count();
  return open_flat(header, data, {start, false, data->length(0) - end >= isq_block});
}

}  // namespace voxfit::images
