#include "src/write/tensor_results.hpp"

namespace voxfit {
namespace {

Json rows_of(const Eigen::MatrixXd& matrix) {
  Json rows = Json::array();
  for (const auto& row : matrix.rowwise()) rows.push_back(std::vector(row.begin(), row.end()));
  return rows;
}

/// By the keys of a case, in their order.
std::vector<std::pair<const char*, double>> named(const kernels::Orthotropic& law) {
  const auto& [young, poisson, shear] = law;
  std::vector<std::pair<const char*, double>> all;
  for (const double value : {young[0], young[1], young[2], poisson[2], poisson[1], poisson[0],
                             shear[2], shear[1], shear[0]})
    all.emplace_back(kernels::material_constants[Material::e1 + all.size()].key, value);
  return all;
}

Json describe_constants(const kernels::Orthotropic& law) {
  Json json;
  for (const auto& [key, value] : named(law)) json[key] = value;
  return json;
}

/// Without what only the solver's error leaves in it.
Eigen::MatrixXd tidied(const Eigen::MatrixXd& matrix) {
  return (matrix.array().abs() > 1e-7 * matrix.lpNorm<Eigen::Infinity>()).select(matrix, 0);
}

}  // namespace

Json describe_tensor(const HomogeniseResult& result) {
  Json material{{"symmetry", "orthotropic"}, {"axes", rows_of(result.orthotropy.axes)}};
  material.update(describe_constants(result.orthotropy.constants));
  return {{"conditions", conditions_names[static_cast<Index>(result.conditions)]},
          {"stiffness", rows_of(result.stiffness)},
          {"constants", describe_constants(result.constants)},
          {"material", material},
          {"deviation", result.orthotropy.deviation},
          {"voigt", rows_of(result.bounds.voigt)},
          {"reuss", rows_of(result.bounds.reuss)},
          {"solid_fraction", result.solid_fraction}};
}

std::string material_lines(const HomogeniseResult& result) {
  std::vector<std::string> rows;
  const Eigen::MatrixXd axes = tidied(result.orthotropy.axes);
  for (const auto& row : axes.rowwise())
    rows.push_back(fmt::format("[{:.6g}]", fmt::join(to_point(row), ", ")));
  std::string text =
      fmt::format("symmetry = \"orthotropic\"\naxes = [{}]\n", fmt::join(rows, ", "));
  for (const auto& [key, value] : named(result.orthotropy.constants))
    text += fmt::format("{} = {:.6g}\n", key, value);
  return text;
}

std::string summarise_tensor(const HomogeniseResult& result) {
  std::string text = fmt::format(
      "apparent stiffness under {} conditions, in MPa, for xx, yy, zz, yz, xz and xy:\n",
      conditions_names[static_cast<Index>(result.conditions)]);
  const Eigen::MatrixXd shown = tidied(result.stiffness);
  for (const auto& row : shown.rowwise())
    text += fmt::format("{:>11.5g}\n", fmt::join(std::vector(row.begin(), row.end()), " "));
  const auto moduli = [&](const char* name, const kernels::Orthotropic& law) {
    text += fmt::format("{:<14} E = [{:.5g}] along x, y and z; G = [{:.5g}] in yz, xz and xy\n",
                        name, fmt::join(law.young, ", "), fmt::join(law.shear, ", "));
  };
  moduli("Voigt's bound", engineering_constants(result.bounds.voigt));
  moduli("apparent", result.constants);
  moduli("Reuss's bound", engineering_constants(result.bounds.reuss));
  return text +
         fmt::format(
             "the solid fills {:.3g} of the box. The nearest orthotropic material is {:.2f}% "
             "off:\n",
             result.solid_fraction, 100 * result.orthotropy.deviation) +
         material_lines(result);
}

}  // namespace voxfit
