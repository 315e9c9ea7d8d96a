#include "src/write/study_rows.hpp"

#include "fem/dense/algebra.hpp"
#include "src/case/entry.hpp"
#include "src/write/json.hpp"
#include "src/write/methods.hpp"

namespace voxfit {
namespace {

/// Raise it when a reader of the last one would misread the file.
constexpr int row_format = 1;

constexpr std::array row_texts{std::pair("name", &RowParameter::name),
                               std::pair("key", &RowParameter::key),
                               std::pair("unit", &RowParameter::unit)};
constexpr std::array row_numbers{std::pair("value", &RowParameter::value),
                                 std::pair("std", &RowParameter::std),
                                 std::pair("total_std", &RowParameter::total_std),
                                 std::pair("specimen_std", &RowParameter::specimen_std),
                                 std::pair("min", &RowParameter::low),
                                 std::pair("max", &RowParameter::high),
                                 std::pair("large_change", &RowParameter::large_change)};
constexpr std::array row_flags{std::pair("identifiable", &RowParameter::identifiable),
                               std::pair("at_bound", &RowParameter::at_bound),
                               std::pair("logarithmic", &RowParameter::logarithmic)};

RowParameter row_parameter(const Problem& problem, const FitResult& fit, Index j) {
  const Parameter& parameter = problem.parameters[j];
  const MaterialSpec& material = problem.specimen->materials[parameter.material];
  const Estimate& estimate = fit.parameters[j];
  double own = 0;
  for (Index part = 0; part < Budget::part_count; ++part)
    own = std::hypot(own, Budget::is_common(part) ? 0 : fit.budget.parts(j, part));
  return {.name = parameter.name,
          .key = fmt::format("material.{}.{}", toml_key(material.name),
                             material.key(parameter.constant)),
          .unit = parameter.declaration().unit,
          .value = estimate.value,
          .std = estimate.std,
          .total_std = fit.budget.is_whole() ? fit.budget.total(j) : estimate.std,
          .specimen_std = fit.budget.is_whole() ? own : estimate.std,
          .identifiable = estimate.identifiable,
          .at_bound = estimate.at_bound,
          .logarithmic = parameter.is_modulus(),
          .low = parameter.map.low,
          .high = parameter.map.high,
          .large_change = large_change_at(parameter, 1)};
}

/// JSON has null for what is not finite.
double number_in(const Json& number, double otherwise) {
  return number.is_null() ? otherwise : number.get<double>();
}

Eigen::MatrixXd matrix_in(const Json& list, Index rows, Index columns) {
  return Eigen::MatrixXd::NullaryExpr(
      rows, columns, [&](Index i, Index j) { return number_in(list.at(j * rows + i), NAN); });
}

}  // namespace

RowResult row_result(const Findings& findings) {
  const Problem& problem = findings.problem();
  const FitResult& fit = *findings.fit();
  RowResult row{.status = fit.converged ? ExitStatus::done : ExitStatus::not_converged,
                .finished = !fit.out_of_time,
                .reason = fit.converged     ? ""
                          : fit.out_of_time ? "the time limit was reached"
                                            : "the fit did not converge",
                .bone_volume_fraction = problem.specimen->tissue.volume_fraction(),
                .chi2 = total_misfit(problem.experiments, fit).chi2,
                .warnings = fit.warnings,
                .methods = describe_methods(findings)};
  // From genes to coordinates.
  Eigen::VectorXd start(problem.parameters.size());
  Eigen::VectorXd rates(start.size());
  for (Index j = 0; j < problem.parameters.size(); ++j) {
    const RowParameter& own = row.parameters.emplace_back(row_parameter(problem, fit, j));
    start(j) = own.coordinate(own.value);
    rates(j) = own.coordinate(own.high) - own.coordinate(own.low);
  }
  const auto& [step, covariance, common] = fit.budget.likelihood;
  const auto converted = [&](const Eigen::MatrixXd& of_genes) -> Eigen::MatrixXd {
    return rates.asDiagonal() * of_genes * rates.asDiagonal();
  };
  const Eigen::MatrixXd& root = fit.covariance.reported;
  row.likelihood = {start + rates.cwiseProduct(step), converted(covariance), converted(common),
                    converted(dense::times_transposed(root, root))};
  return row;
}

std::string row_json(const RowResult& row) {
  const auto flat = [](const auto& matrix) {
    return std::vector(matrix.data(), matrix.data() + matrix.size());
  };
  Json json{{"format", row_format},
            {"version", VOXFIT_VERSION},
            {"inputs", row.inputs},
            {"status", row.status},
            {"finished", row.finished},
            {"reason", row.reason},
            {"parameters", Json::array()},
            {"mean", flat(row.likelihood.mean)},
            {"covariance", flat(row.likelihood.covariance)},
            {"common", flat(row.likelihood.common)},
            {"noise", flat(row.likelihood.noise)},
            {"bone_volume_fraction", row.bone_volume_fraction},
            {"chi2", row.chi2},
            {"methods", row.methods},
            {"report", row.has_report}};
  for (const RowParameter& parameter : row.parameters) {
    Json& own = json["parameters"].emplace_back();
    for (const auto& [key, member] : row_texts) own[key] = parameter.*member;
    for (const auto& [key, member] : row_numbers) own[key] = parameter.*member;
    for (const auto& [key, member] : row_flags) own[key] = parameter.*member;
  }
  json["diagnostics"] = diagnostics_json(row.warnings);
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::optional<RowResult> parse_row(const std::string& text) try {
  const Json json = Json::parse(text);
  if (json.at("format") > row_format) return std::nullopt;
  const Index count = json.at("parameters").size();
  RowResult row{.inputs = json.at("inputs"),
                .status = json.at("status"),
                .finished = json.at("finished"),
                .reason = json.at("reason"),
                .likelihood = {matrix_in(json.at("mean"), count, 1),
                               matrix_in(json.at("covariance"), count, count),
                               matrix_in(json.at("common"), count, count),
                               matrix_in(json.at("noise"), count, count)},
                .bone_volume_fraction = number_in(json.at("bone_volume_fraction"), NAN),
                .chi2 = number_in(json.at("chi2"), NAN),
                .methods = json.at("methods"),
                .has_report = json.at("report")};
  for (const Json& own : json["parameters"]) {
    RowParameter& parameter = row.parameters.emplace_back();
    for (const auto& [key, member] : row_texts) parameter.*member = own.at(key);
    for (const auto& [key, member] : row_numbers)
      parameter.*member = number_in(own.at(key), HUGE_VAL);
    for (const auto& [key, member] : row_flags) parameter.*member = own.at(key);
  }
  for (const Json& own : json.at("diagnostics"))
    row.warnings.push_back({own.at("code"), own.at("text")});
  return row;
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace voxfit
