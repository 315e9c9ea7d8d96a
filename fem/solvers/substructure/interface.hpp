// A rank's subdomains, and the nodes that they share with each other and with other ranks.
#pragma once

#include "fem/solvers/substructure/assignment.hpp"
#include "fem/solvers/substructure/resources.hpp"
#include "fem/solvers/substructure/subdomain.hpp"

namespace voxfit::fem {

/// Its vectors have three rows a node, and start with the mesh's halo. Every rank has the whole
/// value of a shared node, of a force too.
class Interface {
 public:
  /// Keeps a reference to the mesh, which is cut into up to `count` subdomains.
  Interface(kernels::Device& device, const Mesh& mesh, Index count, const Resources& resources);

  const Halo& halo() const { return mesh_->halo; }
  const std::vector<Id>& nodes() const { return nodes_; }
  Index rows() const { return 3 * nodes_.size(); }
  Index subdomain_count() const { return subdomains_.size(); }
  Subdomain& operator[](Index s) { return *subdomains_[s]; }
  const DeviceAssignment& assignment() const { return *assignment_; }
  /// The memory of all this rank's factors.
  std::size_t bytes() const;

  /// `start` plus what on_border(s) gives for each subdomain, over all ranks.
  Eigen::VectorXd sum(const std::function<Eigen::VectorXd(Index s)>& on_border,
                      Eigen::VectorXd start = {});
  /// This rank's part of a vector, for sums over all ranks.
  Eigen::VectorXd part(Eigen::VectorXd vector) const;
  double dot(const Eigen::VectorXd& a, const Eigen::VectorXd& b) const {
    return halo().comm().sum(part(a).dot(b));
  }

 private:
  std::vector<Id> number_nodes(const std::vector<Submesh>& submeshes);

  const Mesh* mesh_;
  std::vector<Id> nodes_;
  std::optional<DeviceAssignment> assignment_;
  std::vector<std::unique_ptr<Subdomain>> subdomains_;
};

}  // namespace voxfit::fem
