#include "src/homogenisation/periodic.hpp"

#include <fmt/format.h>

#include "fem/mesh/components.hpp"
#include "fem/mesh/shares.hpp"
#include "fem/solvers/solver.hpp"
#include "src/base/errors.hpp"

namespace voxfit {
namespace {

using Eigen::Matrix3Xd;

/// Of the box's longest side. A wider margin takes fewer and dearer iterations.
constexpr double margin_share = 1.0 / 8;
constexpr Index least_margin = 4;
/// The energy's error is taken to be what so many iterations have just gained.
constexpr Index judged_iterations = 4;
/// A strain that the solid does not resist is judged against this share of its energy without w.
constexpr double least_energy_share = 1e-4;

/// The place in the box, of one that is counted from the outside of its margin.
Index wrapped(Index place, Index margin, Index size) {
  return (place + margin * (size - 1)) % size;
}

/// The box and its margin. Each element has the number of its original.
struct Padded {
  fem::Solid solid;
  std::vector<fem::Id> originals = {};
};

Padded pad(const fem::Solid& box, const Triple<Index>& margins) {
  Padded padded{{{}, box.spacing, box.material_count, {}, {}}};
  for (Index axis = 0; axis < 3; ++axis)
    padded.solid.size[axis] = box.size[axis] + 2 * margins[axis];
  const auto original = [&](Index place, Index axis) {
    return wrapped(place, margins[axis], box.size[axis]);
  };
  const fem::Groups rows =
      fem::group_by(box.element_count(), box.size[1] * box.size[2],
                    [&](Index e) { return box.cells[e][2] * box.size[1] + box.cells[e][1]; });
  const auto [nx, ny, nz] = padded.solid.size;
  std::vector<fem::Id> row;
  for (Index r = 0; r < ny * nz; ++r) {
    row.assign(box.size[0], fem::no_id);
    for (const fem::Id e : rows[original(r / ny, 2) * box.size[1] + original(r % ny, 1)])
      row[box.cells[e][0]] = e;
    for (Index x = 0; x < nx; ++x) {
      const fem::Id e = row[original(x, 0)];
      if (e == fem::no_id) continue;
      padded.solid.cells.push_back(fem::cell_at(x, r % ny, r / ny));
      padded.solid.materials.push_back(box.materials[e]);
      padded.originals.push_back(e);
    }
  }
  return padded;
}

/// Without the pieces that end somewhere, however the box is repeated. They carry nothing.
fem::Solid endless_part(const fem::Solid& box, const Triple<Index>& margins) {
  const auto [solid, originals] = pad(box, margins);
  const fem::Components parts = fem::find_components(solid);
  std::vector<bool> reaches_out(parts.sizes.size());
  for (Index e = 0; e < solid.element_count(); ++e) {
    for (Index axis = 0; axis < 3; ++axis) {
      if (solid.cells[e][axis] == 0 || solid.cells[e][axis] + 1U == solid.size[axis])
        reaches_out[parts.of_element[e]] = true;
    }
  }
  std::vector<bool> ends(box.element_count());
  for (Index e = 0; e < solid.element_count(); ++e) {
    if (!reaches_out[parts.of_element[e]]) ends[originals[e]] = true;
  }
  std::vector<fem::Id> kept;
  for (fem::Id e = 0; e < ends.size(); ++e) {
    if (!ends[e]) kept.push_back(e);
  }
  return select(box, kept);
}

/// Between a periodic field, with a column for each node of the repeated solid, and a mesh's.
class Folding {
 public:
  /// `weight_of` gives each of the mesh's nodes its share, by its place along an axis.
  template <class WeightOf>
  Folding(const fem::Mesh& mesh, const fem::Solid& box, const Triple<Index>& margins,
          const WeightOf& weight_of) {
    std::vector<fem::Cell> places = mesh.nodes;
    for (fem::Cell& place : places) {
      weights_.push_back(weight_of(place[0], 0) * weight_of(place[1], 1) * weight_of(place[2], 2));
      for (Index axis = 0; axis < 3; ++axis)
        place[axis] = wrapped(place[axis], margins[axis], box.size[axis]);
    }
    std::vector<fem::Cell> distinct = places;
    fem::make_set(distinct);
    size_ = distinct.size();
    for (const fem::Cell& place : places)
      columns_.push_back(fem::place_of(distinct, place).value());
  }

  fem::Field unfold(const Matrix3Xd& periodic) const {
    fem::Field field(kernels::node_capacity(columns_.size()));
    for (Index n = 0; n < columns_.size(); ++n)
      Eigen::Vector3d::Map(&field[n][0]) = weights_[n] * periodic.col(columns_[n]);
    return field;
  }

  /// The transpose of that.
  Matrix3Xd fold(const fem::Field& field) const {
    Matrix3Xd periodic = Matrix3Xd::Zero(3, size_);
    for (Index n = 0; n < columns_.size(); ++n)
      periodic.col(columns_[n]) += weights_[n] * Eigen::Vector3d::Map(&field[n][0]);
    return periodic;
  }

