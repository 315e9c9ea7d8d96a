// A directory's description, where ImageJ, OME and tifffile say what the pages are.
#pragma once

#include "src/read/images/codecs/tiff_page.hpp"

namespace voxfit::images {

class Description {
 public:
  explicit Description(const Tiff& tiff);

  /// The lengths above 1 of the dimensions beyond rows, columns and colours. One of them is that of
  /// the slices, whatever the writer calls it.
  std::vector<std::size_t> dimensions(const Page& page) const;
  /// Whether it starts one of tifffile's arrays.
  bool has_shape() const {
    return text_.starts_with("shape=(") ||
           (text_.starts_with('{') && !after("\"shape\": [").empty());
  }
  bool has_several_images() const { return text_.find("<Pixels ") != text_.rfind("<Pixels "); }

  /// ImageJ's calibration, where it is a straight line.
  std::optional<Rescaling> calibration() const;

  /// The voxel size, where ImageJ or OME gives all three edges. The resolution tags alone are not
  /// believed, since other programs fill them with 72 dots an inch.
  std::optional<Image::Vector> spacing() const;

 private:
  /// The text between the key and the next end of a line, or closing quote.
  std::string after(const std::string& key) const;
  double number(const std::string& key) const { return std::strtod(after(key).c_str(), nullptr); }

  std::string text_;
  std::array<double, 2> resolution_;
};

}  // namespace voxfit::images
