// Sums over windows come from a summed-area table that sweeps along z, so their cost does not grow
// with their size or their overlap.
#include "fem/mesh/sampler.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>

#include "fem/mesh/grouping.hpp"
#include "kernels/runtime/threads.hpp"

namespace voxfit::fem {
namespace {

using Eigen::Matrix3Xd;
using Eigen::Matrix4Xd;
using Eigen::Vector4d;

/// Along an axis, the sum over a window is a weighted sum of four running sums: those up to the
/// planes of nodes on either side of its lower end, and of its upper end. This is one of the four.
struct Limit {
  Index plane;
  double weight;
};

Limit limit_of(const Window& window, Index axis, Index k) {
  const double end = k < 2 ? window.low[axis] : window.high[axis];
  const double part = end - std::floor(end);
  return {static_cast<Index>(k % 2 == 0 ? std::floor(end) : std::ceil(end)),
          (k < 2 ? -1 : 1) * (k % 2 == 0 ? 1 - part : part)};
}

/// A value for each node of a plane across z.
class Plane {
 public:
  explicit Plane(const Solid& solid)
      : row_(solid.size[0] + 1), values_(row_ * (solid.size[1] + 1), Vector4d::Zero()) {}

  Vector4d& at(Index x, Index y) { return values_[y * row_ + x]; }

  /// Gives each node the sum of the other plane up to it in x and y.
  void accumulate(const Plane& other) {
    for (Index first = 0; first < values_.size(); first += row_) {
      Vector4d sum = Vector4d::Zero();
      for (Index i = first; i < first + row_; ++i) {
        sum += other.values_[i];
        values_[i] = first == 0 ? sum : sum + values_[i - row_];
      }
    }
  }

  /// Calls visit(value, weight) for the corners of a window's limit k along z.
  template <class Visit>
  void for_corners(const Window& window, Index k, const Visit& visit) {
    const Limit z = limit_of(window, 2, k);
    for (Index j = 0; j < 4 && z.weight != 0; ++j) {
      const Limit y = limit_of(window, 1, j);
      for (Index i = 0; i < 4 && y.weight != 0; ++i) {
        const Limit x = limit_of(window, 0, i);
        if (x.weight != 0) visit(at(x.plane, y.plane), x.weight * y.weight * z.weight);
      }
    }
  }

