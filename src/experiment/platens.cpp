#include "src/experiment/platens.hpp"

#include "fem/dense/algebra.hpp"
#include "src/base/errors.hpp"
#include "src/specimen/regions.hpp"

namespace voxfit {
namespace {

/// As a share of the specimen's size. No test that a linear model describes moves a platen further.
constexpr double widest_motion = 0.1;
/// A motion that moves the held entries by less than this share of what the others do, or only as
/// they can, is no mode: a frictionless plate's sliding, or a turn about a line of nodes.
constexpr double least_new_shape = 1e-6;

/// The fitted rigid motion can stand for one platen's, unless another boundary's stated
/// displacement is the reference. That is the platen with the most components.
std::optional<Index> still_platen(const LoadSpec& spec) {
  if (!spec.measured || !spec.measured->rigid_motion) return std::nullopt;
  for (const BoundarySpec& boundary : spec.boundaries) {
    for (Index c = 0; c < 3; ++c) {
      if (boundary.displacement[c] && !boundary.platen[c] && !boundary.measured[c])
        return std::nullopt;
    }
  }
  const auto rank = [](const BoundarySpec& boundary) {
    return std::pair(std::ranges::count(boundary.platen, true), !boundary.has_reaction());
  };
  return std::ranges::max_element(spec.boundaries, {}, rank) - spec.boundaries.begin();
}

/// Without points, only a measured force or moment can tell a motion, and the others stay 0.
bool is_told(const LoadSpec& spec, const BoundarySpec& platen, Index freedom) {
  return spec.measured || (freedom < 3 ? platen.reaction[freedom] : platen.moment[freedom - 3]);
}

/// Three shifts of 1 mm and three rotations of 1 mm at the distance `size`, at the held entries.
/// Where another boundary holds an entry too, that one has its way.
Eigen::MatrixXd rigid_shapes(const LoadSpec& spec, const std::vector<fem::Boundary>& boundaries,
                             Index platen, const fem::Mesh& mesh, const fem::Loading& loading,
                             double size) {
  const fem::Boundary& own = boundaries[platen];
  const Eigen::Vector3d centre = own.pivot ? to_vector(*own.pivot) : centre_of(own.region, mesh);
  Eigen::MatrixXd shapes = Eigen::MatrixXd::Zero(std::ssize(loading.whole_held().entries), 6);
  for (const fem::Cell& node : own.region.nodes) {
    const Eigen::Vector3d arm = (to_vector(mesh.position(node)) - centre) / size;
    for (Index c = 0; c < 3; ++c) {
      const auto holds = [&](const fem::Boundary& other) {
        return &other != &own && other.displacement[c] && fem::place_of(other.region.nodes, node);
      };
      if (!spec.boundaries[platen].platen[c] || std::ranges::any_of(boundaries, holds)) continue;
      const Index place = loading.place_of_held(node, c);
      shapes(place, c) = 1;
      shapes(place, 3 + (c + 1) % 3) = arm((c + 2) % 3);
      shapes(place, 3 + (c + 2) % 3) = -arm((c + 1) % 3);
    }
  }
  return shapes;
}

}  // namespace

Eigen::Vector3d centre_of(const fem::Region& region, const fem::Mesh& mesh) {
  Eigen::Vector3d sum = Eigen::Vector3d::Zero();
  double area = 0;
  for (Index i = 0; i < region.nodes.size(); ++i) {
    sum += region.areas[i] * to_vector(mesh.position(region.nodes[i]));
    area += region.areas[i];
  }
  return sum / area;
}

Platens::Platens(const LoadSpec& spec, const std::vector<fem::Boundary>& boundaries,
                 const fem::Mesh& mesh, const fem::Loading& loading) {
  if (!spec.has_platen()) return;
  const double size = box_of(mesh).sizes().maxCoeff();
  deviation_ = widest_motion * size;
  const std::optional<Index> still = still_platen(spec);
  shapes_.resize(std::ssize(loading.whole_held().entries), 0);

  for (Index b = 0; b < boundaries.size(); ++b) {
    const BoundarySpec& own = spec.boundaries[b];
    if (!own.is_platen()) continue;
    at_rest_.push_back({b});
    if (b == still) continue;

    const Eigen::MatrixXd rigid = rigid_shapes(spec, boundaries, b, mesh, loading, size);
    for (Index freedom = 0; freedom < 6; ++freedom) {
      if (!is_told(spec, own, freedom)) continue;
      Eigen::VectorXd novel = rigid.col(freedom);
      if (shapes_.cols() > 0) dense::project_out(dense::orthonormal_basis(shapes_, 0), novel);
      if (!(novel.norm() > least_new_shape * rigid.norm())) continue;
      shapes_.conservativeResize(Eigen::NoChange, shapes_.cols() + 1);
      shapes_.rightCols(1) = rigid.col(freedom);
      modes_.push_back({at_rest_.size() - 1, freedom, freedom < 3 ? 1 : 1 / size});
    }
  }
  if (modes_.empty() && !spec.measured) {
    throw InputError(
        "{}: nothing tells how its platens moved: give it 'measured' points, or a platen a "
        "'reaction'",
        spec.where);
  }
}

std::vector<Platens::Motion> Platens::motions(const Eigen::VectorXd& held) const {
  std::vector<Motion> all = at_rest_;
  if (modes_.empty() || held.size() == 0) return all;
  const Eigen::VectorXd amounts = dense::least_squares(shapes_, held);
  for (Index m = 0; m < modes_.size(); ++m) {
    const auto [platen, freedom, unit] = modes_[m];
    (freedom < 3 ? all[platen].shift : all[platen].rotation)[freedom % 3] = unit * amounts(m);
  }
  return all;
}

}  // namespace voxfit
