#include "src/case/case.hpp"

#include <limits>
#include <sstream>

#include "src/base/files.hpp"
#include "src/case/sections.hpp"

namespace voxfit {
namespace {

constexpr Index most_loads = 1000;
constexpr std::int64_t most_individuals = 4'000'000;
/// NSGA-II compares all pairs of its individuals.
constexpr std::int64_t most_ranked = 20'000;
constexpr std::int64_t most_samples = 1'000'000;
constexpr std::int64_t most_subdomains = 100'000;
constexpr std::int64_t most_steps = 1'000'000;

SearchSpec read_search(const Entry& entry) {
  entry.allow({"algorithm", "evaluation", "population", "generations", "seed", "polish", "samples",
               "budget"});
  SearchSpec search;
  if (const auto algorithm = entry.find("algorithm"))
    search.algorithm = static_cast<ea::Algorithm>(algorithm->choice({"ep", "cep", "ga", "nsga2"}));
  if (const auto evaluation = entry.find("evaluation"))
    search.in_full = evaluation->choice({"reduced", "full"}) == 1;
  if (const auto samples = entry.find("samples"))
    search.samples = samples->integer(0, most_samples);
  if (const auto size = entry.find("population"))
    search.population =
        size->integer(4, search.algorithm == ea::Algorithm::nsga2 ? most_ranked : most_individuals);
  if (const auto polish = entry.find("polish")) search.polish = polish->flag();
  if (const auto budget = entry.find("budget")) search.budget = budget->flag();
  if (!search.polish) search.generations = 5000;
  if (const auto count = entry.find("generations"))
    search.generations = count->integer(1, most_steps);
  if (const auto seed = entry.find("seed")) {
    search.seed = seed->integer(0, std::numeric_limits<std::int64_t>::max());
  }
  return search;
}

SolverSpec read_solver(const Entry& entry) {
  entry.allow({"method", "tolerance", "max_iterations", "stencil_cache", "subdomains", "split"});
  SolverSpec solver;
  if (const auto method = entry.find("method")) {
    solver.options.method = static_cast<fem::Method>(
        method->choice({"multigrid", "relaxation", "direct", "substructure"}));
  }
  if (const auto cache = entry.find("stencil_cache")) solver.options.stencil_cache = cache->flag();
  if (const auto count = entry.find("subdomains"))
    solver.options.subdomains = count->integer(1, most_subdomains);
  if (const auto split = entry.find("split")) solver.split = split->flag();
  if (const auto tolerance = entry.find("tolerance")) {
    solver.tolerance = tolerance->positive();
    if (solver.tolerance >= 1) tolerance->fail("is a relative error, and must be below 1");
  }
  if (const auto most = entry.find("max_iterations"))
    solver.max_iterations = most->integer(1, most_steps);
  return solver;
}

/// A key without a use is no error, since an override may be what took its use away.
void warn_of_idle_keys(const Entry& root, Case& spec) {
  const auto ignore = [&](const std::optional<Entry>& key, const char* reason) {
    if (key)
      warn(spec.warnings, code::ignored_key, "{} is ignored, since {}", key->where(), reason);
  };
  if (std::ranges::none_of(spec.materials, [](const auto& own) { return own.label.has_value(); }))
    ignore(root["image"].find("labels"), "no material has a 'label'");
  if (!spec.has_scans()) ignore(root["image"].find("repeat"), "no load has a 'scan'");
  const auto has_greys = [](const MaterialSpec& own) { return own.grey || own.two_phases; };
  if (std::ranges::none_of(spec.materials, has_greys)) {
    ignore(root["image"].find("blur"), "no material has a 'grey'");
    if (std::ranges::none_of(spec.materials, [](const auto& own) { return own.law.has_value(); }))
      ignore(root["image"].find("smooth"), "no material has a 'grey', and labels are not smoothed");
  }
  for (const MaterialSpec& material : spec.materials) {
    if (!material.law) ignore(root["material"][material.name].find("density"), "its E is no law");
  }
  for (const LoadSpec& load : spec.loads) {
    if (load.time) ignore(root["load"][load.name].find("failure"), "the load is a time history");
  }
}

/// Such a case can only be correlated, and needs no material for that.
bool has_only_scans(const toml::table& document) {
  const toml::table* loads = document["load"].as_table();
  return loads != nullptr && std::all_of(loads->begin(), loads->end(), [](const auto& load) {
           return load.second.at_path("measured.scan") && !load.second.at_path("boundary");
         });
}

void check_materials_suit(const Entry& root, const Case& spec) {
  if (!std::ranges::all_of(spec.materials, &MaterialSpec::is_isotropic)) {
    if (spec.solver.options.method == fem::Method::relaxation)
      root["solver"]["method"].fail(
          "relaxation solves no anisotropic material; choose another method");
    if (spec.search.in_full)
      root["search"]["evaluation"].fail(
          "only the reduced model takes an anisotropic material; leave this key out");
  }
  if (!spec.has_map()) return;
  const auto refuse = [&](bool used, const char* section, const char* key) {
    if (used) root[section][key].fail("does not go with a map; leave this key out");
  };
  refuse(spec.solver.options.method == fem::Method::relaxation, "solver", "method");
  refuse(spec.search.in_full, "search", "evaluation");
  refuse(spec.search.samples > 0, "search", "samples");
  refuse(spec.search.algorithm == ea::Algorithm::nsga2, "search", "algorithm");
}

void check_across_sections(const Entry& root, const Case& spec) {
  check_materials_suit(root, spec);
  const fem::Method method = spec.solver.options.method;
  if (spec.has_history() && method == fem::Method::relaxation)
    root["solver"]["method"].fail("relaxation solves no time history; choose another method");
  if (spec.search.in_full && std::ranges::any_of(spec.loads, &LoadSpec::has_platen))
    root["search"]["evaluation"].fail(
        "only the reduced model fits a platen's motion; leave this key out");
  if (spec.solver.split.value_or(false) && !spec.may_split()) {
    root["solver"]["split"].fail(
        "only multigrid and substructuring split a model, and not for search.evaluation = "
        "\"full\"");
  }
}

}  // namespace

Case parse_case(const std::string& text, const Path& file,
                const std::vector<std::string>& overrides) {
  const Path name = file.empty() ? "case" : file;
  toml::table document = parse_toml(text, name.string());
  for (const std::string& assignment : overrides) apply_override(document, assignment);
  if (!document.contains("material") && has_only_scans(document))
    apply_override(document, "material.all={grey=[-1e15,1e15],E=1,nu=0}");
  const Entry root(document, file.string());
  root.allow({"image", "material", "load", "search", "solver"});

  Case spec;
  spec.file = name;
  spec.image = read_image_spec(root["image"], spec);
  spec.materials = read_materials(root["material"]);
  if (const auto loads = root.find("load")) {
    for (const Entry& load : loads->members(most_loads))
      spec.loads.push_back(read_load(load, spec));
    if (spec.loads.empty()) loads->fail("needs at least one load");
  }
  for (LoadSpec& load : spec.loads) {
    // A case counts a depth in voxels, so that refining leaves the boundary where it is.
    for (BoundarySpec& boundary : load.boundaries) boundary.depth *= spec.image.refine;
  }
  if (const auto search = root.find("search")) spec.search = read_search(*search);
  if (const auto solver = root.find("solver")) spec.solver = read_solver(*solver);
  check_across_sections(root, spec);
  warn_of_idle_keys(root, spec);
  std::ostringstream effective;
  effective << document;
  spec.text = effective.str();
  return spec;
}

Case read_case(const Path& file, const std::vector<std::string>& overrides) {
  return parse_case(read_file(file, std::size_t{16} << 20), file, overrides);
}

}  // namespace voxfit
