// The material models: their constants, their stiffness, and its derivatives. An isotropic one has
//
//   E = max(c + a rho^b, floor),    mu = E / (2 (1 + nu)),    lambda = 2 mu nu / (1 - 2 nu)
//
// rho is the density. In a material without a density law, b, c and floor are 0, and so E = a. The
// others follow orthotropic.hpp.
#pragma once

#include <cmath>

#include "kernels/elasticity/constant.hpp"
#include "kernels/elasticity/orthotropic.hpp"

namespace voxfit::kernels {

/// In MPa. Moduli between these keep a stiffness within the range of single precision.
inline constexpr double least_modulus = 1e-12;
inline constexpr double greatest_modulus = 1e15;

struct Material {
  /// In the order of `material_constants`, and of a material's fitted parameters.
  enum Name : Index {
    modulus,
    poisson,
    exponent,
    offset,
    floor,
    e1,
    e2,
    e3,
    nu12,
    nu13,
    nu23,
    g12,
    g13,
    g23,
    angle1,
    angle2,
    angle3,
    constant_count
  };

  std::array<double, constant_count> values;
  Symmetry symmetry = Symmetry::isotropic;

  VOXFIT_INLINE bool is_isotropic() const { return symmetry == Symmetry::isotropic; }

  /// Of a material that is not isotropic.
  VOXFIT_INLINE Orthotropic orthotropic() const {
    if (symmetry == Symmetry::transverse) {
      return {{values[e1], values[e1], values[e3]},
              {values[nu13], values[nu13], values[nu12]},
              {values[g13], values[g13], values[e1] / (2 * (1 + values[nu12]))}};
    }
    return {{values[e1], values[e2], values[e3]},
            {values[nu23], values[nu13], values[nu12]},
            {values[g23], values[g13], values[g12]}};
  }

  /// Likewise, along its axes as they lie before its angles turn them.
  VOXFIT_INLINE TensorEntries<double> tensor() const {
    const Triple<double> angles{values[angle1], values[angle2], values[angle3]};
    if (angles[0] == 0 && angles[1] == 0 && angles[2] == 0) return orthotropic().stiffness();
    return turned(orthotropic().stiffness(), turned_axes(angles));
  }

  /// The derivatives of that by one constant, to ten digits.
  TensorEntries<double> tensor_rates(Index constant, bool is_modulus) const {
    const double step = 1e-6 * (is_modulus ? values[constant] : 1);
    std::array ends{*this, *this};
    ends[0].values[constant] -= step;
    ends[1].values[constant] += step;
    const TensorEntries<double> below = ends[0].tensor();
    TensorEntries<double> rates = ends[1].tensor();
    for (Index t = 0; t < tensor_entries; ++t) rates[t] = (rates[t] - below[t]) / (2 * step);
    return rates;
  }

  VOXFIT_INLINE double modulus_at(double density) const {
    return modulus_for(std::pow(density, values[exponent]));
  }

  /// From rho^b.
  VOXFIT_INLINE double modulus_for(double power) const {
    const double law = values[offset] + values[modulus] * power;
    return law > values[floor] ? law : values[floor];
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
      default:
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

consteval Constant directional_modulus(const char* key, Symmetry first_in,
                                       const char* revealed_by) {
  return {.key = key,
          .plain_key = key,
          .least = least_modulus,
          .most = greatest_modulus,
          .complaint = "a modulus must be positive, from 1e-12 to 1e15 MPa",
          .unit = "MPa",
          .is_modulus = true,
          .revealed_by = revealed_by,
          .first_in = first_in};
}

/// The moduli bound it too, which is checked once all are known.
consteval Constant directional_ratio(const char* key, Symmetry first_in, const char* revealed_by) {
  return {.key = key,
          .plain_key = key,
          .least = -100,
          .most = 100,
          .large_change = 0.3,
          .revealed_by = revealed_by,
          .first_in = first_in};
}

consteval Constant angle(const char* key, Symmetry first_in) {
  return {.key = key,
          .plain_key = key,
          .fallback = 0,
          .least = -360,
          .most = 360,
          .unit = "deg",
          .large_change = 30,
          .revealed_by = "obliquely",
          .first_in = first_in};
}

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
    directional_modulus("E1", Symmetry::transverse, "along its direction 1"),
    directional_modulus("E2", Symmetry::orthotropic, "along its direction 2"),
    directional_modulus("E3", Symmetry::transverse, "along its direction 3"),
    directional_ratio("nu12", Symmetry::transverse, "along its direction 1"),
    directional_ratio("nu13", Symmetry::transverse, "along its direction 1"),
    directional_ratio("nu23", Symmetry::orthotropic, "along its direction 2"),
    directional_modulus("G12", Symmetry::orthotropic, "in shear between its directions 1 and 2"),
    directional_modulus("G13", Symmetry::transverse, "in shear between its directions 1 and 3"),
    directional_modulus("G23", Symmetry::orthotropic, "in shear between its directions 2 and 3"),
    angle("angle1", Symmetry::transverse),
    angle("angle2", Symmetry::transverse),
    angle("angle3", Symmetry::orthotropic),
});
static_assert(material_constants.size() == Material::constant_count);

}  // namespace voxfit::kernels
