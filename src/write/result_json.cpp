#include "src/write/result_json.hpp"

#include "src/base/memory_use.hpp"
#include "src/diagnostics/material_checks.hpp"
#include "src/write/dvc_results.hpp"
#include "src/write/json.hpp"
#include "src/write/map_results.hpp"
#include "src/write/point_results.hpp"
#include "src/write/surface.hpp"
#include "src/write/tensor_results.hpp"

namespace voxfit {
namespace {

/// A key such as "E.b" is a path into the material's object.
void add_constants(const MaterialSpec& spec, const Material& material, Json& json) {
  for (const Index c : spec.own_constants()) {
    std::string path = std::string("/") + spec.key(c);
    std::ranges::replace(path, '.', '/');
    json[Json::json_pointer(path)] = material.values[c];
  }
}

Json describe_specimen(const Specimen& specimen, const std::vector<Material>& values) {
  Json materials = Json::object();
  const std::vector<Index>& counts = specimen.element_counts;
  const std::vector<Index> numbers = specimen.material_numbers();
  for (Index m = 0; m < counts.size(); ++m) {
    Json& json = materials[specimen.materials[m].name] = {
        {"number", numbers[m]},
        {"elements", counts[m]},
        {"volume_fraction", specimen.volume_fraction(counts[m])}};
    if (!specimen.materials[m].is_isotropic())
      json["symmetry"] =
          kernels::symmetry_names[static_cast<Index>(specimen.materials[m].symmetry)];
    if (!values.empty()) add_constants(specimen.materials[m], values[m], json);
  }
  Json model{{"elements", specimen.elements},
             {"nodes", specimen.nodes},
             {"removed_voxels", specimen.removed_voxels()},
             {"spacing", specimen.mesh.spacing},
             {"bone_volume_fraction", specimen.tissue.volume_fraction()},
             {"materials", materials}};
  for (Index m = 0; m < counts.size(); ++m)
    model["surface_errors"][specimen.materials[m].name] = specimen.surface_errors[m];
  if (specimen.surface) model["surface"] = surface_json(*specimen.surface);
  return model;
}

void add_measures(const Specimen& specimen, const SpecimenMeasures& measures, Json& json) {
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
    json["load_shares"][specimen.materials[m].name] = {
        {"mean", mean}, {"lower", lower}, {"upper", upper}};
  }
}

void add_estimates(const Estimates& result, Json& json) {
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
}

void add_budget(const FitResult& fit, Json& json) {
  const auto add = [&](Index row, Json& own) {
    own["total_std"] = fit.budget.total(row);
    for (Index part = 0; part < Budget::part_count; ++part)
      own["budget"][Budget::names[part]] = fit.budget.parts(row, part);
  };
  Index row = 0;
  for (const Estimate& estimate : fit.parameters) add(row++, json["parameters"][estimate.name]);
  for (const Estimate& ratio : fit.combinations) add(row++, json["combinations"][ratio.name]);
}

void add_halves(const Halves& halves, Json& json) {
  for (Index side = 0; side < 2; ++side) {
    Json& own = json["halves"][fmt::format("{}{}", column_keys[halves.axis], "-+"[side])] = {
        {"cut", halves.cut}};
    for (const Estimate& estimate : halves.sides[side])
      own["parameters"][estimate.name] = {{"value", estimate.value}, {"std", estimate.std}};
  }
}

void add_load_fit(const Problem& problem, const LoadFit& fit, Json& json) {
  Json& own = json["loads"][problem.experiments[fit.load].name()]["parameters"] = Json::object();
  for (const Estimate& estimate : fit.parameters) {
    if (estimate.identifiable)
      own[estimate.name] = {{"value", estimate.value}, {"std", estimate.std}};
  }
}

void add_posterior(const Problem& problem, const Posterior& posterior, Json& json) {
  for (Index j = 0; j < posterior.marginals.size(); ++j) {
    const Marginal& marginal = posterior.marginals[j];
    json["parameters"][problem.parameters[j].name]["posterior"] = {
        {"median", marginal.median},
        {"interval", {marginal.low, marginal.high}},
        {"std", marginal.std},
        {"r_hat", marginal.r_hat},
        {"effective_samples", marginal.effective_draws}};
  }
  json["posterior"] = {{"samples", posterior.genes.cols()},
                       {"chains", posterior.chains},
                       {"widening", std::sqrt(posterior.temperature)},
                       {"confirmed_draws", posterior.error.checks},
                       {"chi2_error", posterior.error.misfit}};
}

void add_sweep(const Problem& problem, const SweepResult& sweep, Json& json) {
  Json& own = json["sweep"] = {
      {"rows", sweep.rows}, {"basis", sweep.basis}, {"confirmed_rows", sweep.error.checks}};
  if (sweep.error.checks > 0) own["force_error"] = sweep.error.force;
  if (sweep.error.checks > 0 && problem.has_measurements())
    own["chi2_error"] = sweep.error.relative_misfit;
  own["indices"] = Json::object();
  for (const auto& [output, first, total, error] : sweep.influences) {
    own["index_errors"][output] = error;
    for (Index j = 0; j < problem.parameters.size(); ++j)
      own["indices"][output][problem.parameters[j].name] = {{"first", first(j)},
                                                            {"total", total(j)}};
  }
  for (Index l = 0; l < problem.experiments.size(); ++l) {
    Json& load = json["loads"][problem.experiments[l].name()] = Json::object();
    for (const Index c : problem.experiments[l].observation->points().components)
      load["sigma"][column_keys[3 + c]] = sweep.sigmas[l].value()[c];
  }
}

void add_supports(const Experiment& load, const LoadSolution& solution, Json& json) {
  for (Index row = 3 * load.boundaries.size(); row < load.loading.reaction_rows(); row += 3)
    json["moments"][load.boundary_of(row).name] = solution.reactions[row / 3];
  for (const auto& [boundary, shift, rotation] : load.platens.motions(solution.held))
    json["platens"][load.boundaries[boundary].name] = {{"shift", shift}, {"rotation", rotation}};
  for (const BoundarySpec& boundary : load.spec.boundaries) {
    if (boundary.finds_depth && !boundary.material) json["depths"][boundary.name] = boundary.depth;
  }
}

Json describe_load(const Experiment& load, const LoadSolution& solution) {
  Json reactions = Json::object();
  for (Index b = 0; b < load.boundaries.size(); ++b) {
    reactions[load.boundaries[b].name] = solution.reactions[b];
  }
  Json json{{"reactions", reactions},
            {"iterations", solution.convergence.iterations},
            {"residual", solution.relative_residual},
            {"error", solution.convergence.error},
            {"free_motions", load.loading.free_motions().count()}};
  add_supports(load, solution, json);
  if (solution.steps == 0) json["force_error"] = solution.force_error;
  if (load.is_measured()) json["chi2"] = solution.misfit.chi2;
  for (const Index c : load.observation->points().components) {
    json["sigma"][column_keys[3 + c]] = solution.misfit.sigma[c];
  }
  add_point_results(load, json);
  if (solution.measures) add_measures(*load.specimen, *solution.measures, json);
  if (const auto& time = load.spec.time)
    json["time"] = {{"steps", solution.steps}, {"end", time->time_of(solution.steps)}};
  return json;
}

void add_solution(const Problem& problem, const Solution& solution, Json& json) {
  if (const MisfitTotals misfit = total_misfit(problem.experiments, solution); misfit.values > 0) {
    json["misfit"] = {{"chi2", misfit.chi2},
                      {"rms", misfit.rms},
                      {"points_used", misfit.points_used},
                      {"points_dropped", misfit.points_dropped}};
  }
  for (Index l = 0; l < solution.loads.size(); ++l)
    json["loads"][problem.experiments[l].name()] =
        describe_load(problem.experiments[l], solution.loads[l]);
}

void add_fit(const Problem& problem, const FitResult& fit, Json& json) {
  add_estimates(fit, json);
  if (fit.budget.is_whole()) add_budget(fit, json);
  for (const Halves& halves : fit.halves) add_halves(halves, json);
  if (fit.posterior) add_posterior(problem, *fit.posterior, json);
  if (fit.mapped) json["maps"] = describe_maps(*fit.mapped);
  for (const FurtherLoad& load : fit.further_loads) {
    const MaterialSpec& material = problem.specimen->materials[load.material];
    Json& own = json["further_loads"][material.name] = {{"load", describe(load, material)},
                                                        {"fixes", Json::array()}};
    for (const Index j : load.fixes) own["fixes"].push_back(problem.parameters[j].name);
  }
  add_solution(problem, fit, json);
  for (const CameraOffset& camera : fit.cameras) {
    const Experiment& load = problem.experiments[camera.load];
    json["loads"][load.name()]["camera_offset"] = describe_offset(load, camera);
  }
  for (const LoadFit& own : fit.load_fits) add_load_fit(problem, own, json);
  for (Index l = 0; l < fit.loads.size(); ++l) {
    const ResidualCorrelation& correlation = fit.covariance.residuals[l];
    Json& load = json["loads"][problem.experiments[l].name()];
    if (correlation.neighbours > 0) load["neighbour_correlation"] = correlation.neighbours;
    if (correlation.structure > 0) load["residual_structure"] = correlation.structure;
  }
}

Json describe_work(const Record& record) {
  const Seconds& seconds = record.seconds;
  Json work{{"evaluations", record.evaluations},
            {"full_solves", record.full_solves},
            {"iterations", record.iterations},
            {"resumed_steps", record.resumed_steps},
            {"peak_memory", mebibytes(peak_memory())},
            {"seconds",
             {{"read", seconds.read},
              {"setup", seconds.setup},
              {"solve", seconds.solve},
              {"write", seconds.write},
              {"total", seconds.total}}}};
  for (const auto& [elements, memory, traffic] : record.shares) {
    work["ranks"].push_back({{"elements", elements},
                             {"peak_memory", mebibytes(memory)},
                             {"messages_sent", traffic.messages},
                             {"bytes_sent", traffic.bytes}});
  }
  return work;
}

}  // namespace

