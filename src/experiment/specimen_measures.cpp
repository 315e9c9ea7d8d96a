#include "src/experiment/specimen_measures.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "fem/dense/algebra.hpp"
#include "fem/mechanics/stress.hpp"
#include "fem/mesh/location.hpp"
#include "fem/mesh/pieces.hpp"
#include "src/specimen/outline.hpp"

namespace voxfit {
namespace {

/// A force whose side components exceed this share of its largest is no tension or compression.
constexpr double most_side_share = 0.2;
/// Bare tissue that is shorter than one part in this many of the tissue is no gauge for all of it.
constexpr int gauge_ratio = 4;

/// A boundary, with means over its area.
struct End {
  Eigen::Vector3d force = Eigen::Vector3d::Zero();
  Eigen::Vector3d position = Eigen::Vector3d::Zero();
  Eigen::Vector3d displacement = Eigen::Vector3d::Zero();
  // About its position: the rigid rotation that fits it best solves inertia * rotation = spin.
  Eigen::Matrix3d inertia = Eigen::Matrix3d::Zero();
  Eigen::Vector3d spin = Eigen::Vector3d::Zero();
  Eigen::AlignedBox3i nodes;
  bool measured = false;
  bool grips = false;  ///< whether it is a box of nodes with one displacement
  Index boundary = 0;
};

End describe_end(const fem::Mesh& mesh, const fem::OwnedRegion& region, bool measured,
                 const fem::Field& u) {
  const auto& [nodes, areas] = region;
  const fem::Communicator& comm = mesh.comm();
  const double area = comm.sum(std::accumulate(areas.begin(), areas.end(), 0.0));
  End end;
  for (Index i = 0; i < nodes.size(); ++i) {
    const fem::Cell& node = mesh.nodes[nodes[i]];
    end.position += areas[i] / area * to_vector(mesh.position(nodes[i]));
    end.displacement += areas[i] / area * Eigen::Vector3d::Map(&u[nodes[i]][0]);
    end.nodes.extend(Eigen::Vector3i(node[0], node[1], node[2]));
  }
  end.position = summed(comm, end.position);
  end.displacement = summed(comm, end.displacement);
  for (const Eigen::AlignedBox3i& theirs : comm.gather(std::vector{end.nodes}))
    end.nodes.extend(theirs);
  end.measured = measured;
  if (!end.measured) return end;
  for (Index i = 0; i < nodes.size(); ++i) {
    const Eigen::Vector3d arm = to_vector(mesh.position(nodes[i])) - end.position;
    end.inertia +=
        areas[i] / area * (arm.squaredNorm() * Eigen::Matrix3d::Identity() - arm * arm.transpose());
    end.spin += areas[i] / area * arm.cross(Eigen::Vector3d::Map(&u[nodes[i]][0]));
  }
  end.inertia = summed(comm, end.inertia);
  end.spin = summed(comm, end.spin);
  return end;
}

End describe_end(const fem::Mesh& mesh, const fem::Boundary& boundary, const Point& reaction,
                 const fem::Field& u) {
  End end = describe_end(mesh, owned_part(boundary.region, mesh), boundary.varies(), u);
  end.force = to_vector(reaction) + to_vector(boundary.force);
  return end;
}

/// Two measured ends may share any rotation, which strains nothing, so their mean one is left out.
Eigen::Vector3d relative_displacement(const End& own, const End& other) {
  Eigen::Vector3d rotation = Eigen::Vector3d::Zero();
  if (own.measured && other.measured) {
    Eigen::Matrix3d inertia = own.inertia + other.inertia;
    // For ends that are lines.
    inertia.diagonal().array() += 1e-9 * inertia.trace();
    rotation = dense::solve(inertia, own.spin + other.spin);
  }
  return own.displacement - other.displacement - rotation.cross(own.position - other.position);
}

/// The length that is strained: between the ends' mean positions, or from the inner edge of an end
/// that is a grip, since that moves as one.
double gauge_length(const std::vector<End>& ends, Index axis, double spacing) {
  const auto position = [&](const End& own, const End& other) {
    const bool lower = own.position(axis) < other.position(axis);
    return own.grips ? spacing * (lower ? own.nodes.max() : own.nodes.min())(axis)
                     : own.position(axis);
  };
  return std::abs(position(ends[0], ends[1]) - position(ends[1], ends[0]));
}

/// The force on the first end, in the components that drive the load: those with a given force, a
/// given travel, or a measured reaction. The rest only guide it. Where none does, it is the whole.
Eigen::Vector3d driving_force(const Experiment& experiment, const std::vector<End>& ends) {
  const BoundarySpec& own = experiment.spec.boundaries[ends[0].boundary];
  const BoundarySpec& other = experiment.spec.boundaries[ends[1].boundary];
  Eigen::Vector3d force = Eigen::Vector3d::Zero();
  for (Index c = 0; c < 3; ++c) {
    const auto drives = [&](const BoundarySpec& end) {
      return end.force[c] != 0 || ((end.measured[c] || end.platen[c]) && end.reaction[c]);
    };
    const bool travels = own.displacement[c] && other.displacement[c] &&
                         own.displacement[c] != other.displacement[c];
    if (drives(own) || drives(other) || travels) force(c) = ends[0].force(c);
  }
  return force.isZero(0) ? ends[0].force : force;
}

/// The stresses at the centres of a layer of elements sum to the force across it.
std::vector<LoadShare> load_shares(const Specimen& specimen, const std::vector<float>& stresses,
                                   Index across, int first, int last) {
  const Eigen::Matrix3Xd zero = Eigen::Matrix3Xd::Zero(3, std::ssize(specimen.materials));
  const auto of_piece = [&](Index begin, Index end) {
    Eigen::Matrix3Xd part = zero;
    for (Index e = begin; e < end; ++e) {
      const int layer = specimen.mesh.cells[e][across];
      if (layer < first || layer > last) continue;
      double* own = part.col(specimen.material_of(e)).data();
      own[0] += stresses[e];
      if (layer == first) own[1] += stresses[e];
      if (layer == last) own[2] += stresses[e];
    }
    return part;
  };
  Eigen::Matrix3Xd sums =
      summed(specimen.mesh.comm(), fem::sum_of_pieces(stresses.size(), zero, of_piece));
  sums.array().colwise() /= Eigen::Array3d(sums.rowwise().sum());
  std::vector<LoadShare> shares;
  for (const auto& sum : sums.colwise()) shares.push_back({sum(0), sum(1), sum(2)});
  return shares;
}

/// Layers of elements across an axis, with the first and the last included.
struct Layers {
  int first;
  int last;

