#include "src/experiment/measured_supports.hpp"

#include <span>

#include "fem/dense/algebra.hpp"
#include "src/base/errors.hpp"
#include "src/base/statistics.hpp"
#include "src/experiment/spline.hpp"

namespace voxfit {
namespace {

using Eigen::Matrix3Xd;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr Index fewest_points = 12;
/// The measured field in the mesh's frame.
struct Scatter {
  Matrix3Xd points;
  Matrix3Xd vectors;
  Eigen::Array3d varies;  ///< 0 along an axis on which the points lie flat
  double spacing = 0;
  double deformation = 0;  ///< the rms displacement without the rigid motion
};

/// A linear model takes a finite rotation for strain, and a large shift costs it digits. A motion
/// no larger than the deformation may be part of it, and stays.
void remove_rigid_motion(const Observation& observation, Scatter& scatter, bool wanted) {
  const Cloud& used = observation.points();
  const Whitening whitening = observation.whitening_at(VectorXd::Zero(used.values.size()));
  scatter.deformation = whitening.target.norm() / whitening.weights.norm();
  const MatrixXd back =
      whitening.rotation.transpose() - MatrixXd::Identity(used.values.rows(), used.values.rows());
  const Eigen::Matrix3d turn =
      dense::times_transposed(dense::times(used.directions, back), used.directions);
  const Matrix3Xd arms =
      scatter.points.colwise() - Eigen::Vector3d(used.positions.rowwise().mean());
  Matrix3Xd straightened = scatter.vectors + turn * (arms + scatter.vectors);
  Eigen::Vector3d shift;
  for (Index c = 0; c < 3; ++c) shift(c) = median(straightened.row(c));
  const double swing = (turn * arms).norm() / std::sqrt(static_cast<double>(arms.size()));
  if (wanted && (swing > scatter.deformation || shift.norm() > 10 * scatter.deformation))
    scatter.vectors = straightened.colwise() - shift;
}

Scatter gather_points(const MeasuredSpec& spec, const Observation& observation,
                      const fem::Mesh& mesh) {
  const Measurement& measurement = observation.measurement();
  const Cloud& used = measurement.used;
  const Cloud& beyond = measurement.beyond_crop;
  Scatter scatter{
      Matrix3Xd(3, used.size() + beyond.size()), Matrix3Xd(3, used.size() + beyond.size()), {}};
  scatter.points << measurement.centroids(), beyond.positions;
  scatter.vectors << dense::times(used.directions, used.values),
      dense::times(used.directions, beyond.values);
  remove_rigid_motion(observation, scatter, spec.rigid_motion);

  const Eigen::Array3d sizes = box_of(used.positions).sizes();
  scatter.varies = (sizes > 0.5 * to_vector(mesh.spacing).array()).cast<double>();
  if (used.surface) scatter.varies(used.surface->axis) = 0;
  if (used.size() < fewest_points || scatter.varies.sum() == 0) {
    throw InputError(
        "{}: a measured boundary needs at least {} points apart from each other, and there are {}",
        spec.where, fewest_points, used.size());
  }
  scatter.points = scatter.varies.matrix().asDiagonal() * scatter.points;
  const double volume = (scatter.varies > 0).select(sizes, 1).prod();
  scatter.spacing =
      std::max(std::pow(volume / static_cast<double>(used.size()), 1 / scatter.varies.sum()),
               to_vector(mesh.spacing).minCoeff());
  return scatter;
}

Matrix3Xd positions_of(const std::vector<fem::Cell>& nodes, const fem::Mesh& mesh) {
  Matrix3Xd positions(3, nodes.size());
  for (Index i = 0; i < nodes.size(); ++i) positions.col(i) = to_vector(mesh.position(nodes[i]));
  return positions;
}

/// A spline through the points near a region, and the distance from the region to the nearest.
std::pair<std::shared_ptr<const Spline>, double> smooth_near(const fem::Region& region,
                                                             const Scatter& scatter,
                                                             const fem::Mesh& mesh, bool robust) {
  Eigen::AlignedBox3d box =
      box_of(scatter.varies.matrix().asDiagonal() * positions_of(region.nodes, mesh));
  VectorXd distances(scatter.points.cols());
  for (Eigen::Index p = 0; p < distances.size(); ++p)
    distances(p) = box.exteriorDistance(scatter.points.col(p));
  VectorXd sorted = distances;
  std::nth_element(sorted.begin(), sorted.begin() + fewest_points - 1, sorted.end());
  const double reach = sorted(fewest_points - 1) + 2.1 * scatter.spacing;
  std::vector<Index> near;
  for (Index p = 0; p < static_cast<Index>(distances.size()); ++p) {
    if (distances(p) <= reach) near.push_back(p);
  }
  const Matrix3Xd points = scatter.points(Eigen::all, std::span(near));
  return {std::make_shared<const Spline>(points, scatter.vectors(Eigen::all, std::span(near)),
                                         box.extend(box_of(points)), 0.6 * scatter.spacing, robust),
          distances.minCoeff()};
}

/// Three translations and three rotations at each held entry, all of about unit size.
MatrixXd rigid_at_held(const fem::Loading& loading, const fem::Mesh& mesh) {
  const fem::Entries& held = loading.whole_held();
  const Eigen::AlignedBox3d box = box_of(mesh);
  MatrixXd rigid(held.entries.size(), 6);
  for (Index i = 0; i < held.entries.size(); ++i) {
    const Eigen::Vector3d along = Eigen::Vector3d::Unit(fem::entry_component(held.entries[i]));
    const Eigen::Vector3d arm =
        (to_vector(mesh.position(loading.nodes()[fem::entry_node(held.entries[i])])) -
         box.center()) /
        box.sizes().maxCoeff();
    rigid.row(i) << along.transpose(), 2 * arm.cross(along).transpose();
  }
  return rigid;
}

VectorXd as_mask(const std::vector<bool>& flags) {
  return VectorXd::NullaryExpr(flags.size(), [&](Index i) { return flags[i] ? 1.0 : 0.0; });
}

}  // namespace

/// A spline, and the held entries that it moves.
struct MeasuredSupports::Patch {
  /// Covers the boundary's entries in the wanted components, but none that is taken already.
  Patch(std::shared_ptr<const Spline> field, const fem::Boundary& boundary, const fem::Mesh& mesh,
        const fem::Loading& loading, const Triple<bool>& wanted, std::vector<bool>& taken)
      : spline(std::move(field)) {
    const std::vector<fem::Cell>& nodes = boundary.region.nodes;
    const Spline::Sparse basis = spline->basis(positions_of(nodes, mesh));
    for (fem::Id c = 0; c < 3; ++c) {
      std::vector<Eigen::Triplet<double>> entries;
      for (Index i = 0; i < nodes.size() && wanted[c]; ++i) {
        const Index place = loading.place_of_held(nodes[i], c);
        if (!taken[place]) entries.emplace_back(place, i, 1);
        taken[place] = true;
      }
      Spline::Sparse placing(std::ssize(taken), std::ssize(nodes));
      placing.setFromTriplets(entries.begin(), entries.end());
      to_held[c] = placing * basis;
    }
  }

