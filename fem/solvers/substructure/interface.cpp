#include "fem/solvers/substructure/interface.hpp"

#include <bit>
#include <map>

namespace voxfit::fem {
namespace {

/// Planning a factor of millions of nodes takes a minute. But a whole has more fill a node than its
/// submeshes, so those tell sooner where it is hopeless.
void refuse_hopeless(kernels::Device& device, const Mesh& mesh, std::size_t available) {
  // A solid cube's factor grows as nodes^(4/3), with less than half this many bytes for each.
  constexpr double generous_bytes = 1600;
  // A submesh of this many elements is planned in a moment.
  constexpr Index quick_elements = 20'000;
  if (generous_bytes * std::pow(mesh.node_count(), 4.0 / 3) < static_cast<double>(available))
    return;
  for (Index count = std::bit_floor(mesh.element_count() / quick_elements); count >= 8;
       count /= 4) {
    const Groups groups = bisect(mesh, count);
    std::size_t least = ~std::size_t{0};
    for (const Index g : {groups.size() / 3, Index{0}, groups.size() - 1}) {
      if (least <= available) break;
      const Groups pattern = couple(Submesh(mesh, groups[g]).mesh);
      least = std::min(
          least,
          groups.size() * Cholesky(device, find_supernodes(pattern, Ordering::cheapest)).bytes());
    }
    if (least > available) throw FactorsTooLarge(device, least, available, "at least ");
  }
}

}  // namespace

Interface::Interface(kernels::Device& device, const Mesh& mesh, Index count,
                     const Resources& resources)
    : mesh_(&mesh) {
  if (count == 1) refuse_hopeless(device, mesh, std::min(resources.memory, device.memory()));
  const Groups groups = bisect(mesh, count);
  std::vector<Submesh> submeshes;
  std::vector<Index> sizes;
  for (Index s = 0; s < groups.size(); ++s) {
    submeshes.emplace_back(mesh, groups[s]);
    sizes.push_back(groups[s].size());
  }
  const std::vector<Id> place_of = number_nodes(submeshes);

  std::vector devices{&device};
  devices.insert(devices.end(), resources.helpers.begin(), resources.helpers.end());
  assignment_.emplace(devices,
                      resources.speeds.empty() ? measure_speeds(devices) : resources.speeds, sizes);
  subdomains_.resize(submeshes.size());
  assignment_->run([&](Index s) {
    subdomains_[s] =
        std::make_unique<Subdomain>(assignment_->device_of(s), std::move(submeshes[s]), place_of);
  });

  std::map<const kernels::Device*, std::size_t> needed;
  for (Index s = 0; s < subdomains_.size(); ++s)
    needed[&assignment_->device_of(s)] += subdomains_[s]->bytes();
  for (const kernels::Device* own : devices) {
    const std::size_t available = std::min(resources.memory, own->memory());
    if (needed[own] > available) throw FactorsTooLarge(*own, needed[own], available);
  }
}

/// Returns each node's place in the interface, or no_id.
std::vector<Id> Interface::number_nodes(const std::vector<Submesh>& submeshes) {
  std::vector<Id> place_of(mesh_->node_count(), no_id);
  const auto add = [&](Id node) {
    if (place_of[node] != no_id) return;
    place_of[node] = static_cast<Id>(nodes_.size());
    nodes_.push_back(node);
  };
  std::ranges::for_each(halo().nodes(), add);
  std::vector<bool> seen(place_of.size());
  for (const Submesh& submesh : submeshes) {
    for (const Id node : submesh.nodes) {
      if (seen[node]) add(node);
      seen[node] = true;
    }
  }
  return place_of;
}

std::size_t Interface::bytes() const {
  std::size_t sum = 0;
  for (const auto& subdomain : subdomains_) sum += subdomain->bytes();
  return sum;
}

Eigen::VectorXd Interface::sum(const std::function<Eigen::VectorXd(Index)>& on_border,
                               Eigen::VectorXd start) {
  std::vector<Eigen::VectorXd> parts(subdomains_.size());
  assignment_->run([&](Index s) { parts[s] = on_border(s); });
  if (start.size() == 0) start.setZero(rows());
  for (Index s = 0; s < parts.size(); ++s) start(subdomains_[s]->rows()) += parts[s];
  halo().add_up(std::span(start.data(), 3 * halo().nodes().size()));
  return start;
}

Eigen::VectorXd Interface::part(Eigen::VectorXd vector) const {
  for (Index place = 0; place < halo().nodes().size(); ++place)
    vector.segment<3>(3 * place) /= halo().copies(place);
  return vector;
}

}  // namespace voxfit::fem
