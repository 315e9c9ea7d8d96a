#include "src/specimen/orientation.hpp"

#include "src/base/errors.hpp"

namespace voxfit {
namespace {

/// An element's axes are then off by half a degree at most, and by nothing on average.
constexpr long sectors = 360;
constexpr double sector_angle = 2 * std::numbers::pi / sectors;

/// Cylindrical axes, in the mesh's frame.
class Sectors {
 public:
  Sectors(const MaterialAxes& axes, const Frame& frame)
      : point_(to_vector(frame.to_mesh(axes.point.value()))),
        along_(frame.axes.transpose() * axes.rows.row(2).transpose()),
        first_(along_.unitOrthogonal()),
        second_(along_.cross(first_)) {}

  Index of(const fem::Solid& solid, Index element) const {
    const Eigen::Vector3d arm =
        to_vector(solid.position(solid.cells[element])) + to_vector(solid.spacing) / 2 - point_;
    const double angle = std::atan2(arm.dot(second_), arm.dot(first_));
    return (std::lround(angle / sector_angle) + sectors) % sectors;
  }

  Eigen::Matrix3d axes(Index sector) const {
    const double angle = sector_angle * static_cast<double>(sector);
    Eigen::Matrix3d rows;
    rows.row(0) = std::cos(angle) * first_ + std::sin(angle) * second_;
    rows.row(1) = std::cos(angle) * second_ - std::sin(angle) * first_;
    rows.row(2) = along_;
    return rows;
  }

 private:
  Eigen::Vector3d point_, along_, first_, second_;
};

/// Makes one phase of each sector that has elements. Returns their axes.
std::vector<Eigen::Matrix3d> split_by_sector(Index phase, WholeSpecimen& whole, fem::Solid& solid,
                                             const fem::Communicator& comm) {
  const MaterialSpec& material = whole.materials[whole.phases[phase].material];
  const Sectors around(material.axes, whole.frame);
  std::vector<double> counts(sectors);
  for (Index e = 0; e < solid.element_count(); ++e) {
    if (solid.materials[e] == phase) ++counts[around.of(solid, e)];
  }
  comm.sum(counts);
  std::vector<Eigen::Matrix3d> axes;
  std::vector<Index> numbers(sectors);
  for (Index sector = 0; sector < counts.size(); ++sector) {
    numbers[sector] = axes.size();
    if (counts[sector] > 0) axes.push_back(around.axes(sector));
  }
  solid.material_count += axes.size() - 1;
  if (solid.material_count >= std::numeric_limits<fem::MaterialId>::max())
    throw InputError("{}: too many materials have cylindrical axes", material.where);
  for (Index e = 0; e < solid.element_count(); ++e) {
    if (solid.materials[e] < phase) continue;
    solid.materials[e] +=
        solid.materials[e] == phase ? numbers[around.of(solid, e)] : axes.size() - 1;
  }
  whole.phases.insert(whole.phases.begin() + phase, axes.size() - 1, Phase(whole.phases[phase]));
  return axes;
}

}  // namespace

void orient_phases(WholeSpecimen& whole, fem::Solid& solid, const fem::Communicator& comm) {
  whole.axes.resize(whole.materials.size());
  for (Index p = whole.phases.size(); p-- > 0;) {
    const Index m = whole.phases[p].material;
    const MaterialSpec& material = whole.materials[m];
    if (material.axes.point) {
      whole.axes[m] = split_by_sector(p, whole, solid, comm);
    } else if (!material.is_isotropic()) {
      whole.axes[m] = {material.axes.rows * whole.frame.axes};
    }
  }
  whole.terms = terms_of(whole);
}

fem::Terms terms_of(const WholeSpecimen& whole) {
  fem::Terms terms;
  for (Index p = 0; p < whole.phases.size();) {
    const Index m = whole.phases[p].material;
    if (whole.materials[m].is_isotropic()) {
      terms.add_isotropic();
    } else {
      terms.add_anisotropic(whole.materials[m].stiffness_entries(), whole.axes[m]);
    }
    p += terms.groups().back().materials;
  }
  return terms;
}

}  // namespace voxfit
