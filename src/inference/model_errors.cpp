#include "src/inference/model_errors.hpp"

#include <map>
#include <numeric>

#include "fem/dense/algebra.hpp"
#include "fem/mechanics/sensitivity.hpp"

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// The standard deviation of a place that is only known to lie in an interval of length 1.
constexpr double within_one = 0.2887;

/// A spline is also biased by its smoothing, so its errors outside the modes count this many times.
constexpr double spline_allowance = 2;

/// The genes' moves for one standard error of each cause. All loads share the causes, so their
/// moves add up before they are squared.
struct Shifts {
  using ByName = std::map<std::string, VectorXd>;

  explicit Shifts(Index genes)
      : locking(VectorXd::Zero(genes)), scale(locking), systematic(locking), by_volume(locking) {}

  double& at(ByName& causes, const std::string& name, Index gene) const {
    return causes.try_emplace(name, VectorXd::Zero(locking.size())).first->second(gene);
  }

  VectorXd locking;  ///< were all of it released
  VectorXd scale;    ///< for each unit of the logarithm of the voxel size
  VectorXd systematic, by_volume;
  ByName surface, contact, force;
};

MatrixXd covariance_of(const VectorXd& shift) { return dense::times_transposed(shift, shift); }

MatrixXd covariance_of(const Shifts::ByName& causes, Index genes) {
  MatrixXd sum = MatrixXd::Zero(genes, genes);
  for (const auto& [name, shift] : causes) sum += covariance_of(shift);
  return sum;
}

/// From errors of the measured values themselves, which need no solve. Strains do not depend on the
/// voxel size, so the displacements grow with it.
void add_data_shifts(const Whitening& whitening, const Experiment& load, const Misfit& misfit,
                     const MatrixXd& influence, Shifts& shifts) {
  if (load.observation->size() == 0) return;
  const auto shift_for = [&](const VectorXd& values) -> VectorXd {
    return dense::transposed_times(influence.topRows(values.size()), whitening.whiten(values));
  };
  shifts.scale += shift_for(misfit.samples);
  if (load.observation->systematic().size() > 0)
    shifts.systematic += shift_for(load.observation->systematic());
}

/// A root of the same covariance, of which one column lies along `move`. The others turn as little
/// as they can.
MatrixXd with_column_along(const MatrixXd& root, const VectorXd& move) {
  VectorXd normal = (dense::inverse(root) * move).normalized();
  Eigen::Index nearest = 0;
  normal.cwiseAbs().maxCoeff(&nearest);
  normal(nearest) += std::copysign(1.0, normal(nearest));
  normal.normalize();
  return root - 2 * dense::times_transposed(root * normal, normal);
}

/// Under prescribed ends a common factor of the moduli moves only the force. As a column of the
/// root, it then spares a solve.
MatrixXd with_scaling(const MatrixXd& root, const ReducedProblem& reduced, const Genes& genes) {
  const auto driven = [&](Index load) { return is_driven_by_ends(reduced, load); };
  if (std::ranges::none_of(reduced.loads(), driven)) return root;
  const std::optional<VectorXd> scaling = reduced.scaling(genes);
  return scaling ? with_column_along(root, *scaling) : root;
}

/// One load's solution, and where on the mesh each cause acts.
class Geometry {
 public:
  /// Keeps a reference to the load.
  Geometry(kernels::Device& device, const Experiment& load, const fem::Elasticity& elasticity,
           const fem::Field& displacements)
      : load_(&load), probe_(device, load.mesh(), elasticity, displacements) {
    const Specimen& specimen = *load.specimen;
    std::vector<Index> body_of;
    body_of.reserve(specimen.phases.size());
    for (const Phase& phase : specimen.phases) body_of.push_back(phase.material);
    weights_ = surface_weights(load.mesh(), elasticity, body_of, pinned_nodes());

    Eigen::Vector2d sums = Eigen::Vector2d::Zero();
    for (Index e = 0; e < weights_.size(); ++e) {
      if (!specimen.materials[specimen.material_of(e)].fixture)
        sums += Eigen::Vector2d(weights_[e], 1);
    }
    sums = summed(load.mesh().comm(), sums);
    area_over_volume_ = sums(0) / sums(1);
    for (Index b = 0; b < load.boundaries.size(); ++b) contacts_.push_back(elements_in_contact(b));
  }

