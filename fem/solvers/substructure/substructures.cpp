#include "fem/solvers/substructure/substructures.hpp"

namespace voxfit::fem {
namespace {

using Eigen::VectorXd;

/// Smaller subdomains make the coarse problem large, and larger ones their factors.
constexpr Index usual_subdomain_elements = 1000;

Index own_subdomains(const Mesh& mesh, const SolverOptions& options) {
  if (options.method == Method::direct) return 1;
  if (options.subdomains == 0)
    return std::max<Index>(2, mesh.element_count() / usual_subdomain_elements);
  const Communicator& comm = mesh.comm();
  return std::max<Index>(1, comm.first_of(comm.rank() + 1, options.subdomains) -
                                comm.first_of(comm.rank(), options.subdomains));
}

}  // namespace

Substructures::Substructures(kernels::Device& device, const Mesh& mesh,
                             const SolverOptions& options, const Resources& resources)
    : mesh_(&mesh),
      interface_(device, mesh, own_subdomains(mesh, options), resources),
      balancing_(device, interface_),
      interface_share_(mesh.comm().sum(static_cast<double>(interface_.nodes().size())) /
                       mesh.comm().sum(static_cast<double>(mesh.node_count()))) {}

void Substructures::prepare(const Loading& loading, const Coefficients& coefficients) {
  anchors_ = loading.free_motions().anchors();
  std::vector<bool> held(entry_of(mesh_->node_count(), 0));
  for (const Id entry : loading.held().entries) held[entry] = true;
  for (const Id entry : anchors_) held[entry] = true;
  std::vector<std::uint8_t> changed(subdomain_count());
  interface_.assignment().run(
      [&](Index s) { changed[s] = interface_[s].condense(coefficients, held) ? 1 : 0; });
  const Index count = std::ranges::count(changed, 1);
  condensations_ += count;
  if (interface_share_ > 0 && mesh_->comm().any(count > 0))
    balancing_.update(coefficients.materials, changed);
}

VectorXd Substructures::solve_interface(VectorXd residual, const Goal& goal,
                                        EigenvalueEstimate& known, Solution& solution) {
  const auto size_of = [&](const VectorXd& vector) {
    return std::sqrt(interface_.dot(vector, vector) / interface_share_);
  };
  VectorXd x = VectorXd::Zero(residual.size());
  VectorXd direction = x;
  EigenvalueEstimator spectrum(known);
  for (double last_rz = 1, step = 0;; ++solution.iterations) {
    const VectorXd z = balancing_.apply(residual);
    const double rz = interface_.dot(residual, z);
    if (step > 0 && rz > 0) spectrum.add_step(step, rz / last_rz);
    const double size = size_of(x);
    solution.error = size_of(z) / spectrum.lowest();
    if (!(solution.error > std::max(goal.error, goal.relative_error * size)) ||
        goal.stop(solution.iterations, solution.error / size))
      break;
    direction = z + rz / std::exchange(last_rz, rz) * direction;
    const VectorXd product = interface_.sum([&](Index s) -> VectorXd {
      return interface_[s].forces_of(direction(interface_[s].rows()));
    });
    step = rz / interface_.dot(direction, product);
    if (!(step > 0)) break;
    x += step * direction;
    residual -= step * product;
  }
  known = spectrum.estimate();
  return x;
}

Substructures::Solution Substructures::solve(Field forces, const Goal& goal,
                                             EigenvalueEstimate& known) {
  for (const Id entry : anchors_) at_entry(forces, entry) = 0;
  const std::vector<Id>& nodes = interface_.nodes();
  Solution solution{Field(forces.size())};
  VectorXd x = VectorXd::NullaryExpr(interface_.rows(),
                                     [&](Index row) { return forces[nodes[row / 3]][row % 3]; });
  if (interface_share_ > 0) {
    x = solve_interface(interface_.sum([&](Index s) { return interface_[s].carry(forces); }, x),
                        goal, known, solution);
  }
  for (Index row = 0; row < interface_.rows(); ++row)
    solution.displacements[nodes[row / 3]][row % 3] = x(row);
  interface_.assignment().run([&](Index s) {
    interface_[s].recover(forces, x(interface_[s].rows()), solution.displacements);
  });
  return solution;
}

}  // namespace voxfit::fem
