#include "src/case/case.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <sstream>

#include "src/case/entry.hpp"
#include "src/io/files.hpp"

namespace voxfit {
namespace {

constexpr std::int64_t most_materials = 4096;
constexpr std::int64_t most_parameters = 100;
constexpr std::int64_t most_individuals = 4'000'000;
constexpr std::int64_t most_steps = 1'000'000;
constexpr std::int64_t longest_side = fem::most_voxels_a_side;
/// Of a reaction that comes without its own sigma.
constexpr double assumed_relative_sigma = 0.01;

Point read_point(const Entry& entry, double (Entry::*read)() const = &Entry::number) {
  const auto items = entry.items(3, "[x, y, z]");
  return {(items[0].*read)(), (items[1].*read)(), (items[2].*read)()};
}

Point read_one_or_three(const Entry& entry) {
  if (entry.is_array()) return read_point(entry, &Entry::positive);
  return {entry.positive(), entry.positive(), entry.positive()};
}

Triple<Index> read_indices(const Entry& entry, std::int64_t least) {
  const auto items = entry.items(3, "[x, y, z]");
  Triple<Index> indices{};
  for (Index axis = 0; axis < 3; ++axis) indices[axis] = items[axis].integer(least, longest_side);
  return indices;
}

Triple<std::optional<double>> read_components(const Entry& entry) {
  Triple<std::optional<double>> components;
  for (Index axis = 0; axis < 3; ++axis) {
    if (const auto value = entry.find(column_keys[axis])) components[axis] = value->number();
  }
  if (!components[0] && !components[1] && !components[2]) entry.fail("needs x, y or z");
  return components;
}

fem::Side read_side(const Entry& entry) {
  const Index side = entry.choice({"x-", "x+", "y-", "y+", "z-", "z+"});
  return {side / 2, side % 2 == 1};
}

Path read_path(const Entry& entry, const Path& case_file) {
  return case_file.parent_path() / entry.text();
}

Range read_range(const Entry& entry) {
  if (entry.is_array()) entry.fail("write a range as {{ min = ..., max = ... }}");
  if (!entry.is_table()) return {entry.number(), entry.number()};
  entry.allow({"min", "max"}, {"a", "b", "c", "floor"});
  const Range range{entry["min"].number(), entry["max"].number()};
  if (range.low > range.high) {
    entry.fail("the range is upside down: min {} is above max {}", range.low, range.high);
  }
  return range;
}

ImageSpec read_image_spec(const Entry& entry, const Path& case_file) {
  entry.allow({"file", "labels", "spacing", "origin", "crop", "coarsen", "parts"});
  ImageSpec image;
  image.where = entry.where();
  image.file = read_path(entry["file"], case_file);
  if (const auto labels = entry.find("labels")) image.labels = read_path(*labels, case_file);
  if (const auto spacing = entry.find("spacing")) image.spacing = read_one_or_three(*spacing);
  if (const auto origin = entry.find("origin")) image.origin = read_point(*origin);
  if (const auto crop = entry.find("crop")) {
    crop->allow({"start", "size"});
    image.crop = Crop{read_indices((*crop)["start"], 0), read_indices((*crop)["size"], 1)};
  }
  if (const auto coarsen = entry.find("coarsen")) image.coarsen = coarsen->integer(1, 64);
  if (const auto parts = entry.find("parts")) {
    image.parts = static_cast<KeptParts>(parts->choice({"largest", "spanning"}));
  }
  return image;
}

MaterialSpec read_material(const Entry& entry) {
  entry.allow({"label", "grey", "E", "nu"}, {"density", "mass_density"});
  MaterialSpec material{entry.where(),          entry.name(),           {}, {},
                        read_range(entry["E"]), read_range(entry["nu"])};
  if (const auto label = entry.find("label")) {
    material.label = static_cast<double>(label->integer(-(1LL << 32), 1LL << 32));
  }
  if (const auto grey = entry.find("grey")) {
    const auto ends = grey->items(2, "[64, 255]");
    material.grey = Range{ends[0].number(), ends[1].number()};
    if (material.grey->low > material.grey->high) {
      grey->fail("the range is upside down: {} is above {}", material.grey->low,
                 material.grey->high);
    }
  }
  if (!material.label && !material.grey) entry.fail("needs a 'label' or a 'grey' range");
  if (material.modulus.low < 1e-12 || material.modulus.high > 1e15) {
    entry["E"].fail("a Young's modulus must be positive, from 1e-12 to 1e15 MPa");
  }
  if (material.poisson.low <= -1 || material.poisson.high >= 0.5) {
    entry["nu"].fail(
        "a Poisson ratio must be above -1 and below 0.5, where nothing can be compressed");
  }
  return material;
}

void read_reaction(const Entry& entry, BoundarySpec& boundary, std::vector<std::string>& warnings) {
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
  warnings.push_back(fmt::format("{} has no sigma, so the error bars assume {:g}% of the force",
                                 entry.where(), 100 * assumed_relative_sigma));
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

BoundarySpec read_boundary(const Entry& entry, std::vector<std::string>& warnings) {
  entry.allow({"face", "depth", "box", "displacement", "reaction", "force"});
  BoundarySpec boundary;
  boundary.where = entry.where();
  boundary.name = entry.name();
  if (const auto face = entry.find("face")) boundary.face = read_side(*face);
  if (const auto box = entry.find("box")) boundary.box = read_box(*box);
  if (!boundary.face && !boundary.box) entry.fail("needs a 'face' or a 'box'");
  if (const auto depth = entry.find("depth")) {
    if (!boundary.face) depth->fail("needs a 'face' to be measured from");
    boundary.depth = depth->integer(0, longest_side);
  }

  const auto displacement = entry.find("displacement");
  const auto force = entry.find("force");
  if (!displacement && !force) entry.fail("needs a 'displacement' or a 'force'");
  if (displacement) {
    if (displacement->is_text() && displacement->text() == "measured") {
      displacement->fail("this version does not support \"measured\"");
    }
    if (!displacement->is_table())
      displacement->fail("must name its components, as in {{ z = -0.1 }}");
    displacement->allow({"x", "y", "z"});
    boundary.displacement = read_components(*displacement);
  }
  if (force) boundary.force = read_point(*force);
  for (Index axis = 0; axis < 3; ++axis) {
    if (boundary.force[axis] != 0 && boundary.displacement[axis]) {
      entry.fail("has both a force and a displacement in {}; a measured force is a 'reaction'",
                 column_keys[axis]);
    }
  }
  if (const auto reaction = entry.find("reaction")) read_reaction(*reaction, boundary, warnings);
  return boundary;
}

MeasuredSpec read_measured(const Entry& entry, const Path& case_file) {
  entry.allow({"file", "columns", "unit", "surface", "sigma", "rigid_motion", "loss"},
              {"format", "window", "transform"});
  MeasuredSpec measured;
  measured.where = entry.where();
  measured.file = read_path(entry["file"], case_file);
  if (const auto columns = entry.find("columns")) {
    columns->allow({column_keys.begin(), column_keys.end()});
    for (Index i = 0; i < column_keys.size(); ++i) {
      if (const auto heading = columns->find(column_keys[i])) measured.columns[i] = heading->text();
    }
  }
  if (const auto unit = entry.find("unit")) {
    constexpr std::array<std::optional<double>, 4> millimetres{1.0, 1e-3, 1e3, std::nullopt};
    measured.unit = millimetres[unit->choice({"mm", "um", "m", "voxel"})];
  }
  if (const auto surface = entry.find("surface")) measured.surface = read_side(*surface);
  if (const auto sigma = entry.find("sigma")) measured.sigma = read_one_or_three(*sigma);
  if (const auto rigid = entry.find("rigid_motion")) measured.rigid_motion = rigid->flag();
  if (const auto loss = entry.find("loss")) loss->choice({"squared"}, {"huber", "cauchy"});
  return measured;
}

LoadSpec read_load(const Entry& entry, Case& spec) {
  entry.allow({"boundary", "measured"}, {"time"});
  const std::string& name = entry.name();
  const auto unsafe = [](unsigned char c) { return c == '/' || c == '\\' || c < ' '; };
  if (name.empty() || name.size() > 200 || name[0] == '.' ||
      std::any_of(name.begin(), name.end(), unsafe)) {
    entry.fail("a load's name becomes a file name: use 1 to 200 bytes, no slash, and no dot first");
  }
  LoadSpec load{entry.where(), name, {}, {}};
  for (const Entry& boundary : entry["boundary"].members()) {
    load.boundaries.push_back(read_boundary(boundary, spec.warnings));
  }
  if (load.boundaries.empty()) entry.fail("has no boundary");
  if (const auto measured = entry.find("measured"))
    load.measured = read_measured(*measured, spec.file);
  return load;
}

SearchSpec read_search(const Entry& entry) {
  entry.allow(
      {"algorithm", "evaluation", "population", "generations", "seed", "polish", "samples"});
  SearchSpec search;
  if (const auto algorithm = entry.find("algorithm")) algorithm->choice({"ep"}, {"ga", "nsga2"});
  if (const auto evaluation = entry.find("evaluation")) evaluation->choice({"reduced"}, {"full"});
  if (const auto samples = entry.find("samples"); samples && samples->number() != 0) {
    samples->fail("this version does not support posterior samples");
  }
  if (const auto size = entry.find("population"))
    search.population = size->integer(4, most_individuals);
  if (const auto count = entry.find("generations"))
    search.generations = count->integer(1, most_steps);
  if (const auto seed = entry.find("seed")) {
    search.seed = seed->integer(0, std::numeric_limits<std::int64_t>::max());
  }
  if (const auto polish = entry.find("polish")) search.polish = polish->flag();
  return search;
}

SolverSpec read_solver(const Entry& entry) {
  entry.allow({"method", "tolerance", "max_iterations", "stencil_cache"}, {"subdomains"});
  SolverSpec solver;
  if (const auto method = entry.find("method")) {
    solver.options.method = static_cast<fem::Method>(
        method->choice({"multigrid", "relaxation"}, {"direct", "substructure"}));
  }
  if (const auto cache = entry.find("stencil_cache")) solver.options.stencil_cache = cache->flag();
  if (const auto tolerance = entry.find("tolerance")) {
    solver.tolerance = tolerance->positive();
    if (solver.tolerance >= 1) tolerance->fail("is a relative error, and must be below 1");
  }
  if (const auto most = entry.find("max_iterations"))
    solver.max_iterations = most->integer(1, most_steps);
  return solver;
}

std::vector<MaterialSpec> read_materials(const Entry& entry) {
  std::vector<MaterialSpec> materials;
  std::int64_t parameters = 0;
  for (const Entry& member : entry.members()) {
    if (!member.is_table()) member.fail("a material needs a name, as in [material.bone]");
    materials.push_back(read_material(member));
    parameters += materials.back().modulus.fitted() ? 1 : 0;
    parameters += materials.back().poisson.fitted() ? 1 : 0;
  }
  if (materials.empty() || std::ssize(materials) > most_materials) {
    entry.fail("needs 1 to {} materials, not {}", most_materials, materials.size());
  }
  if (parameters > most_parameters) {
    entry.fail("has {} ranges, and the limit is {}", parameters, most_parameters);
  }
  return materials;
}

}  // namespace

Case parse_case(const std::string& text, const Path& file,
                const std::vector<std::string>& overrides) {
  toml::table document = parse_toml(text, file.string());
  for (const std::string& assignment : overrides) apply_override(document, assignment);
  const Entry root(document, file.string());
  root.allow({"image", "material", "load", "search", "solver"});

  Case spec;
  spec.file = file;
  spec.image = read_image_spec(root["image"], file);
  spec.materials = read_materials(root["material"]);
  for (const Entry& load : root["load"].members()) spec.loads.push_back(read_load(load, spec));
  if (spec.loads.empty()) root["load"].fail("needs at least one load");
  if (const auto search = root.find("search")) spec.search = read_search(*search);
  if (const auto solver = root.find("solver")) spec.solver = read_solver(*solver);
  std::ostringstream effective;
  effective << document;
  spec.text = effective.str();
  return spec;
}

Case read_case(const Path& file, const std::vector<std::string>& overrides) {
  return parse_case(read_file(file, std::size_t{16} << 20), file, overrides);
}

}  // namespace voxfit
