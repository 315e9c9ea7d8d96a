#include "src/specimen/scan_surface.hpp"
#include "src/write/report/parts.hpp"

namespace voxfit::report {

Json surface_part(const Findings& findings) {
  const auto& found = findings.problem().specimen->surface;
  if (!found) return nullptr;
  const auto& [start, width, counts] = found->histogram;
  Json json{{"histogram", {{"start", start}, {"width", width}, {"counts", counts}}},
            {"volumes", found->volumes},
            {"volume_rates", Json::array()}};
  const Eigen::Vector3d corner = findings.problem().specimen->frame.crop_box.min();
  for (const GreySlice& slice : found->slices) {
    json["slices"].push_back({{"low", Eigen::Vector3d(corner + slice.box.min())},
                              {"high", Eigen::Vector3d(corner + slice.box.max())},
                              {"voxels", slice.voxels},
                              {"greys", packed(slice.greys)},
                              {"cells", slice.cells},
                              {"solid", packed(slice.solid)}});
  }
  if (const FitResult* fit = findings.fit()) {
    for (const double rate : fit->budget.volume_rates) json["volume_rates"].push_back(rate);
  }
  return json;
}

}  // namespace voxfit::report