std::string result_json(const Findings& findings, const std::vector<std::string>& files) {
  const Problem& problem = findings.problem();
  const Record& record = findings.record();
  Json json{{"format", result_format},
            {"version", VOXFIT_VERSION},
            {"command", name_of(findings.command())},
            {"device", record.device},
            {"converged", record.converged},
            {"model", describe_specimen(*problem.specimen, findings.solution().materials)},
            {"parameters", Json::object()}};
  if (record.inputs) json["inputs"] = *record.inputs;
  if (record.out_of_time) json["out_of_time"] = true;
  if (const FitResult* fit = findings.fit()) {
    add_fit(problem, *fit, json);
  } else if (const SweepResult* sweep = findings.sweep()) {
    add_sweep(problem, *sweep, json);
  } else if (const HomogeniseResult* homogenised = findings.homogenised()) {
    json["homogenised"] = describe_tensor(*homogenised);
  } else {
    add_solution(problem, findings.solution(), json);
  }
  for (Index l = 0; l < problem.experiments.size(); ++l) {
    const Experiment& load = problem.experiments[l];
    if (load.dvc)
      json["loads"][load.name()]["correlation"] =
          describe_dvc(load, findings.solution().of_load(l));
  }
  json["work"] = describe_work(record);
  json["files"] = files;
  add_warnings(record.warnings, json);
  return text_of(json);
}

void write_parameter_values(const Path& file, const std::map<std::string, double>& values) {
  Json json{{"format", result_format}};
  for (const auto& [name, value] : values) json["parameters"][name]["value"] = value;
  write_file(file, text_of(json));
}

}  // namespace voxfit
