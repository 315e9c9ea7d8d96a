#include "src/read/images/codecs/tiff_description.hpp"

#include <cmath>
#include <sstream>

#include "src/read/images/formats.hpp"

namespace voxfit::images {

Description::Description(const Tiff& tiff)
    : resolution_{tiff.tag<float>(TIFFTAG_XRESOLUTION), tiff.tag<float>(TIFFTAG_YRESOLUTION)} {
  if (const char* text = tiff.tag<const char*>(TIFFTAG_IMAGEDESCRIPTION)) text_ = text;
}

std::vector<std::size_t> Description::dimensions(const Page& page) const {
  std::vector<std::size_t> lengths;
  const auto add = [&](double length) {
    if (length >= 2) lengths.push_back(static_cast<std::size_t>(std::min(length, 1e9)));
  };
  if (has_shape()) {
    std::istringstream shape(text_.substr(text_.find_first_of("[(", text_.find("shape")) + 1));
    char comma = ',';
    for (double length = 0; comma == ',' && shape >> length >> comma;) add(length);
    for (const std::size_t own : {page.in_planes ? 1 : page.samples, page.size[0], page.size[1]}) {
      if (!lengths.empty() && lengths.back() == own) lengths.pop_back();
    }
    return lengths;
  }
  for (const char* key : {"\nchannels=", "\nslices=", "\nframes=", " SizeZ=\"", " SizeT=\""})
    add(number(key));
  add(number(" SizeC=\"") / static_cast<double>(page.samples));
  if (lengths.empty()) add(number("\nimages="));
  return lengths;
}

std::optional<Rescaling> Description::calibration() const {
  if (after("\nc1=").empty() || number("\ncf=") != 0) return std::nullopt;
  return Rescaling{number("\nc1="), number("\nc0=")};
}

std::optional<Image::Vector> Description::spacing() const {
  Image::Vector edges{1 / resolution_[0], 1 / resolution_[1], number("\nspacing=")};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    std::string unit = after(fmt::format("\n{}unit=", "xyz"[axis]));
    if (unit.empty()) unit = after("\nunit=");
    const std::string ome_key = fmt::format(" PhysicalSize{}", "XYZ"[axis]);
    if (const double edge = number(ome_key + "=\""); edge > 0) {
      edges[axis] = edge;
      unit = after(ome_key + "Unit=\"");
      if (unit.empty()) unit = "um";
    }
    edges[axis] *= millimetres_in(unit).value_or(0);
    if (!(edges[axis] > 0 && std::isfinite(edges[axis]))) return std::nullopt;
  }
  return edges;
}

std::string Description::after(const std::string& key) const {
  const std::size_t found = text_.find(key);
  if (found == std::string::npos) return {};
  const std::size_t start = found + key.size();
  return text_.substr(start, text_.find_first_of("\r\n\"", start) - start);
}

}  // namespace voxfit::images
