#include "src/write/result_json.hpp"

#include <nlohmann/json.hpp>

#include "src/app/memory.hpp"
#include "src/base/errors.hpp"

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
  const std::vector<Index>& counts = model.element_counts;
  const std::vector<Index> numbers = model.spec.material_numbers();
  for (Index m = 0; m < counts.size(); ++m) {
    Json& json = materials[model.spec.materials[m].name] = {
        {"number", numbers[m]},
        {"elements", counts[m]},
        {"volume_fraction", volume_fraction(model, counts[m])}};
    if (result.materials.empty()) continue;
    json["E"] = describe_modulus(model.spec.materials[m], result.materials[m]);
    json["nu"] = result.materials[m].poisson;
  }
  return {{"elements", model.elements},
          {"nodes", model.nodes},
          {"removed_voxels", model.removed_voxels},
          {"spacing", model.mesh.spacing},
          {"bone_volume_fraction", volume_fraction(model, model.elements)},
          {"materials", materials}};
}

void add_measures(const Model& model, const SpecimenMeasures& measures, Json& json) {
  json["axis"] = column_keys[measures.axis];
  if (measures.stiffness) json["stiffness"] = *measures.stiffness;
  if (measures.apparent_modulus) json["apparent_modulus"] = *measures.apparent_modulus;
  if (const auto& outline = measures.outline) {
    json["outline"] = {{"share", outline->share},
                       {"apparent_modulus", outline->apparent_modulus},
                       {"bone_volume_fraction", outline->volume_fraction}};
  }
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

void add_posterior(const Model& model, const Posterior& posterior, Json& json) {
  for (Index j = 0; j < posterior.marginals.size(); ++j) {
    const Marginal& marginal = posterior.marginals[j];
    json["parameters"][model.parameters[j].name]["posterior"] = {
        {"median", marginal.median},
        {"interval", {marginal.low, marginal.high}},
        {"std", marginal.std},
        {"r_hat", marginal.r_hat},
        {"effective_samples", marginal.effective_draws}};
  }
  json["posterior"] = {{"samples", posterior.genes.cols()},
                       {"chains", posterior.chains},
                       {"widening", std::sqrt(posterior.temperature)},
                       {"confirmed_draws", posterior.gap.checks},
                       {"chi2_error", posterior.gap.misfit}};
}

void add_sweep(const Model& model, const Sweep& sweep, Json& json) {
  Json& own = json["sweep"] = {
      {"rows", sweep.rows}, {"basis", sweep.basis}, {"confirmed_rows", sweep.gap.checks}};
  if (sweep.gap.checks > 0) own["force_error"] = sweep.gap.force;
  if (sweep.gap.checks > 0 && model.has_measurements())
    own["chi2_error"] = sweep.gap.relative_misfit;
  own["indices"] = Json::object();
  for (const auto& [output, first, total, error] : sweep.influences) {
    own["index_errors"][output] = error;
    for (Index j = 0; j < model.parameters.size(); ++j)
      own["indices"][output][model.parameters[j].name] = {{"first", first(j)}, {"total", total(j)}};
  }
  for (Index l = 0; l < model.loads.size(); ++l) {
    Json& load = json["loads"][model.loads[l].name] = Json::object();
    for (const Index c : model.loads[l].comparison.measurement().used.components)
      load["sigma"][column_keys[3 + c]] = sweep.sigmas[l].value()[c];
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
  if (solution.steps == 0) json["force_error"] = solution.force_error;
  if (!load.comparison.empty()) json["chi2"] = solution.misfit.chi2;
  for (const Index c : load.comparison.measurement().used.components) {
    json["sigma"][column_keys[3 + c]] = solution.misfit.sigma[c];
  }
  if (solution.neighbour_correlation > 0)
    json["neighbour_correlation"] = solution.neighbour_correlation;
  if (solution.measures) add_measures(model, *solution.measures, json);
  return json;
}

std::string text_of(const Json& json) {
  // A path in a warning need not be UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string result_json(const Model& model, const Result& result,
                        const std::vector<std::string>& files) {
  Json json{{"format", result_format},       {"version", VOXFIT_VERSION},
            {"command", result.command},     {"device", result.device},
            {"converged", result.converged}, {"model", describe_model(model, result)},
            {"parameters", Json::object()}};
  if (result.inputs) json["inputs"] = *result.inputs;
  if (result.out_of_time) json["out_of_time"] = true;
  add_estimates(result, json);
  if (result.posterior) add_posterior(model, *result.posterior, json);
  if (result.sweep) add_sweep(model, *result.sweep, json);
  if (const MisfitTotals misfit = total_misfit(model, result); misfit.values > 0) {
    json["misfit"] = {{"chi2", misfit.chi2},
                      {"rms", misfit.rms},
                      {"points_used", misfit.points_used},
                      {"points_dropped", misfit.points_dropped}};
  }
  for (Index l = 0; l < result.loads.size(); ++l) {
    json["loads"][model.loads[l].name] = describe_load(model, model.loads[l], result.loads[l]);
    if (const auto& time = model.spec.loads[l].time) {
      json["loads"][model.loads[l].name]["time"] = {{"steps", result.loads[l].steps},
                                                    {"end", time->time_of(result.loads[l].steps)}};
    }
  }
  const Seconds& seconds = result.seconds;
  json["work"] = {{"evaluations", result.evaluations},
                  {"full_solves", result.full_solves},
                  {"iterations", result.iterations},
                  {"resumed_steps", result.resumed_steps},
                  {"peak_memory", mebibytes(peak_memory())},
                  {"seconds",
                   {{"read", seconds.read},
                    {"setup", seconds.setup},
                    {"solve", seconds.solve},
                    {"write", seconds.write},
                    {"total", seconds.total}}}};
  for (const auto& [elements, memory, traffic] : result.shares) {
    json["work"]["ranks"].push_back({{"elements", elements},
                                     {"peak_memory", mebibytes(memory)},
                                     {"messages_sent", traffic.messages},
                                     {"bytes_sent", traffic.bytes}});
  }
  json["files"] = files;
  json["warnings"] = result.warnings;
  return text_of(json);
}

void write_parameter_values(const Path& file, const std::map<std::string, double>& values) {
  Json json{{"format", result_format}};
  for (const auto& [name, value] : values) json["parameters"][name]["value"] = value;
  write_file(file, text_of(json));
}

Outcome outcome_of(std::string text) {
  const Json json = Json::parse(text);
  Outcome outcome{.summary = {},
                  .warnings = json.at("warnings"),
                  .converged = json.at("converged"),
                  .json = std::move(text)};
  for (const auto& member : json.at("parameters").items()) {
    const std::string& name = member.key();
    const Json& own = member.value();
    const auto number = [&](const char* key, double null) {
      return own.at(key).is_null() ? null : own[key].get<double>();
    };
    Estimate& estimate =
        outcome.parameters[name] = {name, number("value", std::nan("")), number("std", HUGE_VAL),
                                    own.at("identifiable"), own.at("at_bound")};
    if (!own.at("spread").is_null()) estimate.spread = own["spread"];
  }
  return outcome;
}

std::vector<std::string> files_of(const Outcome& outcome) {
  return Json::parse(outcome.json).value("files", std::vector<std::string>{});
}

std::optional<Outcome> read_finished(const Path& file, std::uint32_t inputs) {
  try {
    const Json json = Json::parse(std::ifstream(file));
    if (json.at("inputs") != inputs || json.contains("out_of_time")) return std::nullopt;
    return outcome_of(text_of(json));
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

ParameterValues parse_parameter_values(const std::string& text, const std::string& name) {
  try {
    const Json json = Json::parse(text);
    if (json.value("format", result_format) > result_format)
      throw InputError("{}: was written by a newer voxfit", name);
    ParameterValues found;
    if (!json.value("converged", true))
      found.doubts.push_back(fmt::format("{} is of a fit that did not converge", name));
    for (const auto& [key, estimate] : json.at("parameters").items()) {
      found.values[key] = estimate.at("value").get<double>();
      if (estimate.value("identifiable", true) && !estimate.value("at_bound", false)) continue;
      found.doubts.push_back(fmt::format("{}: its fit did not fix {}, so {:g} is no measured value",
                                         name, key, found.values[key]));
    }
    return found;
  } catch (const Json::exception& error) {
    throw InputError("{}: is not a whole result.json: {}", name, error.what());
  }
}

ParameterValues read_parameter_values(const Path& file) {
  return parse_parameter_values(read_file(file, std::size_t{64} << 20), file.string());
}

}  // namespace voxfit