  /// Adds to each cause's move of one gene, from that gene's adjoint field.
  void add_shifts(const Adjoint& adjoint, Index gene, Shifts& shifts) const {
    const Specimen& specimen = *load_->specimen;
    const fem::Mesh& mesh = specimen.mesh;
    const fem::MutualEnergies energies = probe_.with(adjoint.field);
    const std::vector<float>& own = energies.of_elements;
    shifts.locking(gene) -= energies.locked;
    shifts.scale(gene) += mesh.comm().sum(std::accumulate(own.begin(), own.end(), 0.0));

    VectorXd per_mm = VectorXd::Zero(std::ssize(specimen.materials));
    for (Index e = 0; e < own.size(); ++e) per_mm(specimen.material_of(e)) += weights_[e] * own[e];
    per_mm = summed(mesh.comm(), std::move(per_mm));
    for (Index m = 0; m < specimen.materials.size(); ++m) {
      if (specimen.materials[m].fixture) continue;
      shifts.at(shifts.surface, specimen.materials[m].name, gene) +=
          specimen.surface_errors[m] * per_mm(m);
      if (area_over_volume_ > 0) shifts.by_volume(gene) += per_mm(m) / area_over_volume_;
    }

    for (Index b = 0; b < load_->boundaries.size(); ++b) {
      const std::string& name = load_->boundaries[b].name;
      shifts.at(shifts.contact, name, gene) += contact_shift(b, own);
      shifts.at(shifts.force, load_->name() + "/" + name, gene) +=
          force_shift(b, adjoint.at_boundaries);
    }
  }

 private:
  /// The solid goes on beyond supports and cuts, so they are no free surface.
  std::vector<bool> pinned_nodes() const {
    const Specimen& specimen = *load_->specimen;
    const fem::Mesh& mesh = specimen.mesh;
    std::vector<bool> pinned(mesh.node_count());
    for (const fem::Id entry : load_->loading.held().entries) pinned[fem::entry_node(entry)] = true;
    for (const auto [axis, upper] : specimen.frame.cuts) {
      const long plane =
          std::lround((upper ? specimen.box.max() : specimen.box.min())(axis) / mesh.spacing[axis]);
      for (Index node = 0; node < mesh.node_count(); ++node) {
        if (mesh.nodes[node][axis] == plane) pinned[node] = true;
      }
    }
    return pinned;
  }

  /// Those at the held nodes of a scanned end. A measured end is told by its points instead.
  std::vector<fem::Id> elements_in_contact(Index b) const {
    const BoundarySpec& spec = load_->spec.boundaries[b];
    const fem::Mesh& mesh = load_->mesh();
    std::vector<fem::Id> elements;
    if (!spec.face || load_->boundaries[b].varies() || !spec.displacement[spec.face->axis])
      return elements;
    const std::vector<bool> held = mark_nodes(load_->boundaries[b].region, mesh);
    const auto is_held = [&](fem::Id edge) { return held[edge] || held[edge + 1]; };
    for (fem::Id e = 0; e < mesh.element_count(); ++e) {
      if (std::ranges::any_of(mesh.x_edges[e], is_held)) elements.push_back(e);
    }
    return elements;
  }

  /// A scanned end touches its platen somewhere within the layers that are held. Each layer more is
  /// as soft as the elements in contact.
  double contact_shift(Index b, const std::vector<float>& energies) const {
    const Specimen& specimen = *load_->specimen;
    double sum = 0;
    for (const fem::Id e : contacts_[b]) {
      const Index material = specimen.material_of(e);
      const bool exact =
          specimen.materials[material].fixture || specimen.surface_errors[material] == 0;
      sum += static_cast<double>(load_->plays[b] + (exact ? 0 : 1)) * energies[e];
    }
    return within_one * specimen.mesh.comm().sum(sum);
  }

  double force_shift(Index b, const fem::BoundaryValues& adjoint) const {
    const fem::Boundary& boundary = load_->boundaries[b];
    const double sigma = load_->spec.boundaries[b].force_sigma;
    if (sigma == 0 || boundary.force == Point{}) return 0;
    const Eigen::Vector3d change = sigma * to_vector(boundary.force).normalized();
    const auto [nodes, areas] = owned_part(boundary.region, load_->mesh());
    Eigen::Vector2d sums = Eigen::Vector2d::Zero();
    for (Index i = 0; i < nodes.size(); ++i)
      sums +=
          areas[i] *
          Eigen::Vector2d(
              change.dot(Eigen::Vector3d::Map(&load_->loading.value_at(adjoint, nodes[i])[0])), 1);
    sums = summed(load_->mesh().comm(), sums);
    return -sums(0) / sums(1);
  }

