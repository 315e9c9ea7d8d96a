#include "tests/support/blocks.hpp"

#include <algorithm>

#include "fem/mesh/components.hpp"

namespace voxfit::test {

fem::Solid make_solid(const Triple<Index>& size, const Point& spacing, const Labeller& label_at) {
  fem::Solid solid{size, spacing, 0, {}, {}};
  for (Index i = 0; i < size[0] * size[1] * size[2]; ++i) {
    const fem::Cell cell = fem::cell_at(i % size[0], i / size[0] % size[1], i / size[0] / size[1]);
    const Index label = label_at(cell[0], cell[1], cell[2]);
    if (label == 0) continue;
    solid.cells.push_back(cell);
    solid.materials.push_back(label - 1);
    solid.material_count = std::max(solid.material_count, label);
  }
  return solid;
}

fem::Solid random_solid(const Triple<Index>& size, const Point& spacing, double fill,
                        unsigned seed) {
  std::mt19937 random(seed);
  fem::Solid solid = make_solid(size, spacing, [&](Index, Index, Index) {
    return std::bernoulli_distribution(fill)(random) ? static_cast<int>(1 + random() % 3) : 0;
  });
  solid.material_count = 3;
  const fem::Components components = find_components(solid);
  std::vector<bool> kept(components.sizes.size());
  kept[std::max_element(components.sizes.begin(), components.sizes.end()) -
       components.sizes.begin()] = true;
  keep_components(solid, components, kept);
  return solid;
}

fem::Hooke lame(double modulus, double poisson) {
  return {modulus * poisson / ((1 + poisson) * (1 - 2 * poisson)), modulus / (2 + 2 * poisson)};
}

fem::Boundary face(const fem::Mesh& mesh, const std::string& side,
                   const Triple<std::optional<double>>& displacement, const Point& force) {
  return {side, face_region(mesh, {static_cast<Index>(side[0] - 'x'), side[1] == '+'}, 0),
          displacement, force};
}

fem::Field random_field(Index node_count, unsigned seed) {
  std::mt19937 random(seed);
  fem::Field field(kernels::node_capacity(node_count));
  for (Index i = 0; i < 3 * node_count; ++i) {
    field[i / 3][i % 3] = std::uniform_real_distribution<float>(-1, 1)(random);
  }
  return field;
}

double relative_difference(const fem::Field& a, const fem::Field& b) {
  double difference = 0;
  double norm = 0;
  for (Index i = 0; i < 3 * b.size(); ++i) {
    difference += std::pow(a.at(i / 3)[i % 3] - b[i / 3][i % 3], 2);
    norm += std::pow(b[i / 3][i % 3], 2);
  }
  return std::sqrt(difference / norm);
}

}  // namespace voxfit::test
