// Planes through a correlation's grid, and through its grey residual.
#include "src/correlation/dvc.hpp"
#include "src/write/report/parts.hpp"

namespace voxfit::report {
namespace {

constexpr Index most_correlated_loads = 8;

/// A plane through a grid, of which every `stride`th point along each axis is shown.
struct GridPlane {
  GridPlane(Index axis, const Eigen::Array3i& counts, int own_level, Index most_points)
      : across(axis), others(fem::Side{axis, false}.other_axes()), level(own_level) {
    const Eigen::Array2i all(counts(others[0]), counts(others[1]));
    stride = static_cast<int>(std::ceil(std::sqrt(all.prod() / static_cast<double>(most_points))));
    size = (all + stride - 1) / stride;
  }

  std::optional<Index> place_of(const Eigen::Array3i& at) const {
    if (at(across) != level || at(others[0]) % stride != 0 || at(others[1]) % stride != 0)
      return std::nullopt;
    return at(others[1]) / stride * size.x() + at(others[0]) / stride;
  }

  /// `values` has a column for each quantity.
  Json describe(const Eigen::Vector3d& first, const Eigen::Vector3d& spacing,
                const Eigen::MatrixXd& values) const {
    Eigen::Vector3d start = first;
    start(across) += level * spacing(across);
    return {{"first", to_point(start)},
            {"spacing", to_point(stride * spacing)},
            {"width", size.x()},
            {"height", size.y()},
            {"values", floats(values)}};
  }

  Index across;
  std::array<Index, 2> others;
  int level;
  int stride;
  Eigen::Array2i size;
};

/// The quality, the three components without the rigid motion, and the model's three.
Json window_plane(const Experiment& load, const LoadSolution* solution, Index axis,
                  Index most_points) {
  const Dvc& dvc = *load.dvc;
  const Eigen::Vector3d step = dvc.step.cast<double>() * dvc.voxel.array();
  const GridPlane plane(axis, dvc.counts, dvc.indices_at(load.specimen->box.center())(axis),
                        most_points);
  Eigen::MatrixXd values = Eigen::MatrixXd::Constant(plane.size.prod(), 7, NAN);
  for (const DvcPoint& point : dvc.points) {
    if (const auto place = plane.place_of(point.indices))
      values.row(*place).head<4>() << point.quality, dvc.deformation_at(point).transpose();
  }
  for (Index p = 0;
       solution != nullptr && solution->model_free && p < load.model_free->points().size(); ++p) {
    const auto place = plane.place_of(dvc.indices_at(load.model_free->points().positions.col(p)));
    if (!place) continue;
    const Eigen::Vector3d apart =
        load.model_free->points().directions * solution->model_free->residuals.segment<3>(3 * p);
    values.row(*place).tail<3>() =
        values.row(*place).segment<3>(1) + apart.transpose() * dvc.rigid.linear();
  }
  return plane.describe(dvc.first_voxel + step, step, values);
}

/// Through the block whose greys match worst.
Json residual_plane(const Dvc& dvc, Index axis, Index most_points) {
  const GreyResidual& greys = dvc.greys;
  const Eigen::Vector3d spacing = static_cast<double>(greys.stride) * dvc.voxel;
  const Eigen::Vector3d first =
      dvc.first_voxel + first_of(greys.box).cwiseProduct(dvc.voxel) + (spacing - dvc.voxel) / 2;
  const Eigen::Array3i counts = Eigen::Array<Index, 3, 1>(greys.image.size.data()).cast<int>();
  const Eigen::Vector3d worst =
      greys.blocks.empty()
          ? first
          : std::ranges::max_element(greys.blocks, {}, &GreyBlock::residual)->position;
  const int level = std::clamp(static_cast<int>(std::lround((worst - first)(axis) / spacing(axis))),
                               0, counts(axis) - 1);
  const GridPlane plane(axis, counts, level, most_points);
  Eigen::VectorXd values(plane.size.prod());
  Eigen::Array3i at = Eigen::Array3i::Constant(level);
  for (int i = 0; i < values.size(); ++i) {
    at(plane.others[0]) = i % plane.size.x() * plane.stride;
    at(plane.others[1]) = i / plane.size.x() * plane.stride;
    values(i) = greys.image.values((at.z() * counts.y() + at.y()) * counts.x() + at.x());
  }
  return plane.describe(first, spacing, values);
}

}  // namespace

Json correlation_part(const Problem& problem, const Solution& solution, Index room) {
  const Index loads = std::min(problem.experiments.size(), most_correlated_loads);
  const Index values = fitting(room / std::max<Index>(loads, 1) / 6, sizeof(float));
  Json json = Json::array();
  for (Index l = 0; l < loads; ++l) {
    const Experiment& load = problem.experiments[l];
    Json& own = json.emplace_back();
    for (Index axis = 0; axis < 3 && load.dvc; ++axis) {
      own["windows"].push_back(window_plane(load, solution.of_load(l), axis, values / 7));
      own["residual"].push_back(residual_plane(*load.dvc, axis, values));
    }
  }
  return json;
}

}  // namespace voxfit::report