  const Experiment* load_;
  fem::EnergyProbe probe_;
  std::vector<std::vector<fem::Id>> contacts_;  ///< for each boundary
  std::vector<double> weights_;                 ///< as fem::surface_weights gives them
  double area_over_volume_;
};

void add_covariances(const Shifts& shifts, const Specimen& specimen, const ImageSpec& image,
                     ModelErrors& errors) {
  const Index count = shifts.locking.size();
  errors.contact = covariance_of(shifts.contact, count);
  errors.force = covariance_of(shifts.force, count);
  errors.surface = covariance_of(shifts.surface, count);
  // Locking stiffens a mesh, and the steps of a curved surface soften it by up to as much. The
  // truth then lies anywhere within the locking, on either side. An exact drawing has no steps.
  const bool has_steps = std::ranges::max(specimen.surface_errors) > 0;
  errors.mesh = covariance_of(shifts.locking * (has_steps ? 2 * within_one : 1));
  errors.spacing = covariance_of(shifts.scale * image.spacing_error);
  errors.systematic = covariance_of(shifts.systematic);
  errors.by_volume = shifts.by_volume;
}

}  // namespace

ModelErrors ModelErrors::in_terms_of(const MatrixXd& other) const {
  const MatrixXd change = dense::times(dense::inverse(other), root);
  ModelErrors changed = *this;
  changed.root = other;
  for (MatrixXd* part : {&changed.measured_ends, &changed.contact, &changed.force, &changed.surface,
                         &changed.mesh, &changed.spacing, &changed.systematic})
    *part = dense::times_transposed(dense::times(change, *part), change);
  if (by_volume.size() > 0) changed.by_volume = change * by_volume;
  return changed;
}

ModelErrors find_model_errors(const ReducedProblem& reduced, const SupportFit& supports,
                              const Genes& genes, const Solution& solution, const ImageSpec& image,
                              bool all) {
  const Problem& problem = reduced.problem();
  Linearisations loads = reduced.linearise_loads(genes);
  for (LoadLinearisation& load : loads) load.eliminate_nuisance();
  const MatrixXd principal = covariance_root(reduced.spans(), condense(loads));
  const MatrixXd root = all ? with_scaling(principal, reduced, genes) : principal;
  const Index count = genes.size();
  const MatrixXd none = MatrixXd::Zero(count, count);
  ModelErrors errors{none, none, none, none, none, none, none};
  errors.root = root;

  Shifts shifts(count);
  for (const LoadLinearisation& linear : loads) {
    const Experiment& load = problem.experiments[linear.load];
    if (!all && load.supports.empty()) continue;
    const MatrixXd influence = dense::times(linear.jacobian, root);
    std::optional<Geometry> geometry;
    const fem::Field* known = nullptr;
    if (all) {
      known = &solution.loads[linear.load].displacements;
      geometry.emplace(reduced.full().device(), load, problem.elasticity(genes), *known);
      add_data_shifts(reduced.whitening(linear.load), load, solution.loads[linear.load].misfit,
                      influence / linear.noise_scale, shifts);
    }

    MatrixXd beyond = MatrixXd::Zero(load.supports.error_size(), count);
    for (const auto [first, size] : reduced.full().passes(count)) {
      if (reduced.job().interrupted()) {
        errors.converged = false;
        break;
      }
      const std::vector<Adjoint> adjoints = solve_adjoints(
          reduced, linear, influence.middleCols(first, size), genes, for_error_bars, known);
      for (Index j = first; const Adjoint& adjoint : adjoints) {
        errors.converged &= adjoint.converged;
        if (!load.supports.empty())
          beyond.col(j) = spline_allowance * supports.beyond_modes(linear.load, adjoint);
        if (geometry) geometry->add_shifts(adjoint, j, shifts);
        ++j;
      }
    }
    errors.measured_ends += dense::transposed_times(beyond, beyond);
  }
  if (!all) return errors;

  add_covariances(shifts, *problem.specimen, image, errors);
  return errors.in_terms_of(principal);
}

}  // namespace voxfit