  int count() const { return last - first + 1; }
};

/// The longest run of these layers that holds only tissue, or all of them where that is short.
Layers bare_layers(const Specimen& specimen, Index axis, Layers all) {
  const fem::Mesh& mesh = specimen.mesh;
  std::vector<double> others(mesh.size[axis]);
  for (Index e = 0; e < mesh.element_count(); ++e) {
    if (!specimen.is_tissue(e)) ++others[mesh.cells[e][axis]];
  }
  mesh.comm().sum(others);
  Layers longest{0, -1};
  for (Layers run{all.first, all.first}; run.last <= all.last; ++run.last) {
    if (others[run.last] > 0) run.first = run.last + 1;
    if (run.count() > longest.count()) longest = run;
  }
  return gauge_ratio * longest.count() < all.count() ? all : longest;
}

/// The tissue's faces on one side of a layer, as an end that may have turned.
End tissue_section(const Specimen& specimen, const fem::Field& u, fem::Side side, int layer) {
  const fem::Mesh& mesh = specimen.mesh;
  fem::OwnedRegion faces;
  for (Index e = 0; e < mesh.element_count(); ++e) {
    if (mesh.cells[e][side.axis] != layer || !specimen.is_tissue(e)) continue;
    for (Index k = 0; k < 8; ++k) {
      if (((k & kernels::bit(side.axis)) != 0) == side.upper)
        faces.nodes.push_back(mesh.corner(e, k));
    }
  }
  faces.areas.assign(faces.nodes.size(), 1);
  return describe_end(mesh, faces, true, u);
}

/// Force over strain of the tissue alone, among the layers between the ends: caps and embedding add
/// nothing to its travel, and an implant nothing to its force. NaN where it has no such layers.
double tissue_rigidity(const Specimen& specimen, const fem::Field& u,
                       const std::vector<float>& stresses, Index axis, Layers between) {
  const fem::Mesh& mesh = specimen.mesh;
  const Layers all{std::max(between.first, specimen.tissue.cells.min()(axis)),
                   std::min(between.last, specimen.tissue.cells.max()(axis))};
  if (all.count() < 1) return std::nan("");
  const auto [first, last] = bare_layers(specimen, axis, all);
  double sum = 0;
  for (Index e = 0; e < mesh.element_count(); ++e) {
    const int layer = mesh.cells[e][axis];
    if (layer >= first && layer <= last && specimen.is_tissue(e)) sum += stresses[e];
  }
  // The integral of the stress is the mean force times the length.
  return mesh.comm().sum(sum) * to_vector(mesh.spacing).prod() /
         relative_displacement(tissue_section(specimen, u, {axis, true}, last),
                               tissue_section(specimen, u, {axis, false}, first))(axis);
}

/// From force over strain, in N.
void add_apparent_modulus(const Specimen& specimen, double rigidity, SpecimenMeasures& measures) {
  if (!(rigidity > 0 && std::isfinite(rigidity))) return;
  const Tissue& tissue = specimen.tissue;
  const Point& spacing = specimen.mesh.spacing;
  const double section = static_cast<double>(tissue.total_cells) * to_vector(spacing).prod() /
                         ((tissue.cells.sizes()(measures.axis) + 1) * spacing[measures.axis]);
  const double share = outline_area(specimen, measures.axis) / section;
  measures.apparent_modulus = rigidity / section;
  if (share < 0.9)
    measures.outline = {share, rigidity / section / share, tissue.volume_fraction() / share};
}

/// The strain that the given fraction of the tissue exceeds. `strains` come as intensities.
double critical_strain(const Specimen& specimen, const fem::Elasticity& elasticity,
                       const FailureSpec& failure, std::vector<float> strains) {
  const fem::Mesh& mesh = specimen.mesh;
  // What cannot fail gets no strain, and so lies below any quantile.
  std::vector<double> factors;
  for (Index phase = 0; phase < elasticity.size(); ++phase) {
    const Index m = specimen.phases[phase].material;
    const bool fails = failure.materials.empty() ? specimen.tissue.materials[m]
                                                 : std::ranges::count(failure.materials, m) > 0;
    factors.push_back(fails ? 1 / std::sqrt(elasticity[phase].modulus()) : 0);
  }
  const Index count = fem::sum_of_pieces(strains.size(), Index{0}, [&](Index begin, Index end) {
    Index own = 0;
    for (Index e = begin; e < end; ++e) {
      strains[e] = static_cast<float>(strains[e] * factors[mesh.materials[e]]);
      own += factors[mesh.materials[e]] > 0 ? 1 : 0;
    }
    return own;
  });
  // Positive numbers sort as their bits do. So histograms of 11 bits at a time find the quantile,
  // and no strain moves between ranks.
  constexpr std::uint32_t bins = 1 << 11;
  double above = std::floor(failure.fraction * static_cast<double>(mesh.comm().count(count)));
  std::uint32_t bits = 0;
  for (const int shift : {22, 11, 0}) {
    const auto histogram = [&](Index begin, Index end) -> Eigen::ArrayXd {
      Eigen::ArrayXi own = Eigen::ArrayXi::Zero(bins);
      for (Index e = begin; e < end; ++e) {
        const std::uint32_t digits = (std::bit_cast<std::uint32_t>(strains[e]) ^ bits) >> shift;
        if (digits < bins) ++own(digits);
      }
      return own.cast<double>();
    };
    const Eigen::ArrayXd counts = summed(
        mesh.comm(),
        fem::sum_of_pieces<Eigen::ArrayXd>(strains.size(), Eigen::ArrayXd::Zero(bins), histogram));
    std::uint32_t digits = bins - 1;
    while (digits > 0 && above >= counts(digits)) above -= counts(digits--);
    bits |= digits << shift;
  }
  return std::bit_cast<float>(bits);
}

}  // namespace

std::optional<SpecimenMeasures> measure_specimen(const Experiment& experiment,
                                                 const SolvedLoad& solved, bool scale_is_known) {
  const auto& [stiffness, on_device, displacements, reactions] = solved;
  const Specimen& specimen = *experiment.specimen;
  const fem::Mesh& mesh = specimen.mesh;
  std::vector<End> ends;
  ends.reserve(experiment.boundaries.size());
  for (Index b = 0; b < experiment.boundaries.size(); ++b) {
    const fem::Boundary& boundary = experiment.boundaries[b];
    ends.push_back(describe_end(mesh, boundary, reactions[b], displacements));
    ends.back().boundary = b;
    ends.back().grips =
        !experiment.spec.boundaries[b].face && !boundary.varies() && boundary.force == Point{};
  }
  std::stable_sort(ends.begin(), ends.end(),
                   [](const End& a, const End& b) { return a.force.norm() > b.force.norm(); });
  if (ends.size() < 2) return std::nullopt;
  Index along = 0;
  Index across = 0;
  const Eigen::Vector3d drive = driving_force(experiment, ends);
  const double force = drive.norm();
  const double axial = drive.cwiseAbs().maxCoeff(&along);
  (ends[0].position - ends[1].position).cwiseAbs().maxCoeff(&across);
  const Eigen::Vector3d moved = relative_displacement(ends[0], ends[1]);
  const double travel = moved.dot(drive) / force;
  if (!(std::abs((ends[0].force + ends[1].force).dot(drive)) < 0.01 * force * force))
    return std::nullopt;

  SpecimenMeasures measures{along};
  fem::ElementLoads loads = element_loads(stiffness, on_device, along, across);
  // In torsion and pure bending the force and the travel are only the solver's error.
  if (!(force * travel / 2 > 0.1 * loads.energy)) return std::nullopt;
  const int first = std::min(ends[0].nodes.max()(across), ends[1].nodes.max()(across));
  const int last = std::max(ends[0].nodes.min()(across), ends[1].nodes.min()(across)) - 1;
  if (first <= last) measures.shares = load_shares(specimen, loads.stresses, across, first, last);
  if (!scale_is_known) return measures;

  const FailureSpec& failure = experiment.spec.failure;
  measures.stiffness = force / travel;
  if (along == across && force < std::hypot(axial, most_side_share * axial)) {
    const double rigidity =
        specimen.tissue.is_all()
            ? drive(along) / moved(along) * gauge_length(ends, along, mesh.spacing[along])
            : tissue_rigidity(specimen, displacements, loads.stresses, along, {first, last});
    add_apparent_modulus(specimen, rigidity, measures);
  }
  measures.failure_load = force * failure.strain /
                          critical_strain(specimen, stiffness.coefficients().materials, failure,
                                          std::move(loads.intensities));
  return measures;
}

}  // namespace voxfit
