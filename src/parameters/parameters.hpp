// The constants that a case gives as ranges, and the materials that genes in [0, 1] make of them.
#pragma once

#include <map>

#include "src/specimen/specimen.hpp"

namespace voxfit {

struct Parameter {
  std::string name;  ///< as in "bone.E"
  Index material;
  Index constant;  ///< among kernels::material_constants
  kernels::GeneMap map;

  const kernels::Constant& declaration() const { return kernels::material_constants[constant]; }
  bool is_modulus() const { return declaration().is_modulus; }
  double value(const Genes& genes) const { return map.value(genes.data(), 1); }
  double gene_of(double value) const;
  /// The same, and NaN outside the range.
  double gene_within(double value) const;
  /// The derivative of the value by the gene.
  double slope(const Genes& genes) const;
  /// The range's width, in changes that are large for this constant.
  double span() const;
};

/// The case's materials, with `values` by parameter name for its ranges. Throws InputError where
/// one is missing or outside its range, or a stiffness is not positive definite.
std::vector<Material> given_materials(const Case& spec,
                                      const std::map<std::string, double>& values);

/// The case with every range fixed.
Case with_materials(Case spec, const std::vector<Material>& materials);

class Parameters {
 public:
  /// Throws InputError where no set in the ranges is positive definite.
  explicit Parameters(const std::vector<MaterialSpec>& materials);

  Index size() const { return fitted_.size(); }
  const Parameter& operator[](Index gene) const { return fitted_[gene]; }
  auto begin() const { return fitted_.begin(); }
  auto end() const { return fitted_.end(); }
  const std::vector<kernels::MaterialMap>& maps() const { return maps_; }
  Eigen::VectorXd spans() const;
  std::vector<std::string> names() const;
  std::vector<double> values(const double* genes) const;

  std::vector<Material> materials(const Genes& genes) const;
  /// The derivative of the specimen's constants by one gene.
  Eigen::VectorXd rates(const Genes& genes, Index gene, const WholeSpecimen& specimen) const;
  /// Whether the genes can scale every modulus.
  bool has_every_modulus() const { return has_every_modulus_; }

  /// Whether every material is positive definite, and far enough from losing that to be solved.
  bool admits(const Genes& genes) const;
  /// Those columns that it admits.
  Eigen::MatrixXd admitted(const Eigen::MatrixXd& genes) const;
  /// The middle of every range, or an admitted set near it.
  const Genes& middle() const { return middle_; }

 private:
  void find_middle(const std::vector<MaterialSpec>& materials);

  Genes middle_;
  bool has_every_modulus_ = true;
  std::vector<kernels::MaterialMap> maps_;
  std::vector<Parameter> fitted_;
};

}  // namespace voxfit
