#include "src/simulation/contrast.hpp"

#include "fem/mesh/location.hpp"
#include "src/simulation/smooth_noise.hpp"

namespace voxfit {
namespace {

/// A smooth random field at the elements' centres, with a mean of 0 and a variance of 1 over them.
Eigen::ArrayXd mineral_field(const fem::Mesh& mesh, double length, std::uint64_t seed) {
  // Enough for the field to be interpolated linearly between them.
  constexpr double cells_in_length = 2;
  const Eigen::Array3d scale = to_vector(mesh.spacing) * cells_in_length / length;
  Image::Size size{};
  for (Index axis = 0; axis < 3; ++axis)
    size[axis] = static_cast<Index>(static_cast<double>(mesh.size[axis]) * scale(axis)) + 2;
  const std::vector<float> lattice = smooth_noise(size, cells_in_length, seed);

  Eigen::ArrayXd field = Eigen::ArrayXd::Zero(std::ssize(mesh.cells));
  for (Index e = 0; e < mesh.element_count(); ++e) {
    Triple<Index> cell{};
    fem::Location inside{};
    for (Index axis = 0; axis < 3; ++axis) {
      const double place = (mesh.cells[e][axis] + 0.5) * scale(axis);
      cell[axis] = static_cast<Index>(place);
      inside.local[axis] = place - std::floor(place);
    }
    for (Index k = 0; k < 8; ++k) {
      const Index row = (cell[2] + k / 4) * size[1] + cell[1] + k / 2 % 2;
      field(e) += inside.weight(k) * lattice[row * size[0] + cell[0] + k % 2];
    }
  }
  field -= field.mean();
  const double deviation = std::sqrt(field.square().mean());
  if (deviation > 0) field /= deviation;
  return field;
}

}  // namespace

std::vector<float> element_contrasts(const Specimen& specimen, const Laboratory& laboratory,
                                     std::uint64_t seed) {
  std::vector<double> of_material;
  for (Index m = 0; m < specimen.materials.size(); ++m) {
    const MaterialSpec& material = specimen.materials[m];
    of_material.push_back((laboratory.greys.at(material.name) - laboratory.void_grey) /
                          (material.law ? greatest_density(specimen, m) : 1));
  }
  const fem::Mesh& mesh = specimen.mesh;
  std::vector<float> contrasts(mesh.element_count());
  for (Index e = 0; e < contrasts.size(); ++e) {
    const auto& [m, density] = specimen.phases[mesh.materials[e]];
    contrasts[e] = static_cast<float>(of_material[m] * (specimen.materials[m].law ? density : 1));
  }
  if (laboratory.mineralisation == 0) return contrasts;
  const Eigen::ArrayXd field = mineral_field(mesh, laboratory.mineralisation_length.value(),
                                             seed_for("mineralisation", seed));
  for (Index e = 0; e < contrasts.size(); ++e)
    contrasts[e] *= static_cast<float>(std::max(1 + laboratory.mineralisation * field(e), 0.0));
  return contrasts;
}

}  // namespace voxfit
