#include <algorithm>
#include <cmath>

#include "src/case/sections.hpp"

namespace voxfit {
namespace {

/// Of a reaction that comes without its own sigma.
constexpr double assumed_relative_sigma = 0.01;
constexpr Index most_boundaries = 1000;

Triple<std::optional<double>> read_components(const Entry& entry) {
  Triple<std::optional<double>> components;
  for (Index axis = 0; axis < 3; ++axis) {
    if (const auto value = entry.find(column_keys[axis])) components[axis] = value->quantity();
  }
  if (!components[0] && !components[1] && !components[2]) entry.fail("needs x, y or z");
  return components;
}

void read_displacement(const Entry& entry, BoundarySpec& boundary) {
  if (entry.is_text()) {
    entry.choice({"measured"});
    boundary.displacement = {0, 0, 0};
    boundary.measured = {true, true, true};
    boundary.whatever_is_measured = true;
    return;
  }
  if (!entry.is_table()) entry.fail("must name its components, as in {{ z = -0.1 }}");
  entry.allow({"x", "y", "z"});
  if (entry.members().empty()) entry.fail("needs x, y or z");
  for (Index axis = 0; axis < 3; ++axis) {
    const auto value = entry.find(column_keys[axis]);
    if (!value) continue;
    boundary.measured[axis] = value->is_text() && value->text() == "measured";
    boundary.displacement[axis] = boundary.measured[axis] ? 0 : value->quantity();
  }
}

void read_reaction(const Entry& entry, BoundarySpec& boundary, Warnings& warnings) {
  entry.allow({"x", "y", "z", "sigma"});
  boundary.reaction = read_components(entry);
  double squares = 0;
  for (Index axis = 0; axis < 3; ++axis) {
    if (boundary.reaction[axis] && !boundary.displacement[axis]) {
      entry.fail("there is no reaction in {0}, since the boundary's displacement leaves {0} free",
                 column_keys[axis]);
    }
    squares += std::pow(boundary.reaction[axis].value_or(0), 2);
  }
  if (entry.find("sigma") || squares == 0) {
    boundary.reaction_sigma = entry["sigma"].positive();
    return;
  }
  boundary.reaction_sigma = assumed_relative_sigma * std::sqrt(squares);
  warn(warnings, code::assumed_sigma,
       "{} has no sigma, so the error bars assume {:g}% of the force", entry.where(),
       100 * assumed_relative_sigma);
}

std::array<Point, 2> read_box(const Entry& entry) {
  const auto corners = entry.items(2, "[[0, 0, 0], [9, 9, 1]]");
  const std::array box{read_point(corners[0]), read_point(corners[1])};
  for (Index axis = 0; axis < 3; ++axis) {
    if (box[0][axis] > box[1][axis]) {
      entry.fail("the box is upside down in {}: give its lower corner first", column_keys[axis]);
    }
  }
  return box;
}

BoundarySpec read_boundary(const Entry& entry, Warnings& warnings) {
  entry.allow({"face", "depth", "box", "displacement", "reaction", "force"});
  BoundarySpec boundary;
  boundary.where = entry.where();
  boundary.name = entry.name();
  if (const auto face = entry.find("face")) boundary.face = read_side(*face);
  if (const auto box = entry.find("box")) boundary.box = read_box(*box);
  if (!boundary.face && !boundary.box) entry.fail("needs a 'face' or a 'box'");
  if (const auto depth = entry.find("depth")) {
    if (!boundary.face) depth->fail("needs a 'face' to be measured from");
    boundary.depth = depth->integer(0, longest_side, "voxels");
  }

  const auto displacement = entry.find("displacement");
  const auto force = entry.find("force");
  if (!displacement && !force) entry.fail("needs a 'displacement' or a 'force'");
  if (displacement) read_displacement(*displacement, boundary);
  if (force) boundary.force = read_point(*force, &Entry::quantity);
  for (Index axis = 0; axis < 3; ++axis) {
    if (boundary.force[axis] != 0 && boundary.displacement[axis]) {
      entry.fail("has both a force and a displacement in {}; a measured force is a 'reaction'",
                 column_keys[axis]);
    }
  }
  if (const auto reaction = entry.find("reaction")) read_reaction(*reaction, boundary, warnings);
  return boundary;
}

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
    const auto found = std::ranges::find(materials, name.text(), &MaterialSpec::name);
    if (found == materials.end()) name.fail("there is no material '{}'", name.text());
    failure.materials.push_back(found - materials.begin());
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
  for (const Entry& boundary : entry["boundary"].members(most_boundaries)) {
    load.boundaries.push_back(read_boundary(boundary, spec.warnings));
  }
  if (load.boundaries.empty()) entry.fail("has no boundary");
  if (const auto measured = entry.find("measured"))
    load.measured = read_measured_spec(*measured, spec);
  if (const auto failure = entry.find("failure"))
    load.failure = read_failure(*failure, spec.materials);
  if (const auto time = entry.find("time")) {
    load.time = read_time(*time, spec);
    const auto has_reaction = [](const BoundarySpec& boundary) {
      return boundary.reaction_sigma > 0;
    };
    if (load.measured || std::ranges::any_of(load.boundaries, has_reaction))
      time->fail(
          "a time history is only solved, so its load takes no 'measured' and no 'reaction'");
  }
  return load;
}

}  // namespace voxfit
