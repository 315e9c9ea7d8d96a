// The apparent stiffness of an image's box.
#pragma once

#include <array>
#include <stdexcept>
#include <string>

namespace voxfit {

/// What holds the box's faces.
enum class Conditions {
  kinematic,  ///< all of their nodes follow the mean strain
  mixed,      ///< as Pahr and Zysset's, which are periodic for an orthotropic cell
  periodic    ///< opposite faces deform alike
};

inline constexpr std::array<const char*, 3> conditions_names{"kinematic", "mixed", "periodic"};

/// Throws std::invalid_argument for any other name.
inline Conditions conditions_named(const std::string& name) {
  for (std::size_t i = 0; i < conditions_names.size(); ++i) {
    if (name == conditions_names[i]) return static_cast<Conditions>(i);
  }
  throw std::invalid_argument("conditions: must be kinematic, mixed or periodic, not " + name);
}

/// In MPa and physical space. Rows and columns are xx, yy, zz, yz, xz and xy, for engineering shear
/// strains.
using StiffnessMatrix = std::array<std::array<double, 6>, 6>;

}  // namespace voxfit