  VectorXd at_held(const Eigen::MatrixX3d& coefficients) const {
    return to_held[0] * coefficients.col(0) + to_held[1] * coefficients.col(1) +
           to_held[2] * coefficients.col(2);
  }

  std::shared_ptr<const Spline> spline;
  /// For each component, from the spline's coefficients to the held entries.
  std::array<Spline::Sparse, 3> to_held;
};

MeasuredSupports::MeasuredSupports(const MeasuredSpec& measured,
                                   const std::vector<fem::Boundary>& boundaries,
                                   const fem::Mesh& mesh, const Observation& observation,
                                   fem::Loading& loading) {
  if (std::ranges::none_of(boundaries, &fem::Boundary::varies)) return;

  const Cloud& used = observation.points();
  const Scatter scatter = gather_points(measured, observation, mesh);
  flat_ = scatter.varies.sum() < 3;
  point_spacing_ = scatter.spacing;
  const bool robust = measured.loss != Loss::squared;
  const fem::Entries& held = loading.whole_held();
  const VectorXd stated = VectorXd::Map(held.values.data(), std::ssize(held.values));

  // Stated displacements win where boundaries share nodes, and show where the data's zero lies.
  std::vector<bool> taken(held.entries.size());
  VectorXd smoothed = VectorXd::Zero(stated.size());
  for (const fem::Boundary& boundary : boundaries) {
    Triple<bool> fixed{};
    for (Index c = 0; c < 3; ++c)
      fixed[c] = boundary.displacement[c] && !boundary.varying[c] && used.covers(c);
    if (fixed == Triple<bool>{}) continue;
    const Patch patch(smooth_near(boundary.region, scatter, mesh, robust).first, boundary, mesh,
                      loading, fixed, taken);
    smoothed += patch.at_held(patch.spline->coefficients());
  }
  const VectorXd anchored = as_mask(taken);
  for (Index b = 0; b < boundaries.size(); ++b) {
    if (!boundaries[b].varies()) continue;
    auto [spline, gap] = smooth_near(boundaries[b].region, scatter, mesh, robust);
    gaps_.push_back({b, gap});
    const Patch& patch = *patches_.emplace_back(std::make_shared<const Patch>(
        std::move(spline), boundaries[b], mesh, loading, boundaries[b].varying, taken));
    smoothed += patch.at_held(patch.spline->coefficients());
  }
  const VectorXd driven = as_mask(taken) - anchored;

  misalignments_.resize(stated.size(), 0);
  if (measured.rigid_motion && anchored.sum() > 0) {
    const MatrixXd rigid = rigid_at_held(loading, mesh);
    MatrixXd normal = dense::transposed_times(anchored.asDiagonal() * rigid, rigid);
    normal.diagonal().array() += 1e-12 * normal.trace();
    const VectorXd apart = anchored.cwiseProduct(stated - smoothed);
    smoothed += rigid * dense::solve(normal, rigid.transpose() * apart);
    misalignments_ = driven.asDiagonal() * rigid * scatter.deformation;
  }
  const VectorXd values = stated + driven.cwiseProduct(smoothed);
  loading.prescribe({values.begin(), values.end()});
}

Index MeasuredSupports::error_size() const {
  Index size = misalignments_.cols();
  for (const auto& patch : patches_) size += patch->spline->coefficients().size();
  return size;
}

VectorXd MeasuredSupports::error(const VectorXd& normal) const {
  VectorXd held = misalignments_ * normal.head(misalignments_.cols());
  Eigen::Index next = misalignments_.cols();
  for (const auto& patch : patches_) {
    const Eigen::Index count = patch->spline->coefficients().rows();
    held +=
        patch->at_held(patch->spline->error(normal.segment(next, 3 * count).reshaped(count, 3)));
    next += 3 * count;
  }
  return held;
}

VectorXd MeasuredSupports::error_transposed(const VectorXd& held) const {
  VectorXd normal(error_size());
  normal.head(misalignments_.cols()) = misalignments_.transpose() * held;
  Eigen::Index next = misalignments_.cols();
  for (const auto& patch : patches_) {
    Eigen::MatrixX3d gathered(patch->spline->coefficients().rows(), 3);
    for (Index c = 0; c < 3; ++c) gathered.col(c) = patch->to_held[c].transpose() * held;
    normal.segment(next, gathered.size()) = patch->spline->error_transposed(gathered).reshaped();
    next += gathered.size();
  }
  return normal;
}

}  // namespace voxfit
