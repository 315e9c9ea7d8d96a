#include "src/experiment/probes.hpp"

#include <boost/random/normal_distribution.hpp>

#include "fem/mesh/location.hpp"
#include "src/base/errors.hpp"

namespace voxfit {

Probes read_probes(const Path& file, const Arrays& arrays) {
  const Table table = TableFile(file, arrays).read({{"x"}, {"y"}, {"z"}});
  Probes probes;
  for (Index row = 0; row < table.lines.size(); ++row) {
    probes.emplace_back(table.columns[0][row], table.columns[1][row], table.columns[2][row]);
  }
  return probes;
}

Probes grid_probes(const Specimen& specimen, double spacing) {
  constexpr double most_points = 1e8;
  const auto [low, high] = specimen.mesh.ends;
  Eigen::Array3d counts;
  Eigen::Array3d first;
  for (Index axis = 0; axis < 3; ++axis) {
    const double voxel = specimen.mesh.spacing[axis];
    counts(axis) = std::max(1.0, std::floor((high[axis] - low[axis]) * voxel / spacing + 1e-9));
    first(axis) = ((high[axis] + low[axis]) * voxel - (counts(axis) - 1) * spacing) / 2;
  }
  if (!(counts.prod() <= most_points)) {
    throw InputError("--probe-grid {}: makes {:.2g} points, and the limit is {:.0g}", spacing,
                     counts.prod(), most_points);
  }
  const Eigen::Array3i size = counts.cast<int>();
  const auto point_at = [&](int i) {
    const Eigen::Array3i steps(i % size.x(), i / size.x() % size.y(), i / size.x() / size.y());
    return to_point(first + spacing * steps.cast<double>());
  };
  std::vector<int> inside;
  for (int i = 0; i < size.prod(); ++i) {
    if (locate(specimen.mesh, point_at(i))) inside.push_back(i);
  }
  inside = specimen.mesh.comm().gather(std::move(inside));
  std::ranges::sort(inside);
  inside.erase(std::unique(inside.begin(), inside.end()), inside.end());
  Probes probes;
  for (const int i : inside) probes.push_back(specimen.frame.to_physical(point_at(i)));
  if (probes.empty()) {
    throw InputError("--probe-grid {}: no point lies in the specimen, which spans {}", spacing,
                     describe_extent(specimen.mesh, specimen.frame));
  }
  return probes;
}

double Noise::draw() { return sigma_ * boost::random::normal_distribution<double>()(engine_); }

Table probe(const Specimen& specimen, const fem::Field& displacements, const Probes& probes,
            Noise& noise) {
  const fem::Mesh& mesh = specimen.mesh;
  Eigen::Matrix4Xd weighted = Eigen::Matrix4Xd::Zero(4, std::ssize(probes));
  for (Index p = 0; p < probes.size(); ++p) {
    const Point point = specimen.frame.to_mesh(probes[p]);
    const auto location = locate(mesh, point);
    if (!location) continue;
    // A rank that a point only nearly lies in gives way to one that it does lie in.
    const double away = (to_vector(position(mesh, *location)) - to_vector(point)).norm();
    weighted.col(p) << to_vector(interpolate(mesh, displacements, *location)), 1;
    if (away > 1e-9 * mesh.spacing[0]) weighted.col(p) *= 0x1p-40;
  }
  weighted = summed(mesh.comm(), std::move(weighted));

  Table table{std::vector<std::vector<double>>(column_keys.size()), {}};
  for (Index p = 0; p < probes.size(); ++p) {
    const Eigen::Vector3d& point = probes[p];
    Eigen::Vector3d moved = Eigen::Vector3d::Constant(std::nan(""));
    if (weighted(3, p) > 0) {
      moved = specimen.frame.axes * weighted.col(p).hnormalized();
      for (double& component : moved) component += noise.draw();
    }
    for (Index c = 0; c < 3; ++c) {
      table.columns[c].push_back(point(c));
      table.columns[3 + c].push_back(moved(c));
    }
    table.lines.push_back(table.lines.size() + 2);
  }
  return table;
}

}  // namespace voxfit
