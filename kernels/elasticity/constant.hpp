// How a material model declares a constant. The case file, the parameters, the results and the
// report all follow these declarations.
#pragma once

#include <array>
#include <limits>

namespace voxfit::kernels {

/// A transverse material is isotropic across its direction 3.
enum class Symmetry { isotropic, transverse, orthotropic };
inline constexpr std::array symmetry_names{"isotropic", "transverse", "orthotropic"};

struct Constant {
  /// The `fallback` of a constant that the case must give.
  static constexpr double required = std::numeric_limits<double>::quiet_NaN();

  /// Its key in a material whose modulus follows the density. "E.b" is b in the table E.
  const char* key;
  /// Its key in any other material. Without one, such a material lacks it, and it is 0 there.
  const char* plain_key = nullptr;
  double fallback = required;  ///< where the case leaves it out
  double least;
  double most;
  /// The message for a value beyond those, where the two numbers alone would not explain it.
  const char* complaint = nullptr;
  const char* unit = "";
  /// Whether the whole stiffness is proportional to it. It is then searched in its logarithm.
  bool is_modulus = false;
  /// A change that is large for it, which its standard error is judged against. 0 stands for half
  /// of its range. For a modulus, a factor of e is large.
  double large_change = 0;
  /// Ends the advice "a load that strains it ...", where the data leave the constant open.
  const char* revealed_by = "more";
  /// An orthotropic material has the constants of a transverse one too.
  Symmetry first_in = Symmetry::isotropic;

  constexpr bool belongs_to(Symmetry symmetry) const {
    return first_in == Symmetry::isotropic ? symmetry == first_in : symmetry >= first_in;
  }
};

}  // namespace voxfit::kernels
