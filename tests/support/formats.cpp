#include "tests/support/formats.hpp"

#include <H5Cpp.h>
#include <zlib.h>

#include <bit>
#include <boost/mp11/algorithm.hpp>

namespace voxfit::test {
namespace {

const std::vector<std::uint8_t>& values_of(const Image& image) {
  return std::get<std::vector<std::uint8_t>>(image.voxels);
}

template <class T, class Value>
std::string encoded(Value value, bool big_endian = false) {
  auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(static_cast<T>(value));
  if (big_endian) std::ranges::reverse(bytes);
  return {bytes.begin(), bytes.end()};
}

std::string dicom_element(int group, int element, const std::string& kind, std::string value) {
  if (value.size() % 2 == 1) value += kind == "UI" ? '\0' : ' ';
  const std::string length = kind[0] == 'O'
                                 ? std::string(2, '\0') + encoded<std::uint32_t>(value.size())
                                 : encoded<std::uint16_t>(value.size());
  return encoded<std::uint16_t>(group) + encoded<std::uint16_t>(element) + kind + length + value;
}

}  // namespace

std::string pixel_bytes(const Image& image, PixelType type, bool big_endian) {
  std::string bytes;
  boost::mp11::mp_with_index<std::variant_size_v<Image::Voxels>>(
      static_cast<Index>(type), [&](auto index) {
        using Pixel = typename std::variant_alternative_t<index, Image::Voxels>::value_type;
        for (const std::uint8_t value : values_of(image))
          bytes += encoded<Pixel>(value, big_endian);
      });
  return bytes;
}

Image slice_of(const Image& image, Index z) {
  return make_image({image.size[0], image.size[1], 1}, {1, 1, 1}, [&](Index x, Index y, Index) {
    return values_of(image)[(z * image.size[1] + y) * image.size[0] + x];
  });
}

std::string tiff_file(const Image& image, const TiffOptions& options) {
  const auto u16 = [&](Index value) { return encoded<std::uint16_t>(value, options.big_endian); };
  const auto u32 = [&](Index value) { return encoded<std::uint32_t>(value, options.big_endian); };
  const auto entry = [&](Index tag, Index kind, Index count, Index value) {
    return u16(tag) + u16(kind) + u32(count) + (kind == 3 ? u16(value) + u16(0) : u32(value));
  };
  const std::string pixels = pixel_bytes(image, options.type, options.big_endian);
  const std::string text = options.description + "     " + '\0';
  const Index slice_bytes = pixels.size() / image.size[2];
  const auto type = static_cast<Index>(options.type);
  const Index pages = options.one_directory ? 1 : image.size[2];
  constexpr Index directory_bytes = 2 + 13 * 12 + 4;
  const Index extras = 8 + pages * directory_bytes;

  std::string file = (options.big_endian ? "MM" : "II") + u16(42) + u32(8);
  for (Index z = 0; z < pages; ++z) {
    file += u16(13) + entry(256, 4, 1, image.size[0]) + entry(257, 4, 1, image.size[1]) +
            entry(258, 3, 1, 8 * slice_bytes / (image.size[0] * image.size[1])) +
            entry(259, 3, 1, 1) + entry(262, 3, 1, 1) + entry(270, 2, text.size(), extras + 16) +
            entry(273, 4, 1, extras + 16 + text.size() + z * slice_bytes) + entry(277, 3, 1, 1) +
            entry(278, 4, 1, image.size[1]) + entry(279, 4, 1, slice_bytes) +
            entry(282, 5, 1, extras) + entry(283, 5, 1, extras + 8) +
            entry(339, 3, 1, type >= 8 ? 3 : 1 + type % 2) +
            u32(z + 1 < pages ? 8 + (z + 1) * directory_bytes : 0);
  }
  for (Index axis = 0; axis < 2; ++axis)
    file += u32(1000) + u32(std::lround(1000 * (*image.spacing)[axis]));
  return file + text + pixels;
}

std::string png_file(const Image& slice) {
  const auto chunk = [](const std::string& named) {
    return encoded<std::uint32_t>(named.size() - 4, true) + named +
           encoded<std::uint32_t>(
               crc32(0, reinterpret_cast<const Bytef*>(named.data()), named.size()), true);
  };
  std::string rows = pixel_bytes(slice, PixelType::uint8);
  for (Index y = slice.size[1]; y-- > 0;) rows.insert(y * slice.size[0], 1, '\0');
  uLongf size = compressBound(rows.size());
  std::string packed(size, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &size,
           reinterpret_cast<const Bytef*>(rows.data()), rows.size());
  return "\x89PNG\r\n\x1a\n" +
         chunk("IHDR" + encoded<std::uint32_t>(slice.size[0], true) +
               encoded<std::uint32_t>(slice.size[1], true) + '\x08' + std::string(4, '\0')) +
         chunk("IDAT" + packed.substr(0, size)) + chunk("IEND");
}

std::string bmp_file(const Image& slice) {
  const auto [width, height, depth] = slice.size;
  std::string body;
  for (int grey = 0; grey < 256; ++grey) body += std::string(3, static_cast<char>(grey)) + '\0';
  const std::string pixels = pixel_bytes(slice, PixelType::uint8);
  for (Index y = height; y-- > 0;)
    body += pixels.substr(y * width, width) + std::string(-width % 4, '\0');
  std::string header = "BM";
  for (const Index word :
       std::initializer_list<Index>{54 + body.size(), 0, 54 + 1024, 40, width, height, 8 << 16 | 1,
                                    0, body.size() - 1024, 2835, 2835, 256, 0}) {
    header += encoded<std::uint32_t>(word);
  }
  return header + body;
}

std::string dicom_file(const Image& image, Index z, const std::string& series) {
  const Point spacing = *image.spacing;
  const Eigen::Vector3d position =
      to_vector(image.origin) + static_cast<double>(z) * spacing[2] * to_vector(image.axes[2]);
  const Image slice = slice_of(image, z);
  std::string pixels;
  for (const int value : values_of(slice)) pixels += encoded<std::uint16_t>(2 * value + 10);
  const auto number = [](int element, Index value) {
    return dicom_element(0x28, element, "US", encoded<std::uint16_t>(value));
  };
  const std::string ct = "1.2.840.10008.5.1.4.1.1.2";
  const std::string meta =
      dicom_element(2, 2, "UI", ct) + dicom_element(2, 0x10, "UI", "1.2.840.10008.1.2.1");
  return std::string(128, '\0') + "DICM" +
         dicom_element(2, 0, "UL", encoded<std::uint32_t>(meta.size())) + meta +
         dicom_element(8, 0x16, "UI", ct) + dicom_element(0x20, 0xe, "UI", series) +
         dicom_element(0x20, 0x32, "DS", fmt::format("{:.9g}", fmt::join(position, "\\"))) +
         dicom_element(0x20, 0x37, "DS",
                       fmt::format("{:.9g}\\{:.9g}", fmt::join(image.axes[0], "\\"),
                                   fmt::join(image.axes[1], "\\"))) +
         number(2, 1) + dicom_element(0x28, 4, "CS", "MONOCHROME2") + number(0x10, image.size[1]) +
         number(0x11, image.size[0]) +
         dicom_element(0x28, 0x30, "DS", fmt::format("{}\\{}", spacing[1], spacing[0])) +
         number(0x100, 16) + number(0x101, 16) + number(0x102, 15) + number(0x103, 0) +
         dicom_element(0x28, 0x1052, "DS", "-5") + dicom_element(0x28, 0x1053, "DS", "0.5") +
         dicom_element(0x7fe0, 0x10, "OW", pixels);
}

void write_parosol(const Path& file, const Image& image) {
  const H5::Group group = H5::H5File(file.string(), H5F_ACC_TRUNC).createGroup("Image_Data");
  const std::array<hsize_t, 3> zyx{image.size[2], image.size[1], image.size[0]};
  group.createDataSet("Image", H5::PredType::IEEE_F32LE, H5::DataSpace(3, zyx.data()))
      .write(values_of(image).data(), H5::PredType::NATIVE_UINT8);
  group.createDataSet("Voxelsize", H5::PredType::IEEE_F64LE, H5::DataSpace())
      .write(image.spacing->data(), H5::PredType::NATIVE_DOUBLE);
}

std::string Nifti::file() const {
  std::string bytes(352, '\0');
  const auto put = [&](Index offset, const std::string& value) {
    bytes.replace(offset, value.size(), value);
  };
  put(0, encoded<std::int32_t>(348));
  const std::array<Index, 8> dimensions{channels > 1 ? 5U : 3U,       size[0], size[1], size[2], 1,
                                        static_cast<Index>(channels), 1,       1};
  for (Index i = 0; i < 8; ++i) {
    put(40 + 2 * i, encoded<std::int16_t>(dimensions[i]));
    put(76 + 4 * i, encoded<float>(i >= 1 && i <= 3 ? pixdim[i - 1] : 1));
  }
  put(68, encoded<std::int16_t>(intent) + encoded<std::int16_t>(16) + encoded<std::int16_t>(32));
  put(108, encoded<float>(352));
  put(123, "\2");
  put(254, encoded<std::int16_t>(1));
  for (Index axis = 0; axis < 3; ++axis) {
    put(280 + 20 * axis, encoded<float>(sform[axis]));
    put(292 + 16 * axis, encoded<float>(shift[axis]));
  }
  put(344, "n+1");
  for (const float value : planes) bytes += encoded<float>(value);
  return bytes;
}

}  // namespace voxfit::test
