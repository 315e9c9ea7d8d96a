#include "src/io/result_json.hpp"

#include <nlohmann/json.hpp>

#include "src/errors.hpp"

namespace voxfit {
namespace {

using Json = nlohmann::ordered_json;

constexpr int result_format = 1;

Json describe_modulus(const MaterialSpec& spec, const Material& material) {
  if (!spec.law) return material.modulus;
  return {{"a", material.modulus},
          {"b", material.exponent},
          {"c", material.offset},
          {"floor", material.floor}};
}

Json describe_model(const Model& model, const Result& result) {
  Json materials = Json::object();
  const std::vector<Index> counts = model.element_counts();
  for (Index m = 0; m < counts.size(); ++m) {
    materials[model.spec.materials[m].name] = {
        {"number", m + 1},
        {"elements", counts[m]},
        {"volume_fraction", volume_fraction(model, counts[m])},
        {"E", describe_modulus(model.spec.materials[m], result.materials[m])},
        {"nu", result.materials[m].poisson}};
  }
  return {{"elements", model.mesh.element_count()},
          {"nodes", model.mesh.node_count()},
          {"removed_voxels", model.removed_voxels},
          {"spacing", model.mesh.spacing},
          {"bone_volume_fraction", volume_fraction(model, model.mesh.element_count())},
          {"materials", materials}};
}

void add_measures(const Model& model, const SpecimenMeasures& measures, Json& json) {
  json["axis"] = column_keys[measures.axis];
  if (measures.stiffness) json["stiffness"] = *measures.stiffness;
  if (measures.apparent_modulus) json["apparent_modulus"] = *measures.apparent_modulus;
  if (measures.failure_load) json["failure_load"] = *measures.failure_load;
  for (Index m = 0; m < measures.shares.size(); ++m) {
    const auto& [mean, lower, upper] = measures.shares[m];
    json["load_shares"][model.spec.materials[m].name] = {
        {"mean", mean}, {"lower", lower}, {"upper", upper}};
  }
}

void add_estimates(const Result& result, Json& json) {
  for (Index j = 0; j < result.parameters.size(); ++j) {
    const Estimate& estimate = result.parameters[j];
    json["parameters"][estimate.name] = {{"value", estimate.value},
                                         {"std", estimate.std},
                                         {"spread", estimate.spread.value_or(HUGE_VAL)},
                                         {"identifiable", estimate.identifiable},
                                         {"at_bound", estimate.at_bound}};
    for (Index other = 0; other < result.parameters.size(); ++other) {
      json["correlations"][estimate.name][result.parameters[other].name] =
          result.correlations(j, other);
    }
  }
  for (const Estimate& ratio : result.combinations) {
    json["combinations"][ratio.name] = {{"value", ratio.value}, {"std", ratio.std}};
  }
  for (const auto& [side, cut, parameters] : result.refits) {
    json["halves"][side]["cut"] = cut;
    for (const Estimate& estimate : parameters) {
      json["halves"][side]["parameters"][estimate.name] = {{"value", estimate.value},
                                                           {"std", estimate.std}};
    }
  }
}

Json describe_load(const Model& model, const Load& load, const LoadSolution& solution) {
  Json reactions = Json::object();
  for (Index b = 0; b < load.boundaries.size(); ++b) {
    reactions[load.boundaries[b].name] = solution.reactions[b];
  }
  Json json{{"reactions", reactions},
            {"iterations", solution.convergence.iterations},
            {"residual", solution.relative_residual},
            {"error", solution.convergence.error},
            {"free_motions", load.loading.free_motions().count()}};
  if (!load.comparison.empty()) json["chi2"] = solution.misfit.chi2;
  for (const Index c : load.comparison.measurement().used.components) {
    json["sigma"][column_keys[3 + c]] = solution.misfit.sigma[c];
  }
  if (solution.neighbour_correlation > 0)
    json["neighbour_correlation"] = solution.neighbour_correlation;
  if (solution.measures) add_measures(model, *solution.measures, json);
  return json;
}

void write_json(const Path& file, const Json& json) {
  // A path in a warning need not be UTF-8.
  write_file(file, json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace

void write_result(const Path& file, const Model& model, const Result& result,
                  const std::vector<std::string>& files) {
  Json json{{"format", result_format},       {"version", VOXFIT_VERSION},
            {"command", result.command},     {"device", result.device},
            {"converged", result.converged}, {"model", describe_model(model, result)},
            {"parameters", Json::object()}};
  add_estimates(result, json);
  if (const MisfitTotals misfit = total_misfit(model, result); misfit.values > 0) {
    json["misfit"] = {{"chi2", misfit.chi2},
                      {"rms", misfit.rms},
                      {"points_used", misfit.points_used},
                      {"points_dropped", misfit.points_dropped}};
  }
  for (Index l = 0; l < model.loads.size(); ++l) {
    json["loads"][model.loads[l].name] = describe_load(model, model.loads[l], result.loads[l]);
  }
  const Seconds& seconds = result.seconds;
  json["work"] = {{"evaluations", result.evaluations},
                  {"full_solves", result.full_solves},
                  {"iterations", result.iterations},
                  {"seconds",
                   {{"read", seconds.read},
                    {"setup", seconds.setup},
                    {"solve", seconds.solve},
                    {"write", seconds.write},
                    {"total", seconds.total}}}};
  json["files"] = files;
  json["warnings"] = result.warnings;
  write_json(file, json);
}

void write_parameter_values(const Path& file, const std::map<std::string, double>& values) {
  Json json{{"format", result_format}};
  for (const auto& [name, value] : values) json["parameters"][name]["value"] = value;
  write_json(file, json);
}

std::map<std::string, double> read_parameter_values(const Path& file) {
  const std::string text = read_file(file, std::size_t{64} << 20);
  try {
    const Json json = Json::parse(text);
    if (json.value("format", result_format) > result_format) {
      throw InputError("{}: was written by a newer voxfit", file.string());
    }
    std::map<std::string, double> values;
    for (const auto& [name, estimate] : json.at("parameters").items()) {
      values[name] = estimate.at("value").get<double>();
    }
    return values;
  } catch (const Json::exception& error) {
    throw InputError("{}: is not a whole result.json: {}", file.string(), error.what());
  }
}

}  // namespace voxfit
