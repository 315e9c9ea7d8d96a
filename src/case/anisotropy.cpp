// What only an anisotropic material has: axes, and constants that must suit each other.
#include "src/case/sections.hpp"

namespace voxfit {
namespace {

/// In radians. Directions that are typed to two or three digits are square within it.
constexpr double most_skew = 0.01;

Eigen::Vector3d read_direction(const Entry& entry) {
  const Eigen::Vector3d direction = to_vector(read_point(entry, &Entry::quantity));
  if (!(direction.norm() > 1e-30)) entry.fail("a direction cannot be [0, 0, 0]");
  return direction.normalized();
}

}  // namespace

MaterialAxes read_axes(const Entry& entry) {
  MaterialAxes axes;
  if (entry.is_table()) {
    entry.allow({"point", "direction"});
    axes.point = to_vector(read_point(entry["point"], &Entry::quantity));
    axes.rows.row(2) = read_direction(entry["direction"]);
    return axes;
  }
  const auto rows = entry.items(3, "[[1, 0, 0], [0, 1, 0], [0, 0, 1]]");
  for (Index k = 0; k < 3; ++k) axes.rows.row(k) = read_direction(rows[k]);
  for (Index k = 0; k < 3; ++k) {
    const double cosine = axes.rows.row(k).dot(axes.rows.row((k + 1) % 3));
    if (std::abs(cosine) <= most_skew) continue;
    entry.fail("the directions must be at right angles, and {} and {} meet at {:.3g} degrees",
               k + 1, (k + 1) % 3 + 1,
               std::acos(std::clamp(cosine, -1.0, 1.0)) * 180 / std::numbers::pi);
  }
  // Each step squares the skew, on the way to the nearest orthogonal matrix.
  for (int step = 0; step < 4; ++step)
    axes.rows = (axes.rows + axes.rows.inverse().transpose()).eval() / 2;
  return axes;
}

Index MaterialSpec::stiffness_entries() const {
  if (is_isotropic()) return kernels::isotropic_entries;
  const auto turns = [](const Range& angle) { return angle.low != 0 || angle.high != 0; };
  return std::any_of(constants.begin() + kernels::Material::angle1, constants.end(), turns)
             ? kernels::tensor_entries
             : kernels::orthotropic_entries;
}

void MaterialSpec::require_definite(const kernels::Material& values,
                                    std::string_view context) const {
  if (is_isotropic()) return;
  const kernels::Orthotropic own = values.orthotropic();
  const bool transverse = symmetry == kernels::Symmetry::transverse;
  const std::string start =
      fmt::format("{}: {}its stiffness is not positive definite", where, context);
  for (const auto [i, j] : {std::array<Index, 2>{0, 1}, {0, 2}, {1, 2}}) {
    if (own.cofactor(3 - i - j) > 0) continue;
    if (transverse && j == 1)
      throw InputError("{}: |nu12| must be below 1, and is {:g}", start, std::abs(own.nu(0, 1)));
    throw InputError("{0}: |nu{1}{2}| must be below sqrt(E{1} / E{2}) = {3:.4g}, and is {4:g}",
                     start, i + 1, j + 1, std::sqrt(own.young[i] / own.young[j]),
                     std::abs(own.nu(i, j)));
  }
  if (own.determinant() > 0) return;
  if (transverse) {
    throw InputError("{}: 1 - nu12 - 2 nu13^2 E3 / E1 must be above 0, and is {:.3g}", start,
                     own.determinant() / (1 + own.nu(0, 1)));
  }
  throw InputError(
      "{}: 1 - nu12 nu21 - nu13 nu31 - nu23 nu32 - 2 nu21 nu32 nu13 must be above 0, and is "
      "{:.3g}. "
      "Here nu_ji = nu_ij E_j / E_i",
      start, own.determinant());
}

}  // namespace voxfit
