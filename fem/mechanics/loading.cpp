#include "fem/mechanics/loading.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "fem/mechanics/element.hpp"
#include "fem/mesh/pieces.hpp"

namespace voxfit::fem {
namespace {

/// Forces count as balanced where their work on the free motions is less than this part of the most
/// that they could do, which leaves room for rounding only.
constexpr double most_free_work = 1e-9;

std::vector<Cell> nodes_of(const std::vector<Boundary>& boundaries) {
  std::vector<Cell> nodes;
  for (const Boundary& boundary : boundaries)
    nodes.insert(nodes.end(), boundary.region.nodes.begin(), boundary.region.nodes.end());
  make_set(nodes);
  return nodes;
}

/// Each boundary's force, shared among its nodes by their areas.
Entries spread_forces(const std::vector<Boundary>& boundaries, const std::vector<Cell>& nodes) {
  std::map<Id, double> sums;
  for (const auto& [name, region, displacement, force, varying, pivot] : boundaries) {
    const double area = std::accumulate(region.areas.begin(), region.areas.end(), 0.0);
    for (Id c = 0; c < 3; ++c) {
      for (Index i = 0; i < region.nodes.size() && force[c] != 0; ++i) {
        sums[entry_of(place_of(nodes, region.nodes[i]).value(), c)] +=
            force[c] * region.areas[i] / area;
      }
    }
  }
  Entries forces;
  for (const auto& [entry, value] : sums) {
    forces.entries.push_back(entry);
    forces.values.push_back(value);
  }
  return forces;
}

kernels::Corners<double> gathered(const Field& field, const std::array<Id, 8>& places) {
  kernels::Corners<double> values;
  for (Index k = 0; k < 8; ++k)
    values[k] = kernels::Scalar<double>::gather(field.data(), &places[k]);
  return values;
}

/// As in most elements of a held box, which then have no forces.
bool only_shift(const kernels::Corners<double>& values) {
  return std::ranges::all_of(values, [&](const Point& own) { return own == values[0]; });
}

}  // namespace

void Entries::write_to(Field& field) const {
  for (Index i = 0; i < entries.size(); ++i) at_entry(field, entries[i]) = values[i];
}

Loading::Loading(const Mesh& mesh, const std::vector<Boundary>& boundaries, Regime regime)
    : nodes_(nodes_of(boundaries)),
      forces_(spread_forces(boundaries, nodes_)),
      force_rows_(3 * boundaries.size()) {
  hold(boundaries);
  add_moments(mesh, boundaries);
  take_share(mesh);
  list_boundary_nodes(mesh);
  if (regime == Regime::statics) free_motions_ = FreeMotions(mesh, own_held_.entries);
  require_balance(mesh);
  for (const Share& share : shares_) {
    const auto found =
        std::lower_bound(forces_.entries.begin(), forces_.entries.end(), share.entry);
    if (found == forces_.entries.end() || *found != share.entry) continue;
    const double force = share.fraction * forces_.values[found - forces_.entries.begin()];
    share.for_rows([&](Id row, double weight) { reaction_offsets_(row) -= weight * force; });
  }
}

Index Loading::place_of_held(const Cell& node, Index component) const {
  const Id entry = entry_of(place_of(nodes_, node).value(), component);
  return std::ranges::lower_bound(held_.entries, entry) - held_.entries.begin();
}

bool Loading::only_shifts() const {
  Triple<std::optional<double>> shift;
  for (Index i = 0; i < held_.entries.size(); ++i) {
    std::optional<double>& own = shift[entry_component(held_.entries[i])];
    if (own && *own != held_.values[i]) return false;
    own = held_.values[i];
  }
  return forces_.entries.empty();
}

bool Loading::is_idle() const {
  return forces_.entries.empty() &&
         std::ranges::all_of(held_.values, [](double value) { return value == 0; });
}

void Loading::prescribe(std::vector<double> values) {
  held_.values = std::move(values);
  for (Index i = 0; i < places_.size(); ++i) own_held_.values[i] = held_.values[places_[i]];
}

Entries Loading::share_of(const Eigen::VectorXd& held) const {
  Entries own = own_held_;
  for (Index i = 0; i < places_.size(); ++i) own.values[i] = held(places_[i]);
  return own;
}

Eigen::VectorXd Loading::at_held(const Mesh& mesh, const Field& forces) const {
  Eigen::VectorXd values = Eigen::VectorXd::Zero(std::ssize(held_.entries));
  for (Index i = 0; i < places_.size(); ++i)
    values(places_[i]) = at_entry(forces, own_held_.entries[i]);
  return summed(mesh.comm(), std::move(values));
}

void Loading::hold(const std::vector<Boundary>& boundaries) {
  for (Id row = 0; row < 3 * boundaries.size(); ++row) {
    if (!boundaries[row / 3].displacement[row % 3]) continue;

    for (const Id node : places_of(nodes_, boundaries[row / 3].region.nodes))
      shares_.push_back({entry_of(node, row % 3), row});
  }
  std::stable_sort(shares_.begin(), shares_.end(),
                   [](const Share& a, const Share& b) { return a.entry < b.entry; });

  for (auto first = shares_.begin(); first != shares_.end();) {
    const auto end = std::find_if(first, shares_.end(),
                                  [&](const Share& share) { return share.entry != first->entry; });
    const Id c = first->row % 3;
    const auto fixed = std::find_if(
        first, end, [&](const Share& share) { return !boundaries[share.row / 3].varying[c]; });
    const Boundary& boundary = boundaries[(fixed == end ? first : fixed)->row / 3];
    for (auto share = first; share != end; ++share) {
      const Boundary& other = boundaries[share->row / 3];
      if (!other.varying[c] && other.displacement[c] != boundary.displacement[c]) {
        throw ModelError("boundaries '" + boundary.name + "' and '" + other.name +
                         "' share nodes, and prescribe different displacements for them in " +
                         "xyz"[c]);
      }
      share->fraction = 1.0 / static_cast<double>(end - first);
      share->place = static_cast<Id>(held_.entries.size());
    }
    held_.entries.push_back(first->entry);
    held_.values.push_back(*boundary.displacement[c]);
    first = end;
  }
}

void Loading::add_moments(const Mesh& mesh, const std::vector<Boundary>& boundaries) {
  std::vector<Id> first_rows;
  first_rows.reserve(boundaries.size());
  Id rows = static_cast<Id>(force_rows_);
  for (const Boundary& boundary : boundaries)
    first_rows.push_back(boundary.pivot ? std::exchange(rows, rows + 3) : no_id);
  reaction_offsets_.setZero(rows);

  for (Share& share : shares_) {
    const std::optional<Point>& pivot = boundaries[share.row / 3].pivot;
    if (!pivot) continue;
    const Point position = mesh.position(nodes_[entry_node(share.entry)]);
    const Id next = (share.row + 1) % 3;
    const Id last = (share.row + 2) % 3;
    share.moment_row = first_rows[share.row / 3];
    share.lever[next] = position[last] - (*pivot)[last];
    share.lever[last] = (*pivot)[next] - position[next];
  }
}

void Loading::take_share(const Mesh& mesh) {
  const std::vector<Id> numbers = places_of(mesh.nodes, nodes_);
  for (Id i = 0; i < held_.entries.size(); ++i) {
    const Id node = numbers[entry_node(held_.entries[i])];
    if (node == no_id) continue;
    own_held_.entries.push_back(entry_of(node, entry_component(held_.entries[i])));
    own_held_.values.push_back(held_.values[i]);
    places_.push_back(i);
  }
  const std::vector<bool> owned = mesh.halo.owned(mesh.node_count());
  for (Index i = 0; i < forces_.entries.size(); ++i) {
    const Id node = numbers[entry_node(forces_.entries[i])];
    if (node == no_id || !owned[node]) continue;
    own_forces_.entries.push_back(entry_of(node, entry_component(forces_.entries[i])));
    own_forces_.values.push_back(forces_.values[i]);
  }

  std::vector<Id> first_share(mesh.node_count(), no_id);
  for (Index s = shares_.size(); s-- > 0;) {
    if (const Id node = numbers[entry_node(shares_[s].entry)]; node != no_id)
      first_share[node] = static_cast<Id>(s);
  }
  const auto is_supported = [&](Index e) {
    Id all = no_id;
    for (const Id edge : mesh.x_edges[e]) all &= first_share[edge] & first_share[edge + 1];
    return all != no_id;
  };
  for (const Id e : indices_where(mesh.element_count(), is_supported)) {
    Supported& element = supported_.emplace_back(Supported{e, {}, {}});
    for (Index k = 0; k < 8; ++k) element.first_share[k] = first_share[mesh.corner(e, k)];
  }
}

void Loading::list_boundary_nodes(const Mesh& mesh) {
  std::vector<std::uint8_t> listed(mesh.node_count());
  for (const Id entry : own_forces_.entries) listed[entry_node(entry)] = 1;
  for (const Supported& own : supported_) {
    for (Index k = 0; k < 8; ++k) listed[mesh.corner(own.element, k)] = 1;
  }
  boundary_nodes_ = indices_where(listed.size(), [&](Index node) { return listed[node] != 0; });
  kernels::in_parallel(supported_.size(), [&](Index i) {
    for (Index k = 0; k < 8; k += 2) {
      supported_[i].places[k] = boundary_place(mesh.corner(supported_[i].element, k));
      supported_[i].places[k + 1] = supported_[i].places[k] + 1;
    }
  });
}

Id Loading::boundary_place(Id node) const {
  return std::ranges::lower_bound(boundary_nodes_, node) - boundary_nodes_.begin();
}

BoundaryValues Loading::boundary_values(const Field& field) const {
  BoundaryValues values;
  values.at_nodes.reserve(boundary_nodes_.size());
  for (const Id node : boundary_nodes_) values.at_nodes.push_back(field[node]);
  return values;
}

const kernels::Node<double>& Loading::value_at(const BoundaryValues& u, Id node) const {
  return u.at_nodes.at(boundary_place(node));
}

double Loading::work(const BoundaryValues& u) const {
  double sum = 0;
  for (Index i = 0; i < own_forces_.entries.size(); ++i) {
    const Id entry = own_forces_.entries[i];
    sum += own_forces_.values[i] * value_at(u, entry_node(entry))[entry_component(entry)];
  }
  return sum;
}

double Loading::norm(const Mesh& mesh, const Elasticity& materials) const {
  const auto write = [&](const Entries& entries, double factor, Field& field) {
    for (Index i = 0; i < entries.entries.size(); ++i) {
      const Id entry = entries.entries[i];
      field[boundary_place(entry_node(entry))][entry_component(entry)] = factor * entries.values[i];
    }
  };
  Field u(boundary_nodes_.size());
  Field residual(u.size());
  write(own_held_, 1, u);
  write(own_forces_, 1, residual);
  for (const auto& [element, first_share, places] : supported_) {
    const kernels::Corners<double> values = gathered(u, places);
    if (only_shift(values)) continue;
    const CornerForces forces =
        element_forces(materials[mesh.materials[element]], mesh.spacing, values);
    for (Index i = 0; i < 24; ++i) residual[places[i / 3]][i % 3] -= forces[i / 3][i % 3];
  }
  write(own_held_, 0, residual);

  const std::vector<Id>& halo = mesh.halo.nodes();
  Field shared(halo.size());
  for (Index i = 0; i < halo.size(); ++i) {
    if (std::ranges::binary_search(boundary_nodes_, halo[i]))
      std::swap(shared[i], residual[boundary_place(halo[i])]);
  }
  mesh.halo.add_up(std::span(shared));
  const auto squared = [](const auto& force) {
    return Eigen::Vector3d::Map(&force[0]).squaredNorm();
  };
  double squares = 0;
  for (const auto& force : residual) squares += squared(force);
  for (Index i = 0; i < halo.size(); ++i) squares += squared(shared[i]) / mesh.halo.copies(i);
  return std::sqrt(mesh.comm().sum(squares));
}

void Loading::require_balance(const Mesh& mesh) const {
  if (free_motions_.count() == 0) return;
  Eigen::RowVectorXd work = Eigen::RowVectorXd::Zero(free_motions_.count());
  double scale = 0;
  for (Index i = 0; i < own_forces_.entries.size(); ++i) {
    const Eigen::Matrix3Xd motions = free_motions_.at(mesh, entry_node(own_forces_.entries[i]));
    work += own_forces_.values[i] * motions.row(entry_component(own_forces_.entries[i]));
    scale += std::abs(own_forces_.values[i]) * motions.norm();
  }
  if (summed(mesh.comm(), work).norm() > most_free_work * mesh.comm().sum(scale)) {
    throw ModelError(
        "the forces drive a rigid motion that the supports leave free, so there is no "
        "equilibrium: hold more components, or balance the forces and their moments");
  }
}

/// For each element at each share, and each law that laws_of(its material) gives, calls
/// visit(share, material, the law's number, its force).
template <class LawsOf, class Visit>
void Loading::for_shares(const Mesh& mesh, const BoundaryValues& u, const LawsOf& laws_of,
                         const Visit& visit) const {
  for (const auto& [element, first_share, places] : supported_) {
    const kernels::Corners<double> values = gathered(u.at_nodes, places);
    if (only_shift(values)) continue;
    const Index material = mesh.materials[element];
    const std::span<const Hooke> laws = laws_of(material);
    for (Index t = 0; t < laws.size(); ++t) {
      const CornerForces forces = element_forces(laws[t], mesh.spacing, values);
      for (Index k = 0; k < 8; ++k) {
        for (Index s = first_share[k];
             s < shares_.size() &&
             entry_node(shares_[s].entry) == entry_node(shares_[first_share[k]].entry);
             ++s) {
          const Share& share = shares_[s];
          visit(share, material, t, share.fraction * forces[k][entry_component(share.entry)]);
        }
      }
    }
  }
}

Eigen::MatrixXd Loading::reaction_terms(const Mesh& mesh, const Terms& terms,
                                        const BoundaryValues& u,
                                        const Eigen::MatrixXd& lifts) const {
  Eigen::MatrixXd sums = Eigen::MatrixXd::Zero(reaction_rows() + lifts.cols(), terms.size());
  const auto units = [&](Index material) { return terms.units(material); };
  for_shares(mesh, u, units, [&](const Share& share, Index material, Index t, double force) {
    const Index column = terms.group_of(material).first_term + t;
    share.for_rows([&](Id row, double weight) { sums(row, column) += weight * force; });
    for (Eigen::Index j = 0; j < lifts.cols(); ++j)
      sums(reaction_rows() + j, column) += lifts(share.place, j) * force;
  });
  return summed(mesh.comm(), std::move(sums));
}

Eigen::VectorXd Loading::support_forces(const Mesh& mesh, const Elasticity& materials,
                                        const BoundaryValues& u) const {
  Eigen::VectorXd sums = Eigen::VectorXd::Zero(std::ssize(held_.entries));
  const auto own = [&](Index material) { return std::span(materials).subspan(material, 1); };
  for_shares(mesh, u, own,
             [&](const Share& share, Index, Index, double force) { sums(share.place) += force; });
  return summed(mesh.comm(), std::move(sums));
}

Eigen::VectorXd Loading::row_sums(const Eigen::VectorXd& forces) const {
  Eigen::VectorXd sums = Eigen::VectorXd::Zero(reaction_rows());
  for (const Share& share : shares_) {
    share.for_rows(
        [&](Id row, double weight) { sums(row) += share.fraction * weight * forces(share.place); });
  }
  return sums;
}

Eigen::VectorXd Loading::support_weights(const Eigen::VectorXd& row_weights) const {
  Eigen::VectorXd weights = Eigen::VectorXd::Zero(std::ssize(held_.entries));
  for (const Share& share : shares_) {
    share.for_rows([&](Id row, double weight) {
      weights(share.place) += share.fraction * weight * row_weights(row);
    });
  }
  return weights;
}

Loading::Balance Loading::balance(const Eigen::MatrixXd& lifts) const {
  Balance balance{Eigen::MatrixXd::Identity(reaction_rows(), reaction_rows()),
                  Eigen::VectorXd::Zero(reaction_rows())};
  const Index rows = force_rows_;
  // The boundary that moves least is replaced: a projection is most accurate in the work done.
  std::vector<double> motion(rows, HUGE_VAL);
  for (const Share& share : shares_) motion[share.row] = 0;
  for (const Share& share : shares_)
    motion[share.row] =
        std::max(motion[share.row], lifts.row(share.place).lpNorm<Eigen::Infinity>());
  for (Index c = 0; c < 3 && rows > 0; ++c) {
    Index stillest = c;
    for (Index row = c; row < rows; row += 3)
      stillest = motion[row] < motion[stillest] ? row : stillest;
    if (motion[stillest] == HUGE_VAL) continue;
    for (Index other = c; other < rows; other += 3)
      balance.matrix(stillest, other) = other == stillest ? 0 : -1;
    for (Index i = 0; i < forces_.entries.size(); ++i)
      balance.offsets(stillest) -= entry_component(forces_.entries[i]) == c ? forces_.values[i] : 0;
  }
  return balance;
}

std::vector<Point> Loading::reactions(const Mesh& mesh, const Elasticity& materials,
                                      const BoundaryValues& u, double amplitude) const {
  const Eigen::VectorXd sums =
      row_sums(support_forces(mesh, materials, u)) + amplitude * reaction_offsets_;
  std::vector<Point> forces(sums.size() / 3);
  for (Index row = 0; row < 3 * forces.size(); ++row) forces[row / 3][row % 3] = sums(row);
  return forces;
}

}  // namespace voxfit::fem