 private:
  std::vector<fem::Id> columns_;
  std::vector<double> weights_;
  Index size_;
};

class PeriodicCell {
 public:
  PeriodicCell(fem::Solid solid, const Triple<Index>& margins, const Problem& problem,
               const fem::Elasticity& materials, kernels::Device& device, const Job& job)
      : box_(std::move(solid)),
        padded_(pad(box_, margins).solid),
        stiffness_(device, box_),
        loading_(holding(padded_, Conditions::kinematic, 0)),
        solver_(device, padded_, problem.solver.options, job.resources),
        copies_(box_, box_, {}, [](Index, Index) { return 1.0; }),
        window_(padded_, box_, margins, [&](Index place, Index axis) {
          // The squares of a node's shares add up to 1.
          const Index inside = std::min(place, padded_.size[axis] - place);
          return std::sin(
              std::numbers::pi / 2 *
              std::min(static_cast<double>(inside) / static_cast<double>(2 * margins[axis]), 1.0));
        }) {
    stiffness_.update({materials}, {});
    solver_.prepare(loading_, materials);
  }

  const fem::Stiffness& stiffness() const { return stiffness_; }

  /// -K u
  fem::DoubleVector reactions(const fem::DoubleVector& u) const {
    fem::DoubleVector forces = stiffness_.zero_vector();
    stiffness_.subtract_product(u, forces);
    return forces;
  }

  /// The whole displacements, to a relative error of their energy.
  fem::DoubleVector solve(Index strain, const fem::Accuracy& accuracy, const Job& job,
                          BoxResponse& response) {
    fem::Field u = uniform_strain(box_, strain);
    const fem::DoubleVector uniform(stiffness_.device(), u);
    const fem::DoubleVector forces = reactions(uniform);
    std::vector energies{-stiffness_.dot(uniform, forces)};
    Matrix3Xd residual = copies_.fold(forces.download());
    Matrix3Xd w = Matrix3Xd::Zero(3, residual.cols());
    Matrix3Xd direction = w;
    Matrix3Xd product = w;
    double curvature = 1;
    for (Index step = 0; !has_settled(energies, accuracy.tolerance);
         ++step, ++response.iterations) {
      job.progress(fmt::format("strain {} of 6: iteration {}", strain + 1, step));
      if (accuracy.exhausted(step)) {
        response.converged = false;
        break;
      }
      const Matrix3Xd z = precondition(residual);
      direction = z - dot(z, product) / curvature * direction;
      product =
          -copies_.fold(reactions({stiffness_.device(), copies_.unfold(direction)}).download());
      curvature = dot(direction, product);
      // A uniform solid leaves only rounding to solve for.
      if (!(curvature > 1e-20 * energies[0])) break;
      const double length = dot(direction, residual) / curvature;
      w += length * direction;
      residual -= length * product;
      energies.push_back(energies.back() - length * length * curvature);
    }
    std::ranges::transform(u, copies_.unfold(w), u.begin(), std::plus());
    return {stiffness_.device(), u};
  }

 private:
  static double dot(const Matrix3Xd& a, const Matrix3Xd& b) { return a.cwiseProduct(b).sum(); }

  static bool has_settled(const std::vector<double>& energies, double tolerance) {
    return energies.size() > judged_iterations &&
           energies[energies.size() - 1 - judged_iterations] - energies.back() <
               tolerance * std::max(energies.back(), least_energy_share * energies[0]);
  }

  /// One cycle.
  Matrix3Xd precondition(const Matrix3Xd& residual) {
    fem::DoubleVector z = solver_.zero_vector();
    solver_.solve_for({stiffness_.device(), window_.unfold(residual)}, z,
                      {.reduction = 0.5, .unconfirmed = true});
    return window_.fold(z.download());
  }

  fem::Mesh box_, padded_;
  fem::Stiffness stiffness_;
  fem::Loading loading_;
  fem::Solver solver_;
  Folding copies_, window_;
};

}  // namespace

Triple<Index> periodic_margins(const fem::Solid& solid) {
  Triple<Index> margins{};
  for (Index axis = 0; axis < 3; ++axis) {
    const auto wanted =
        static_cast<Index>(margin_share * box_sizes(solid).maxCoeff() / solid.spacing[axis]);
    margins[axis] = std::max(std::min(wanted, solid.size[axis] / 2), least_margin);
  }
  return margins;
}

BoxResponse periodic_response(const Problem& problem, const fem::Elasticity& materials,
                              kernels::Device& device, const Job& job) {
  const fem::Solid& whole = problem.mesh();
  const Triple<Index> margins = periodic_margins(whole);
  for (Index axis = 0; axis < 3; ++axis) {
    if (whole.size[axis] + 2 * margins[axis] > fem::most_voxels_a_side)
      throw InputError("{}: the image is too long for periodic conditions", problem.where);
  }
  fem::Solid solid = endless_part(whole, margins);
  if (solid.cells.empty())
    throw InputError(
        "{}: no part of the solid goes on through opposite faces, so it has no periodic stiffness",
        problem.where);
  PeriodicCell cell(std::move(solid), margins, problem, materials, device, job);
  const fem::Accuracy accuracy{.tolerance = problem.solver.tolerance,
                               .max_iterations = problem.solver.max_iterations,
                               .deadline = {job.deadline, {}, job.now}};
  BoxResponse response;
  std::vector<fem::DoubleVector> fields;
  for (Index j = 0; j < 6; ++j) {
    fields.push_back(cell.solve(j, accuracy, job, response));
    const fem::DoubleVector reactions = cell.reactions(fields[j]);
    for (Index i = 0; i <= j; ++i)
      response.stiffness(i, j) = response.stiffness(j, i) =
          -cell.stiffness().dot(fields[i], reactions) / box_sizes(whole).prod();
  }
  return response;
}

}  // namespace voxfit
