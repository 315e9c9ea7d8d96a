#include "fem/mechanics/elasticity.hpp"

#include <algorithm>

#include "fem/dense/algebra.hpp"

namespace voxfit::fem {

using kernels::tensor_entry;

Voigt as_matrix(const TensorEntries& entries) {
  return Voigt::NullaryExpr([&](Index i, Index j) { return entries[tensor_entry(i, j)]; });
}

TensorEntries as_entries(const Voigt& matrix) {
  TensorEntries entries{};
  for (Index k = 0; k < 36; ++k)
    entries[tensor_entry(k / 6, k % 6)] = (matrix(k / 6, k % 6) + matrix(k % 6, k / 6)) / 2;
  return entries;
}

TensorEntries turned(const TensorEntries& entries, const Eigen::Matrix3d& axes) {
  kernels::Matrix3 rows{};
  for (Index k = 0; k < 9; ++k) rows[k / 3][k % 3] = axes(k / 3, k % 3);
  return kernels::turned(entries, rows);
}

Voigt mandel_form(const Voigt& stiffness) {
  const Eigen::Vector<double, 6> factors = Eigen::Vector<double, 6>(1, 1, 1, 2, 2, 2).cwiseSqrt();
  return factors.asDiagonal() * stiffness * factors.asDiagonal();
}

TensorEntries Hooke::entries() const {
  if (tensor) return *tensor;
  const double normal = lambda + 2 * mu;
  return {normal, normal, normal, mu, mu, mu, lambda, lambda, lambda};
}

/// An isotropic tensor has the eigenvalue 3 K for a dilation, and 2 mu for five shears.
Hooke anisotropic(const TensorEntries& tensor) {
  const auto [values, vectors] = dense::eigenpairs(mandel_form(as_matrix(tensor)));
  double of_dilation = 0;
  double of_shears = 0;
  for (Index k = 0; k < 6; ++k) {
    const double logarithm = std::log(std::max(values(k), 1e-300));
    const double share = std::pow(vectors.col(k).head(3).sum(), 2) / 3;
    of_dilation += share * logarithm;
    of_shears += (1 - share) * logarithm / 5;
  }
  return {(std::exp(of_dilation) - std::exp(of_shears)) / 3, std::exp(of_shears) / 2,
          std::make_shared<const TensorEntries>(tensor)};
}

bool is_isotropic(const Elasticity& materials) {
  return std::ranges::none_of(materials, [](const Hooke& own) { return own.tensor != nullptr; });
}

std::vector<double> numbers_of(const Elasticity& materials) {
  std::vector<double> numbers;
  for (const auto& [lambda, mu, tensor] : materials) {
    numbers.insert(numbers.end(), {lambda, mu});
    if (tensor) numbers.insert(numbers.end(), tensor->begin(), tensor->end());
  }
  return numbers;
}

double smallest_scale(const Elasticity& materials) {
  return scale_of(*std::ranges::min_element(materials, {}, scale_of));
}

double largest_scale(const Elasticity& materials) {
  return scale_of(*std::ranges::max_element(materials, {}, scale_of));
}

Elasticity multiplied(Elasticity materials, double factor) {
  for (auto& [lambda, mu, tensor] : materials) {
    lambda *= factor;
    mu *= factor;
    if (tensor)
      tensor = std::make_shared<const TensorEntries>(as_entries(factor * as_matrix(*tensor)));
  }
  return materials;
}

std::array<double, 2> energy_ratios(const Elasticity& before, const Elasticity& after) {
  const auto bulk = [](const Hooke& material) { return 3 * material.lambda + 2 * material.mu; };
  std::vector<double> ratios;
  for (Index m = 0; m < after.size(); ++m) {
    if (!before[m].tensor && !after[m].tensor) {
      // The energy has a part in proportion to the shear modulus, and one to the bulk modulus.
      ratios.insert(ratios.end(), {after[m].mu / before[m].mu, bulk(after[m]) / bulk(before[m])});
      continue;
    }
    const Eigen::MatrixXd strains =
        dense::orthonormal_in(as_matrix(before[m].entries()), Voigt::Identity());
    const Eigen::VectorXd values =
        dense::eigenpairs(
            dense::transposed_times(strains, dense::times(as_matrix(after[m].entries()), strains)))
            .values;
    ratios.insert(ratios.end(), {values(0), values(5)});
  }
  const auto [low, high] = std::ranges::minmax(ratios);
  return {low, high};
}

}  // namespace voxfit::fem
