#include <algorithm>
#include <cmath>

#include "src/case/sections.hpp"

namespace voxfit {
namespace {

constexpr Index most_boundaries = 1000;

FailureSpec read_failure(const Entry& entry, const std::vector<MaterialSpec>& materials) {
  entry.allow({"strain", "fraction", "materials"});
  FailureSpec failure;
  const auto read_share = [&](const char* key, double& share) {
    if (!entry.find(key)) return;
    share = entry[key].positive();
    if (share >= 1) entry[key].fail("must be below 1: write 2% as 0.02");
  };
  read_share("strain", failure.strain);
  read_share("fraction", failure.fraction);
  if (!entry.find("materials")) return failure;
  for (const Entry& name : entry["materials"].items(R"(["cortical", "trabecular"])")) {
    failure.materials.push_back(read_material_name(name, materials));
  }
  return failure;
}

}  // namespace

LoadSpec read_load(const Entry& entry, Case& spec) {
  entry.allow({"boundary", "measured", "failure", "time"});
  const std::string& name = entry.name();
  const auto unsafe = [](unsigned char c) { return c == '/' || c == '\\' || c < ' '; };
  if (name.empty() || name.size() > 200 || name[0] == '.' ||
      std::any_of(name.begin(), name.end(), unsafe)) {
    entry.fail("a load's name becomes a file name: use 1 to 200 bytes, no slash, and no dot first");
  }
  LoadSpec load{entry.where(), name, {}, {}, {}};
  if (const auto measured = entry.find("measured"))
    load.measured = read_measured_spec(*measured, spec);
  // Two scans can be correlated without any.
  if (entry.find("boundary") || !load.has_scan()) {
    for (const Entry& boundary : entry["boundary"].members(most_boundaries))
      load.boundaries.push_back(read_boundary(boundary, spec));
    if (load.boundaries.empty()) entry.fail("has no boundary");
  }
  if (const auto failure = entry.find("failure"))
    load.failure = read_failure(*failure, spec.materials);
  if (const auto time = entry.find("time")) {
    load.time = read_time(*time, spec);
    const auto is_measured = [](const BoundarySpec& boundary) {
      return boundary.has_reaction() || boundary.has_moment() || boundary.is_platen();
    };
    if (load.measured || std::ranges::any_of(load.boundaries, is_measured))
      time->fail(
          "a time history is only solved, so its load takes no 'measured' and no 'reaction', "
          "'moment' or platen");
  }
  return load;
}

}  // namespace voxfit
