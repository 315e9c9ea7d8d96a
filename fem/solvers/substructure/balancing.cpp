#include "fem/solvers/substructure/balancing.hpp"

#include <Eigen/Geometry>

#include "fem/mesh/components.hpp"

namespace voxfit::fem {
namespace {

using Eigen::MatrixXd;
using Eigen::Vector3d;
using Eigen::VectorXd;

/// Some motions of the bodies are sums of others, so the coarse matrix needs a shift.
constexpr double coarse_shift = 1e-10;

/// Materials further apart than this make bodies of their own.
constexpr double body_contrast = 100;

/// The body of each node of the border, numbered from 0. A node where bodies meet goes with the
/// stiffest.
std::vector<Id> find_bodies(const Subdomain& subdomain, const Elasticity& materials) {
  const Mesh& mesh = subdomain.mesh();
  const double softest = smallest_scale(materials);
  Components grades;
  for (const Index m : mesh.materials)
    grades.of_element.push_back(
        static_cast<Id>(std::log(scale_of(materials[m]) / softest) / std::log(body_contrast)));
  const Index grade_count = std::ranges::max(grades.of_element) + 1;

  std::vector<Id> component_of(mesh.node_count());
  Id component_count = 0;
  for (Index grade = 0; grade < grade_count; ++grade) {
    std::vector<bool> kept(grade_count);
    kept[grade] = true;
    Solid solid = static_cast<const Solid&>(mesh);
    keep_components(solid, grades, kept);
    const Components components = find_components(solid);
    for (Index e = 0, own = 0; e < mesh.element_count(); ++e) {
      if (grades.of_element[e] != grade) continue;
      for (Index k = 0; k < 8; ++k)
        component_of[mesh.corner(e, k)] = component_count + components.of_element[own];
      ++own;
    }
    component_count += static_cast<Id>(components.sizes.size());
  }

  std::vector<Id> number(component_count, no_id);
  std::vector<Id> bodies;
  Id count = 0;
  for (const Id node : subdomain.border()) {
    Id& body = number[component_of[node]];
    bodies.push_back(body == no_id ? body = count++ : body);
  }
  return bodies;
}

}  // namespace

Balancing::Balancing(kernels::Device& device, Interface& interface)
    : device_(&device), interface_(&interface), locals_(interface.subdomain_count()) {}

void Balancing::number_bodies(const Elasticity& materials) {
  Interface& interface = *interface_;
  bodies_ = 0;
  for (Index s = 0; s < locals_.size(); ++s) {
    const Subdomain& subdomain = interface[s];
    const std::vector<Id> bodies = find_bodies(subdomain, materials);
    locals_[s].body_motions.clear();
    const auto position = [&](Index i) {
      return Vector3d(subdomain.mesh().position(subdomain.border()[i]).data());
    };
    std::vector<Eigen::AlignedBox3d> boxes(bodies.empty() ? 0 : std::ranges::max(bodies) + 1);
    for (Index i = 0; i < bodies.size(); ++i) boxes[bodies[i]].extend(position(i));
    for (Index i = 0; i < bodies.size(); ++i) {
      const Vector3d arm = position(i) - boxes[bodies[i]].center();
      locals_[s].body_motions.push_back({static_cast<Id>(subdomain.rows()(3 * i) / 3),
                                         static_cast<Id>(bodies_ + bodies[i]),
                                         {},
                                         {arm.x(), arm.y(), arm.z()}});
    }
    bodies_ += boxes.size();
  }
  const Communicator& comm = interface.halo().comm();
  const Index before = comm.count_before(bodies_);
  for (Local& local : locals_) {
    for (BodyMotion& motion : local.body_motions) motion.body += static_cast<Id>(before);
  }
  bodies_ = comm.count(bodies_);
}

void Balancing::weigh_motions() {
  Interface& interface = *interface_;
  const VectorXd total =
      interface.sum([&](Index s) { return interface[s].diagonal(); }).cwiseMax(1e-300);
  std::vector<BodyMotion> body_motions;
  for (Index s = 0; s < locals_.size(); ++s) {
    Local& local = locals_[s];
    local.weights = interface[s].diagonal().cwiseQuotient(total(interface[s].rows()));
    for (Index i = 0; i < local.body_motions.size(); ++i) {
      body_motions.push_back(local.body_motions[i]);
      Vector3d::Map(body_motions.back().weights.data()) = local.weights.segment<3>(3 * i);
    }
  }

  // Between ranks, a place is one in the list of the nodes that the two share.
  const Halo& halo = interface.halo();
  const Groups at = group_by(body_motions.size(), interface.nodes().size(),
                             [&](Index i) { return body_motions[i].place; });
  std::vector<std::vector<BodyMotion>> theirs(halo.comm().size());
  for (const auto& [rank, places] : halo.neighbours()) {
    for (Id i = 0; i < places.size(); ++i) {
      for (const Id motion : at[places[i]])
        theirs[rank].emplace_back(body_motions[motion]).place = i;
    }
  }
  theirs = halo.comm().exchange(std::move(theirs));
  for (const auto& [rank, places] : halo.neighbours()) {
    for (const BodyMotion& motion : theirs[rank])
      body_motions.emplace_back(motion).place = places[motion.place];
  }

  std::vector<Eigen::Triplet<double>> entries;
  for (const auto& [place, body, weights, arm] : body_motions) {
    for (Id c = 0; c < 3; ++c) {
      const Id next = (c + 1) % 3;
      const Id last = (c + 2) % 3;
      entries.emplace_back(3 * place + c, 6 * body + c, weights[c]);
      entries.emplace_back(3 * place + c, 6 * body + 3 + next, weights[c] * arm[last]);
      entries.emplace_back(3 * place + c, 6 * body + 3 + last, -weights[c] * arm[next]);
    }
  }
  motions_.resize(interface.rows(), 6 * bodies_);
  motions_.setFromTriplets(entries.begin(), entries.end());
}

void Balancing::project(Index s, bool changed) {
  Subdomain& subdomain = (*interface_)[s];
  std::vector<Eigen::Triplet<double>> entries;
  std::vector<int> columns;
  for (int row = 0; row < subdomain.rows().size(); ++row) {
    for (Sparse::InnerIterator entry(motions_, subdomain.rows()(row)); entry; ++entry) {
      entries.emplace_back(row, entry.index(), entry.value());
      columns.push_back(entry.index());
    }
  }
  std::ranges::sort(columns);
  columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
  for (auto& entry : entries) {
    const auto column = std::ranges::lower_bound(columns, entry.col()) - columns.begin();
    entry = {entry.row(), static_cast<int>(column), entry.value()};
  }
  Sparse motions(subdomain.rows().size(), std::ssize(columns));
  motions.setFromTriplets(entries.begin(), entries.end());

  Local& local = locals_[s];
  local.columns = Eigen::VectorXi::Map(columns.data(), std::ssize(columns));
  if (!changed && motions.cols() == local.motions.cols() && (motions - local.motions).norm() == 0)
    return;
  local.motions = motions;
  local.forces = subdomain.forces_of(motions.toDense());
}

/// Every rank gets the whole coarse matrix, in which a body is two nodes.
void Balancing::factor_coarse() {
  std::vector<Id> sizes;
  Groups cliques;
  std::vector<double> values;
  for (const Local& local : locals_) {
    sizes.push_back(static_cast<Id>(local.columns.size() / 3));
    for (Index i = 0; i < sizes.back(); ++i) cliques.items.push_back(local.columns(3 * i) / 3);
    const MatrixXd stiffness = local.motions.transpose() * local.forces;
    const MatrixXd symmetric = (stiffness + stiffness.transpose()) / 2;
    values.insert(values.end(), symmetric.data(), symmetric.data() + symmetric.size());
  }
  const Communicator& comm = interface_->halo().comm();
  for (const Id size : comm.gather(std::move(sizes)))
    cliques.start.push_back(cliques.start.back() + size);
  cliques.items = comm.gather(std::move(cliques.items));
  values = comm.gather(std::move(values));

  const Groups pattern = couple(2 * bodies_, cliques);
  BlockMatrix matrix(pattern);
  for (Index c = 0, first = 0; c < cliques.size(); ++c) {
    const Index size = 3 * cliques[c].size();
    matrix.add(cliques[c], MatrixXd::Map(values.data() + first, size, size));
    first += size * size;
  }
  for (Id node = 0; node < pattern.size(); ++node) {
    // A motion that only reaches held entries has no stiffness, and gets a unit diagonal.
    for (double& value : matrix.at(node, node).diagonal())
      value = value > 0 ? value * (1 + coarse_shift) : 1;
  }
  coarse_.emplace(*device_, find_supernodes(pattern, Ordering::cheapest)).factor(matrix);
}

void Balancing::update(const Elasticity& materials, const std::vector<std::uint8_t>& changed) {
  number_bodies(materials);
  weigh_motions();
  interface_->assignment().run([&](Index s) { project(s, changed[s] != 0); });
  factor_coarse();
}

VectorXd Balancing::apply(const VectorXd& forces) {
  Interface& interface = *interface_;
  const auto solve_coarse = [&](VectorXd own) -> VectorXd {
    return coarse_.value().solve(summed(interface.halo().comm(), std::move(own)));
  };
  const VectorXd first = solve_coarse(motions_.transpose() * interface.part(forces));
  const VectorXd balanced = forces - interface.sum([&](Index s) -> VectorXd {
    return locals_[s].forces * first(locals_[s].columns).eval();
  });
  const VectorXd floated = interface.sum([&](Index s) -> VectorXd {
    const VectorXd& weights = locals_[s].weights;
    return weights.cwiseProduct(
        interface[s].displacements_of(weights.cwiseProduct(balanced(interface[s].rows()))));
  });
  VectorXd work = VectorXd::Zero(first.size());
  for (Index s = 0; s < locals_.size(); ++s)
    work(locals_[s].columns) += locals_[s].forces.transpose() * floated(interface[s].rows()).eval();
  return floated + motions_ * (first - solve_coarse(work));
}

}  // namespace voxfit::fem