 private:
  Index row_;
  std::vector<Vector4d> values_;
};

/// For each plane, the windows that have a limit there, as 4 * window + k.
Groups ends_by_plane(const Solid& solid, const std::vector<Window>& windows) {
  return group_by(4 * windows.size(), solid.size[2] + 1,
                  [&](Index end) { return limit_of(windows[end / 4], 2, end % 4).plane; });
}

Window within(const Solid& solid, Window window) {
  for (Index axis = 0; axis < 3; ++axis) {
    for (double* end : {&window.low[axis], &window.high[axis]})
      *end = std::clamp(*end, 0.0, static_cast<double>(solid.size[axis]));
  }
  return window;
}

template <class ValueOf>
Matrix4Xd window_sums(const Solid& solid, const std::vector<Window>& windows,
                      const ValueOf& value_of) {
  const Groups ends = ends_by_plane(solid, windows);
  Matrix4Xd sums = Matrix4Xd::Zero(4, std::ssize(windows));
  Plane columns(solid);
  Plane table(solid);
  for (Index z = 0, e = 0; z < ends.size(); ++z) {
    if (!ends[z].empty()) table.accumulate(columns);
    for (const Id end : ends[z]) {
      table.for_corners(windows[end / 4], end % 4, [&](const Vector4d& value, double weight) {
        sums.col(end / 4) += weight * value;
      });
    }
    for (; e < solid.element_count() && solid.cells[e][2] == z; ++e) {
      columns.at(solid.cells[e][0] + 1, solid.cells[e][1] + 1) += value_of(e);
    }
  }
  return sums;
}

/// In voxels from the centre of the first.
Vector4d homogeneous_centre(const Cell& cell) {
  return Eigen::Vector4i(cell[0], cell[1], cell[2], 1).cast<double>();
}

/// The mean over a voxel of a corner's shape function times 1, x, y or z, for the moments 0 to 3,
/// and times 8. Positions are as above, and a shape function's centroid is a sixth off the centre.
double corner_moment(const Cell& cell, Index corner, Index moment) {
  if (moment == 0) return 1;
  return cell[moment - 1] + ((corner & kernels::bit(moment - 1)) != 0 ? 1.0 / 6 : -1.0 / 6);
}

/// Adds the nodal forces that do the work of these on each window's sum of a moment.
void spread_moment(const Mesh& mesh, const std::vector<Window>& windows, Index moment,
                   const Matrix3Xd& forces, const Eigen::RowVectorXd& voxel_counts, Field& field) {
  const Groups ends = ends_by_plane(mesh, windows);
  Plane steps(mesh);
  Plane table(mesh);
  for (Index z = 0, e = 0; z < ends.size(); ++z) {
    for (const Id end : ends[z]) {
      steps.for_corners(windows[end / 4], end % 4, [&](Vector4d& value, double weight) {
        value.head<3>() -= weight * forces.col(end / 4) / (8 * voxel_counts(end / 4));
      });
    }
    if (!ends[z].empty()) table.accumulate(steps);
    for (; e < mesh.element_count() && mesh.cells[e][2] == z; ++e) {
      const Vector4d& force = table.at(mesh.cells[e][0], mesh.cells[e][1]);
      VOXFIT_UNROLL
      for (Index k = 0; k < 8; ++k) {
        Eigen::Vector3d::Map(&field[mesh.corner(e, k)][0]) +=
            corner_moment(mesh.cells[e], k, moment) * force.head<3>();
      }
    }
  }
}

}  // namespace

Window window_around(const Solid& solid, const Point& centre, double edge) {
  Window window{};
  for (Index axis = 0; axis < 3; ++axis) {
    const double middle = centre[axis] / solid.spacing[axis] - 0.5;
    const double reach = edge / 2 / solid.spacing[axis] + inside_tolerance;
    window.low[axis] = std::ceil(middle - reach);
    window.high[axis] = std::floor(middle + reach) + 1;
  }
  return within(solid, window);
}

Window window_centred(const Solid& solid, const Point& centre, double edge) {
  Window window{};
  for (Index axis = 0; axis < 3; ++axis) {
    window.low[axis] = (centre[axis] - edge / 2) / solid.spacing[axis];
    window.high[axis] = (centre[axis] + edge / 2) / solid.spacing[axis];
  }
  window = within(solid, window);
  for (Index axis = 0; axis < 3; ++axis) {
    const double width = window.high[axis] - window.low[axis];
    if (width <= 1) continue;
    const double trim = (width - std::floor(width + inside_tolerance)) / 2;
    window.low[axis] += trim;
    window.high[axis] -= trim;
  }
  return within(solid, window);
}

Matrix4Xd window_moments(const Mesh& mesh, const std::vector<Window>& windows) {
  // In voxels, the sums of uncut windows are exact.
  const Matrix4Xd own = window_sums(mesh, windows, [&](Index element) {
    const Cell& cell = mesh.cells[element];
    return Vector4d(cell[0] + 0.5, cell[1] + 0.5, cell[2] + 0.5, 1);
  });
  return Vector4d(mesh.spacing[0], mesh.spacing[1], mesh.spacing[2], 1).asDiagonal() *
         summed(mesh.comm(), own);
}

Sampler::Sampler(const Solid& solid, std::vector<Location> locations)
    : locations_(std::move(locations)), centroids_(3, locations_.size()) {
  for (Index p = 0; p < size(); ++p) {
    centroids_.col(p) = Eigen::Vector3d(position(solid, locations_[p]).data());
  }
}

Sampler::Sampler(const Mesh& mesh, std::vector<Window> windows) : windows_(std::move(windows)) {
  const Matrix4Xd moments = window_moments(mesh, windows_);
  voxel_counts_ = moments.row(3);
  centroids_ = moments.topRows<3>().array().rowwise() / voxel_counts_.array();
  factors_.setOnes(1, size());
}

Sampler::Sampler(const Mesh& mesh, std::vector<Window> windows, const Matrix3Xd& centres)
    : windows_(std::move(windows)),
      voxel_counts_(window_moments(mesh, windows_).row(3)),
      leverages_(centres.cols()),
      factors_(4, centres.cols()),
      centroids_(centres) {
  std::array<Matrix4Xd, 3> products;
  for (Index axis = 0; axis < 3; ++axis) {
    products[axis] = window_sums(mesh, windows_, [&](Index element) -> Vector4d {
      return mesh.cells[element][axis] * homogeneous_centre(mesh.cells[element]);
    });
    products[axis] = summed(mesh.comm(), std::move(products[axis]));
  }
  for (Index p = 0; p < size(); ++p) {
    Eigen::Matrix<double, 4, 3> means;
    for (Index axis = 0; axis < 3; ++axis)
      means.col(axis) = products[axis].col(p) / voxel_counts_(p);
    const Eigen::Vector3d middle = means.row(3);
    const Eigen::Matrix3d covariance =
        means.topRows<3>() - middle * middle.transpose() + Eigen::Matrix3d::Identity() / 12;
    const Eigen::Vector3d arm =
        centres.col(p).array() / Eigen::Array3d(mesh.spacing.data()) - 0.5 - middle.array();
    const Eigen::Vector3d slopes = covariance.inverse() * arm;
    factors_.col(p) << 1 - slopes.dot(middle), slopes;
    leverages_(p) = 1 + slopes.dot(arm);
  }
}

void Sampler::transfer(const Solid& from, const Solid& share) {
  for (Location& location : locations_) {
    const Cell& cell = from.cells[location.element];
    location.element = share.find({cell[0], cell[1], cell[2]}).value_or(no_id);
  }
}

std::vector<Id> Sampler::by_element(const Solid& solid) const {
  if (locations_.empty()) return {};
  const Index elsewhere = solid.element_count();
  return group_by(locations_.size(), elsewhere + 1,
                  [&](Index p) { return std::min<Index>(locations_[p].element, elsewhere); })
      .items;
}

Matrix3Xd Sampler::sample(const Mesh& mesh, const Field& field) const {
  if (!windows_.empty()) {
    Matrix4Xd sums = Matrix4Xd::Zero(4, size());
    for (Eigen::Index moment = 0; moment < factors_.rows(); ++moment) {
      const auto in_element = [&](Index element) {
        Vector4d sum = Vector4d::Zero();
        VOXFIT_UNROLL
        for (Index k = 0; k < 8; ++k) {
          sum += corner_moment(mesh.cells[element], k, moment) *
                 Vector4d::Map(&field[mesh.corner(element, k)][0]);
        }
        return sum;
      };
      sums += window_sums(mesh, windows_, in_element) * factors_.row(moment).asDiagonal();
    }
    return summed(mesh.comm(), sums).topRows<3>().array().rowwise() / (8 * voxel_counts_.array());
  }
  Matrix3Xd values = Matrix3Xd::Zero(3, size());
  kernels::in_parallel(weights_.size(), [&](Index p) {
    for (const auto& [node, matrix] : weights_[p])
      values.col(p) += matrix.cast<double>() * Eigen::Vector3d::Map(&field[node][0]);
  });
  for (Index p = 0; p < locations_.size(); ++p) {
    if (locations_[p].element == no_id) continue;
    values.col(p) = Eigen::Vector3d(interpolate(mesh, field, locations_[p]).data());
  }
  return summed(mesh.comm(), std::move(values));
}

Field Sampler::spread(const Mesh& mesh, const Matrix3Xd& forces) const {
  Field field(mesh.node_count());
  const auto at_corner = [&](Index element, Index k) {
    return Eigen::Vector3d::Map(&field[mesh.corner(element, k)][0]);
  };
  for (const Id p : by_element(mesh)) {
    const Location location = locations_[p];
    if (location.element == no_id) continue;
    const Eigen::Vector3d force = forces.col(p);
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) at_corner(location.element, k) += location.weight(k) * force;
  }
  for (Index p = 0; p < weights_.size(); ++p) {
    for (const auto& [node, matrix] : weights_[p])
      Eigen::Vector3d::Map(&field[node][0]) += matrix.cast<double>().transpose() * forces.col(p);
  }
  for (Eigen::Index moment = 0; moment < factors_.rows(); ++moment) {
    spread_moment(mesh, windows_, moment, forces * factors_.row(moment).asDiagonal(), voxel_counts_,
                  field);
  }
  return field;
}

}  // namespace voxfit::fem
