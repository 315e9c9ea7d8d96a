// The constants that a case gives as ranges, and the materials that genes in [0, 1] make of them.
#pragma once

#include <Eigen/Core>
#include <map>

#include "kernels/reduced.hpp"
#include "src/case/case.hpp"

namespace voxfit {

using Genes = Eigen::VectorXd;

struct Parameter {
  std::string name;  ///< as in "bone.E"
  Index material;
  kernels::GeneMap map;

  bool is_modulus() const { return map.logarithmic; }
  /// The range's width in its natural measure: log E, or nu itself.
  double width() const { return is_modulus() ? std::log(map.high / map.low) : map.high - map.low; }
  double value(const Genes& genes) const { return map.value(genes.data(), 1); }
};

struct Material {
  double modulus;
  double poisson;

  bool operator==(const Material&) const = default;
};

std::vector<fem::Lame> lame_of(const std::vector<Material>& materials);

/// The case's materials, with `values` by parameter name for its ranges. Throws InputError where
/// one is missing or outside its range.
std::vector<Material> given_materials(const Case& spec,
                                      const std::map<std::string, double>& values);

/// The case with every range fixed.
Case with_materials(Case spec, const std::vector<Material>& materials);

class Parameters {
 public:
  explicit Parameters(const std::vector<MaterialSpec>& materials);

  Index size() const { return fitted_.size(); }
  const Parameter& operator[](Index gene) const { return fitted_[gene]; }
  auto begin() const { return fitted_.begin(); }
  auto end() const { return fitted_.end(); }
  const std::vector<kernels::MaterialMap>& maps() const { return maps_; }

  std::vector<Material> materials(const Genes& genes) const;
  /// The derivative of every material's constants by one gene.
  std::vector<fem::Lame> rates(const Genes& genes, Index gene) const;

 private:
  std::vector<kernels::MaterialMap> maps_;
  std::vector<Parameter> fitted_;
};

}  // namespace voxfit
