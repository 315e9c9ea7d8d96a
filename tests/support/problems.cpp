#include "tests/support/problems.hpp"

namespace voxfit::test {

Problem hard_problem(unsigned seed) {
  std::mt19937 random(seed);
  const auto uniform = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  const double unit = std::pow(10, uniform(-3, 1));
  const Triple<Index> size{3 + random() % 6, 3 + random() % 6, 4 + random() % 7};
  const Point spacing{unit, unit * uniform(0.6, 1.6), unit * uniform(0.6, 1.6)};
  const fem::Mesh mesh(random_solid(size, spacing, uniform(0.55, 1), seed));
  const double contrast = std::array{1e6, 1e3, 1.0, 1e6}[seed % 4];
  const double poisson = std::array{0.499, 0.3, 0.49}[seed % 3];
  return {mesh,
          {lame(0.1, poisson), lame(0.1 * std::sqrt(contrast), uniform(-0.2, 0.45)),
           lame(0.1 * contrast, poisson)},
          {face(mesh, "z-", {0, 0, 0}), seed % 2 == 0
                                            ? face(mesh, "z+", {free, 0.02 * unit, -0.1 * unit})
                                            : face(mesh, "z+", {}, {1, -2, -5})}};
}

Problem hinged_problem() {
  const fem::Mesh mesh(make_solid({6, 6, 8}, {1, 1, 1}, [](Index x, Index y, Index z) {
    const bool block = x < 4 && y < 4;
    const bool on_edge = x == 4 && y == 4 && z == 3;
    const bool on_corner = x == 5 && y == 5 && z == 4;
    return block || on_edge || on_corner ? 1 : 0;
  }));
  return {mesh,
          {lame(500, 0.25)},
          {face(mesh, "z-", {free, free, 0}), face(mesh, "z+", {free, free, -0.08})}};
}

Solved solve(kernels::Device& device, const fem::Mesh& mesh, const fem::Loading& loading,
             const fem::Elasticity& materials, const fem::Accuracy& accuracy,
             const fem::SolverOptions& options, const fem::Resources& resources) {
  fem::Solver solver(device, mesh, options, resources);
  solver.prepare(loading, materials);
  fem::DoubleVector u = solver.zero_vector();
  const fem::Convergence convergence = solver.solve(u, accuracy);
  fem::Field field = u.download();
  loading.free_motions().remove_from(mesh, field);
  return {field, loading.reactions(mesh, materials, field), convergence};
}

fem::SingleVector upload_single(kernels::Device& device, const fem::Field& field) {
  std::vector<kernels::Node<float>> nodes(field.size());
  for (Index i = 0; i < 3 * field.size(); ++i)
    nodes[i / 3][i % 3] = static_cast<float>(field[i / 3][i % 3]);
  return {device, nodes};
}

fem::Field download_single(const fem::SingleVector& vector, double scale) {
  const auto nodes = vector.download();
  fem::Field field(nodes.size());
  for (Index i = 0; i < 3 * field.size(); ++i) field[i / 3][i % 3] = scale * nodes[i / 3][i % 3];
  return field;
}

double relative_difference(const Point& a, const Point& b) {
  return std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]) / std::hypot(b[0], b[1], b[2]);
}

}  // namespace voxfit::test
