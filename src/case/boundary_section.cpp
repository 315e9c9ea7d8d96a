#include <cmath>

#include "src/case/sections.hpp"

namespace voxfit {
namespace {

/// Of a reaction that comes without its own sigma.
constexpr double assumed_relative_sigma = 0.01;

using Components = Triple<std::optional<double>>;

Components read_components(const Entry& entry) {
  Components components;
  for (Index axis = 0; axis < 3; ++axis) {
    if (const auto value = entry.find(column_keys[axis])) components[axis] = value->quantity();
  }
  if (!components[0] && !components[1] && !components[2]) entry.fail("needs x, y or z");
  return components;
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

void read_selection(const Entry& entry, const std::vector<MaterialSpec>& materials,
                    BoundarySpec& boundary) {
  if (const auto face = entry.find("face")) boundary.face = read_side(*face);
  if (const auto box = entry.find("box")) boundary.box = read_box(*box);
  if (const auto name = entry.find("material"))
    boundary.material = read_material_name(*name, materials);
  if (!boundary.face && !boundary.box && !boundary.material)
    entry.fail("needs a 'face' or a 'box', or a 'material'");

  const auto depth = entry.find("depth");
  if (!depth) return;
  if (!boundary.face) depth->fail("needs a 'face' to be measured from");
  boundary.finds_depth = depth->is_text() && depth->choice({"auto"}) == 0;
  if (!boundary.finds_depth) boundary.depth = depth->integer(0, longest_side, "voxels");
}

void read_displacement(const Entry& entry, BoundarySpec& boundary) {
  const auto read_word = [&](const Entry& word, Index axis) {
    (word.choice({"measured", "platen"}) == 0 ? boundary.measured : boundary.platen)[axis] = true;
    boundary.displacement[axis] = 0;
  };
  if (entry.is_text()) {
    for (Index axis = 0; axis < 3; ++axis) read_word(entry, axis);
    boundary.whatever_is_measured = !boundary.is_platen();
    return;
  }

  if (!entry.is_table()) entry.fail("must name its components, as in {{ z = -0.1 }}");
  entry.allow({"x", "y", "z"});
  if (entry.members().empty()) entry.fail("needs x, y or z");
  for (Index axis = 0; axis < 3; ++axis) {
    const auto value = entry.find(column_keys[axis]);
    if (value && value->is_text()) {
      read_word(*value, axis);
    } else if (value) {
      boundary.displacement[axis] = value->quantity();
    }
  }
  if (boundary.is_platen() && boundary.measured != Triple<bool>{})
    entry.fail("follows a platen or the measurement, and cannot follow both");
}

void read_force(const Entry& entry, BoundarySpec& boundary) {
  const auto force = entry.find("force");
  if (force) boundary.force = read_point(*force, &Entry::quantity);
  for (Index axis = 0; axis < 3; ++axis) {
    if (boundary.force[axis] != 0 && boundary.displacement[axis]) {
      entry.fail("has both a force and a displacement in {}; a measured force is a 'reaction'",
                 column_keys[axis]);
    }
  }
  if (const auto sigma = entry.find("force_sigma")) {
    if (!force) sigma->fail("is the error of a 'force'; a 'reaction' has its own 'sigma'");
    boundary.force_sigma = sigma->within(0, 1e15);
  }
}

/// Of a force or a moment: `what`.
Point read_sigmas(const Entry& entry, const Components& values, const char* what,
                  Warnings& warnings) {
  double squares = 0;
  for (const auto& value : values) squares += std::pow(value.value_or(0), 2);
  if (entry.find("sigma") || squares == 0) return read_one_or_three(entry["sigma"]);
  warn(warnings, code::assumed_sigma, "{} has no sigma, so the error bars assume {:g}% of the {}",
       entry.where(), 100 * assumed_relative_sigma, what);
  const double sigma = assumed_relative_sigma * std::sqrt(squares);
  return {sigma, sigma, sigma};
}

void read_reaction(const Entry& entry, BoundarySpec& boundary, Warnings& warnings) {
  entry.allow({"x", "y", "z", "sigma"});
  boundary.reaction = read_components(entry);
  for (Index axis = 0; axis < 3; ++axis) {
    if (boundary.reaction[axis] && !boundary.displacement[axis]) {
      entry.fail("there is no reaction in {0}, since the boundary's displacement leaves {0} free",
                 column_keys[axis]);
    }
  }
  boundary.reaction_sigma = read_sigmas(entry, boundary.reaction, "force", warnings);
}

/// The displacements are those since the reference scan, so a linear model needs only the forces'
/// change since then.
void subtract_preload(const Entry& entry, BoundarySpec& boundary) {
  entry.allow({"x", "y", "z", "sigma"});
  const Components preload = read_components(entry);
  const Point sigma = entry.find("sigma") ? read_one_or_three(entry["sigma"]) : Point{};
  for (Index axis = 0; axis < 3; ++axis) {
    if (!preload[axis]) continue;
    if (boundary.reaction[axis]) {
      *boundary.reaction[axis] -= *preload[axis];
      boundary.reaction_sigma[axis] = std::hypot(boundary.reaction_sigma[axis], sigma[axis]);
    } else if (boundary.force[axis] != 0) {
      boundary.force[axis] -= *preload[axis];
      boundary.force_sigma = std::hypot(boundary.force_sigma, sigma[axis]);
    } else {
      entry.fail("needs a 'reaction' or a 'force' in {} to be subtracted from", column_keys[axis]);
    }
  }
}

void read_moment(const Entry& entry, BoundarySpec& boundary, Warnings& warnings) {
  if (const auto moment = entry.find("moment")) {
    if (!entry.find("displacement"))
      moment->fail("is measured at a support, and needs a 'displacement'");
    moment->allow({"x", "y", "z", "sigma"});
    boundary.moment = read_components(*moment);
    boundary.moment_sigma = read_sigmas(*moment, boundary.moment, "moment", warnings);
  }

  if (const auto tilt = entry.find("tilt")) {
    tilt->choice({"free"});
    if (!boundary.face || !boundary.platen[boundary.face->axis])
      tilt->fail("needs a 'face', and a displacement = \"platen\" across it");
    for (const Index axis : boundary.face->other_axes()) {
      if (boundary.moment[axis]) tilt->fail("leaves no 'moment' about {}", column_keys[axis]);
      boundary.moment[axis] = 0;
      boundary.moment_sigma[axis] = 0;
    }
  }

  if (const auto pivot = entry.find("pivot")) {
    if (!boundary.has_moment()) pivot->fail("needs a 'moment' or a 'tilt' to be taken about it");
    boundary.pivot = read_point(*pivot, &Entry::quantity);
  }
}

}  // namespace

BoundarySpec read_boundary(const Entry& entry, Case& spec) {
  entry.allow({"face", "depth", "box", "material", "displacement", "reaction", "force",
               "force_sigma", "preload", "moment", "pivot", "tilt"});
  BoundarySpec boundary;
  boundary.where = entry.where();
  boundary.name = entry.name();
  read_selection(entry, spec.materials, boundary);

  const auto displacement = entry.find("displacement");
  if (!displacement && !entry.find("force")) entry.fail("needs a 'displacement' or a 'force'");
  if (displacement) read_displacement(*displacement, boundary);
  read_force(entry, boundary);
  if (const auto reaction = entry.find("reaction"))
    read_reaction(*reaction, boundary, spec.warnings);
  if (const auto preload = entry.find("preload")) subtract_preload(*preload, boundary);
  read_moment(entry, boundary, spec.warnings);
  return boundary;
}

}  // namespace voxfit
