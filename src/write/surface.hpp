// The surface between a scan's two phases, in result.json and in words.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace voxfit {

struct ScanSurface;

nlohmann::ordered_json surface_json(const ScanSurface& found);
/// The lines that `check` prints.
std::string describe_surface(const ScanSurface& found);

}  // namespace voxfit
