// The isotropic material model: its constants, its stiffness, and that stiffness's derivatives.
//
//   E = max(c + a rho^b, floor),    mu = E / (2 (1 + nu)),    lambda = 2 mu nu / (1 - 2 nu)
//
// rho is the density. In a material without a density law, b, c and floor are 0, and so E = a.
#pragma once

#include <cmath>

#include "kernels/elasticity/constant.hpp"
#include "kernels/runtime/portable.hpp"

namespace voxfit::kernels {

/// In MPa. Moduli between these keep a stiffness within the range of single precision.
inline constexpr double least_modulus = 1e-12;
inline constexpr double greatest_modulus = 1e15;

struct Material {
  /// In the order of `material_constants`, and of a material's fitted parameters.
  enum Name : Index { modulus, poisson, exponent, offset, floor, constant_count };

  std::array<double, constant_count> values;

  VOXFIT_INLINE double modulus_at(double density) const {
    return std::fmax(values[offset] + values[modulus] * std::pow(density, values[exponent]),
                     values[floor]);
  }

  /// lambda and mu, which are proportional to Young's modulus.
  VOXFIT_INLINE std::array<double, 2> lame_for(double young) const {
    const double nu = values[poisson];
    const double mu = young / (2 * (1 + nu));
    return {2 * mu * nu / (1 - 2 * nu), mu};
  }

  /// The derivatives of lambda and mu by one constant.
  std::array<double, 2> lame_rates(Index constant, double density) const {
    const double power = std::pow(density, values[exponent]);
    const bool floored = values[offset] + values[modulus] * power < values[floor];
    switch (static_cast<Name>(constant)) {
      case modulus:
        return lame_for(floored ? 0 : power);
      case exponent:
        return lame_for(floored || density == 0 ? 0 : values[modulus] * power * std::log(density));
      case offset:
        return lame_for(floored ? 0 : 1);
      case floor:
        return lame_for(floored ? 1 : 0);
      case poisson:
      case constant_count:
        break;
    }
    const double nu = values[poisson];
    const double young = modulus_at(density);
    return {young * (1 + 2 * nu * nu) / std::pow((1 + nu) * (1 - 2 * nu), 2),
            -young / (2 * (1 + nu) * (1 + nu))};
  }

  bool operator==(const Material&) const = default;
};

inline constexpr const char* density_law = "E = max(c + a rho^b, floor)";

inline constexpr auto material_constants = std::to_array<Constant>({
    {.key = "E.a",
     .plain_key = "E",
     .least = least_modulus,
     .most = greatest_modulus,
     .complaint = "a Young's modulus must be positive, from 1e-12 to 1e15 MPa",
     .unit = "MPa",
     .is_modulus = true},
    // The nearest numbers inside -1 and 0.5.
    {.key = "nu",
     .plain_key = "nu",
     .least = -1 + 0x1p-53,
     .most = 0.5 - 0x1p-54,
     .complaint = "a Poisson ratio must be above -1 and below 0.5, where nothing can be compressed",
     .large_change = 0.3,
     .revealed_by = "across the load too"},
    {.key = "E.b", .fallback = 1, .least = 0, .most = 20, .large_change = 1},
    {.key = "E.c",
     .fallback = 0,
     .least = -greatest_modulus,
     .most = greatest_modulus,
     .unit = "MPa"},
    {.key = "E.floor", .fallback = 0, .least = 0, .most = greatest_modulus, .unit = "MPa"},
});
static_assert(material_constants.size() == Material::constant_count);

}  // namespace voxfit::kernels
