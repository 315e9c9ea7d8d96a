#include "fem/mechanics/free_motions.hpp"

#include <Eigen/Geometry>
#include <algorithm>
#include <string>
#include <utility>

#include "fem/dense/algebra.hpp"
#include "fem/mesh/components.hpp"

namespace voxfit::fem {
namespace {

/// The loose components are analysed in a dense matrix, whose cost grows with the cube of their
/// number.
constexpr Index most_loose_components = 200;

/// The motions that a sum of squared constraints leaves free. The threshold is well above rounding
/// and well below a lever of one voxel in the longest possible model.
Eigen::MatrixXd null_space(const Eigen::MatrixXd& constraints) {
  const auto [values, vectors] = dense::eigenpairs(constraints);
  return vectors.leftCols((values.array() <= 1e-13 * values.maxCoeff()).count());
}

/// The first component to touch each node, and each further (node, component) that touches it.
struct Joints {
  std::vector<Id> component_of_node;
  std::vector<std::pair<Id, Id>> shared;
};

Joints find_joints(const Mesh& mesh, const Components& components) {
  if (components.sizes.size() == 1) return {std::vector<Id>(mesh.node_count(), 0), {}};
  Joints joints{std::vector<Id>(mesh.node_count(), no_id), {}};
  for (Index e = 0; e < mesh.element_count(); ++e) {
    for (Index k = 0; k < 8; ++k) {
      Id& first = joints.component_of_node[mesh.corner(e, k)];
      if (first == no_id) first = components.of_element[e];
      if (first != components.of_element[e]) {
        joints.shared.emplace_back(mesh.corner(e, k), components.of_element[e]);
      }
    }
  }
  // All ranks that have a node must agree on its first component.
  const std::vector<Id>& seam = mesh.halo.nodes();
  std::vector<Halo::Label> least(seam.size());
  for (Index i = 0; i < seam.size(); ++i) least[i] = joints.component_of_node[seam[i]];
  mesh.halo.take_least(least);
  for (Index i = 0; i < seam.size(); ++i) {
    const Id own = std::exchange(joints.component_of_node[seam[i]], least[i]);
    if (own != least[i]) joints.shared.emplace_back(seam[i], own);
  }
  return joints;
}

}  // namespace

FreeMotions::FreeMotions(const Mesh& mesh, const std::vector<Id>& held) {
  const auto [low, high] = mesh.ends;
  for (Index axis = 0; axis < 3; ++axis) {
    centre_(axis) = (low[axis] + high[axis]) * mesh.spacing[axis] / 2;
    const double half = (high[axis] - low[axis]) * mesh.spacing[axis] / 2;
    radius_ = axis == 0 ? half : std::max(radius_, half);
  }
  const Components components = find_components(mesh, mesh.comm());
  const std::vector<bool> owned = mesh.halo.owned(mesh.node_count());
  const Joints joints = find_joints(mesh, components);

  Eigen::MatrixXd supports = Eigen::MatrixXd::Zero(6, 6 * std::ssize(components.sizes));
  const auto support_of = [&](Index component) { return supports.middleCols<6>(6 * component); };
  for (const Id entry : held) {
    if (!owned[entry_node(entry)]) continue;
    const Eigen::Matrix<double, 1, 6> row =
        rigid_at(mesh, entry_node(entry)).row(entry_component(entry));
    support_of(joints.component_of_node[entry_node(entry)]) += row.transpose() * row;
  }
  supports = summed(mesh.comm(), std::move(supports));
  std::vector<Id> body_of_component(components.sizes.size(), no_id);
  Id bodies = 0;
  for (Index component = 0; component < body_of_component.size(); ++component) {
    if (null_space(support_of(component)).cols() > 0) body_of_component[component] = bodies++;
  }
  if (bodies == 0) return;
  if (bodies > most_loose_components) {
    throw ModelError("the supports leave " + std::to_string(bodies) +
                     " separate parts free to move, and the limit is " +
                     std::to_string(most_loose_components));
  }

  const Index size = 6 * Index{bodies};
  const auto add = [&](Eigen::MatrixXd& matrix, Id component, Id other, const auto& block) {
    const Index row = body_of_component[component];
    const Index column = body_of_component[other];
    if (row != no_id && column != no_id) matrix.block<6, 6>(6 * row, 6 * column) += block;
  };
  Eigen::MatrixXd constraints = Eigen::MatrixXd::Zero(size, size);
  for (Id component = 0; component < body_of_component.size() && mesh.comm().leads(); ++component)
    add(constraints, component, component, support_of(component));
  for (const auto& [node, other] : joints.shared) {
    const Id component = joints.component_of_node[node];
    const Eigen::Matrix<double, 6, 6> together =
        rigid_at(mesh, node).transpose() * rigid_at(mesh, node);
    add(constraints, component, component, together);
    add(constraints, other, other, together);
    add(constraints, component, other, -together);
    add(constraints, other, component, -together);
  }
  motions_ = null_space(summed(mesh.comm(), constraints));
  if (count() == 0) return;

  Eigen::MatrixXd inertia = Eigen::MatrixXd::Zero(size, size);
  body_of_node_.resize(mesh.node_count());
  for (Index node = 0; node < mesh.node_count(); ++node) {
    const Id component = joints.component_of_node[node];
    const Rigid rigid = rigid_at(mesh, node);
    if (owned[node]) add(inertia, component, component, rigid.transpose() * rigid);
    body_of_node_[node] = body_of_component[component];
  }
  motions_ = dense::orthonormal_in(summed(mesh.comm(), inertia), motions_);
  choose_anchors(mesh);
}

/// Three nodes that are far apart and not in line tell all of a body's motion. Among their
/// entries, pivoting picks those that hold the motions best.
void FreeMotions::choose_anchors(const Mesh& mesh) {
  struct Corner {
    double distance = -1;
    Cell node{};

    bool beats(const Corner& other) const {
      return std::pair(distance, sort_key(other.node)) > std::pair(other.distance, sort_key(node));
    }
  };
  const Index bodies = motions_.rows() / 6;
  std::vector<Corner> corners(3 * bodies);
  const auto from_first = [&](Index body, const Cell& node) -> Eigen::Vector3d {
    return Eigen::Vector3d(mesh.position(node).data()) -
           Eigen::Vector3d(mesh.position(corners[3 * body].node).data());
  };
  const auto from_earlier = [&](Index k, Index body, const Cell& node) -> Eigen::Vector3d {
    if (k == 0) return Eigen::Vector3d::Zero();
    return k == 1 ? from_first(body, node)
                  : from_first(body, node).cross(from_first(body, corners[3 * body + 1].node));
  };
  for (Index k = 0; k < 3; ++k) {
    std::vector<Corner> furthest(bodies);
    for (Id node = 0; node < mesh.node_count(); ++node) {
      const Index body = body_of_node_[node];
      if (body == no_id) continue;
      const Eigen::Vector3d away = from_earlier(k, body, mesh.nodes[node]);
      if (away.squaredNorm() > furthest[body].distance)
        furthest[body] = {away.squaredNorm(), mesh.nodes[node]};
    }
    furthest = mesh.comm().gather(std::move(furthest));
    for (Index i = 0; i < furthest.size(); ++i) {
      Corner& best = corners[3 * (i % bodies) + k];
      if (furthest[i].beats(best)) best = furthest[i];
    }
  }
  Eigen::MatrixXd by_entry = Eigen::MatrixXd::Zero(count(), 3 * corners.size());
  for (Index i = 0; i < corners.size(); ++i) {
    if (corners[i].distance < 0) continue;
    const Eigen::Matrix3Xd moved =
        rigid_at(mesh.position(corners[i].node)) * motions_.middleRows<6>(6 * (i / 3));
    by_entry.middleCols<3>(3 * i) = moved.transpose();
  }
  const Eigen::VectorXi order = dense::pivot_order(by_entry);
  for (const int column : std::span(order.data(), count())) {
    if (const auto node = place_of(mesh.nodes, corners[column / 3].node))
      anchors_.push_back(entry_of(*node, column % 3));
  }
}

FreeMotions::Rigid FreeMotions::rigid_at(const Point& position) const {
  const Eigen::Vector3d r = (Eigen::Vector3d(position.data()) - centre_) / radius_;
  Rigid rigid;
  rigid << 1, 0, 0, 0, r.z(), -r.y(),  //
      0, 1, 0, -r.z(), 0, r.x(),       //
      0, 0, 1, r.y(), -r.x(), 0;
  return rigid;
}

Eigen::Matrix3Xd FreeMotions::at(const Mesh& mesh, Index node) const {
  if (count() == 0 || body_of_node_[node] == no_id) return Eigen::Matrix3Xd::Zero(3, count());
  return rigid_at(mesh, node) * motions_.middleRows<6>(6 * Index{body_of_node_[node]});
}

Field FreeMotions::field(const Mesh& mesh, Index motion) const {
  Field displacements(mesh.node_count());
  for (Index node = 0; node < mesh.node_count(); ++node) {
    if (body_of_node_[node] == no_id) continue;
    Eigen::Vector3d::Map(&displacements[node][0]) =
        rigid_at(mesh, node) * motions_.block<6, 1>(6 * Index{body_of_node_[node]}, motion);
  }
  return displacements;
}

void FreeMotions::remove_from(const Mesh& mesh, Field& displacements) const {
  if (count() == 0) return;
  const auto for_loose_nodes = [&](const auto& visit) {
    for (Index node = 0; node < mesh.node_count(); ++node) {
      if (body_of_node_[node] == no_id) continue;
      visit(node, 6 * Index{body_of_node_[node]},
            (Eigen::Vector3d(mesh.position(node).data()) - centre_) / radius_,
            Eigen::Map<Eigen::Vector3d>(&displacements[node][0]));
    }
  };
  Eigen::VectorXd moments = Eigen::VectorXd::Zero(motions_.rows());
  const std::vector<bool> owned = mesh.halo.owned(mesh.node_count());
  for_loose_nodes([&](Index node, Index first, const Eigen::Vector3d& arm, const auto& u) {
    if (!owned[node]) return;
    moments.segment<3>(first) += u;
    moments.segment<3>(first + 3) += arm.cross(u);
  });
  const Eigen::VectorXd motion = motions_ * (motions_.transpose() * summed(mesh.comm(), moments));
  for_loose_nodes([&](Index /*node*/, Index first, const Eigen::Vector3d& arm, auto u) {
    u -= motion.segment<3>(first) + motion.segment<3>(first + 3).cross(arm);
  });
}

}  // namespace voxfit::fem
