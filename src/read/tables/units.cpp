#include "src/read/tables/units.hpp"

#include <boost/algorithm/string.hpp>
#include <map>

namespace voxfit {

std::optional<Unit> unit_named(const std::string& text) {
  constexpr Unit micrometre{1e-3};
  constexpr Unit voxel{1, true};
  // Micro has two code points, and a byte of its own in the code pages of Windows.
  static const std::map<std::string, Unit> known{{"mm", {}},
                                                 {"um", micrometre},
                                                 {"\u00b5m", micrometre},
                                                 {"\u03bcm", micrometre},
                                                 {"\xb5m", micrometre},
                                                 {"micron", micrometre},
                                                 {"microns", micrometre},
                                                 {"micrometre", micrometre},
                                                 {"micrometer", micrometre},
                                                 {"millimetre", {}},
                                                 {"millimeter", {}},
                                                 {"nm", {1e-6}},
                                                 {"cm", {10}},
                                                 {"m", {1e3}},
                                                 {"in", {25.4}},
                                                 {"px", voxel},
                                                 {"pix", voxel},
                                                 {"pixel", voxel},
                                                 {"pixels", voxel},
                                                 {"vx", voxel},
                                                 {"vox", voxel},
                                                 {"voxel", voxel},
                                                 {"voxels", voxel}};
  const auto found = known.find(boost::to_lower_copy(
      boost::trim_copy_if(text, boost::is_any_of("[()] ")), std::locale::classic()));
  return found == known.end() ? std::nullopt : std::optional(found->second);
}

Heading split_heading(const std::string& heading) {
  const std::size_t bracket = heading.find_last_of("[(");
  if (bracket == std::string::npos || !(heading.ends_with(']') || heading.ends_with(')')))
    return {heading, ""};
  return {boost::trim_copy(heading.substr(0, bracket), std::locale::classic()),
          heading.substr(bracket)};
}

}  // namespace voxfit
