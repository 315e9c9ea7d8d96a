#include "fem/reduced/residual_sketch.hpp"

#include <random>

namespace voxfit::fem {
namespace {

/// Random vectors, of which the first lie inside the materials and the others on their interfaces.
/// A ranking needs few.
constexpr Index inner_probes = 4;
constexpr Index probe_count = 8;

/// What the elements around a node are made of.
struct Surroundings {
  Id material = 0;  ///< one of them
  float elements = 0;
  float stiffness = 0;
  bool mixed = false;

  float weight() const { return 1 / std::sqrt(mixed ? stiffness : elements); }
};

std::vector<Surroundings> survey_nodes(const Mesh& mesh, const Terms& terms,
                                       const Elasticity& typical) {
  std::vector<Surroundings> nodes(mesh.node_count());
  for (Index i = 0; i < 8 * mesh.element_count(); ++i) {
    Surroundings& node = nodes[mesh.corner(i / 8, i % 8)];
    const auto material = static_cast<Id>(terms.group_number(mesh.materials[i / 8]));
    node = {material, node.elements + 1,
            node.stiffness + static_cast<float>(scale_of(typical[mesh.materials[i / 8]])),
            node.mixed || (node.elements > 0 && node.material != material)};
  }
  return nodes;
}

}  // namespace

ResidualSketch::ResidualSketch(Device& device, const Projector& projector, const Mesh& mesh,
                               const Loading& loading, const ReducedModel& reduced,
                               const Elasticity& typical)
    : projector_(&projector),
      reduced_(&reduced),
      interface_shares_(Eigen::VectorXd::Zero(std::ssize(projector.terms().groups()))),
      forces_(Eigen::MatrixXd::Zero(probe_count, interface_shares_.size())) {
  const Terms& terms = projector.terms();
  const std::vector<Surroundings> nodes = survey_nodes(mesh, terms, typical);
  for (Index i = 0; i < 8 * mesh.element_count(); ++i) {
    const Surroundings& node = nodes[mesh.corner(i / 8, i % 8)];
    if (node.mixed)
      interface_shares_(terms.group_number(mesh.materials[i / 8])) += 1 / node.stiffness;
  }
  const Communicator& comm = mesh.comm();
  interface_shares_ =
      summed(comm, interface_shares_) /
      std::max<double>(1, comm.count(std::ranges::count_if(nodes, &Surroundings::mixed)));

  const Entries& held = loading.held();
  const Entries& forces = loading.forces();
  std::vector<kernels::Node<float>> field(kernels::node_capacity(mesh.node_count()));
  const auto entry = [&](Id index) -> float& { return at_entry(field, index); };
  std::vector<const kernels::Node<float>*> table;
  std::mt19937 signs(std::mt19937::default_seed + comm.rank());
  for (Index probe = 0; probe < probe_count; ++probe) {
    for (Index n = 0; n < nodes.size(); ++n) {
      const float size = nodes[n].mixed == (probe >= inner_probes) ? nodes[n].weight() : 0;
      const auto bits = signs();
      for (Index c = 0; c < 3; ++c) field[n][c] = (bits >> c & 1) != 0 ? size : -size;
    }
    // Ranks would give a shared node different values, and the residual there may as well be
    // missed.
    for (const Id node : mesh.halo.nodes()) field[node] = kernels::Node<float>{};
    for (const Id index : held.entries) entry(index) = 0;
    for (Index i = 0; i < forces.entries.size(); ++i)
      forces_(probe, nodes[entry_node(forces.entries[i])].material) +=
          forces.values[i] * entry(forces.entries[i]);
    table.push_back(probes_.emplace_back(device, field).data());
  }
  table_ = {device, table};
  forces_ = summed(comm, forces_);
}

double ResidualSketch::estimate(const Eigen::VectorXd& constants,
                                const Eigen::VectorXd& coordinates) {
  for (; lifts_ <= reduced_->modes(); ++lifts_)
    products_.insert(products_.begin() + lifts_,
                     projector_->project(reduced_->lift(lifts_), table_));
  while (products_.size() < reduced_->coordinate_count())
    products_.push_back(projector_->project(reduced_->basis(products_.size() - lifts_), table_));

  Eigen::MatrixXd by_term = coordinates(0) * products_[0];
  for (Index j = 1; j < products_.size(); ++j) by_term += coordinates(j) * products_[j];

  double squares = 0;
  double interface_stiffness = 1e-300;
  Eigen::VectorXd on_interfaces = Eigen::VectorXd::Zero(probe_count - inner_probes);
  for (Index m = 0; const Terms::Group& group : projector_->terms().groups()) {
    Eigen::Vector<double, probe_count> residual = forces_.col(m);
    for (Index t = group.first_term; t < group.first_term + group.terms; ++t)
      residual -= constants(t) * by_term.col(t);
    const double scale = scale_of(Terms::law(group, constants));
    squares += residual.head<inner_probes>().squaredNorm() / scale;
    on_interfaces += residual.tail<probe_count - inner_probes>();
    interface_stiffness += interface_shares_(m++) * scale;
  }
  squares += on_interfaces.squaredNorm() / interface_stiffness;
  return std::sqrt(squares /
                   std::max(coordinates.dot(reduced_->stiffness(constants) * coordinates), 1e-300));
}

}  // namespace voxfit::fem
