#include "src/write/dvc_results.hpp"

#include <numbers>

#include "src/diagnostics/scan_checks.hpp"
#include "src/write/vti.hpp"

namespace voxfit {
namespace {

/// In the order of `tensor_components`.
Eigen::Vector<double, 6> components_of(const Eigen::Matrix3d& strain, const Frame& frame) {
  const Eigen::Matrix3d own = frame.axes * strain * frame.axes.transpose();
  return {own(0, 0), own(1, 1), own(2, 2), own(0, 1), own(1, 2), own(0, 2)};
}

Json describe_strain(const Eigen::Matrix3d& strain, const Frame& frame) {
  Json json;
  for (Index c = 0; c < 6; ++c) json[tensor_components[c]] = components_of(strain, frame)(c);
  return json;
}

/// The shift of the specimen's centre, and a rotation vector in degrees.
std::pair<Point, Point> rigid_motion_of(const Experiment& load) {
  const Eigen::Vector3d centre = load.specimen->box.center();
  const Eigen::Matrix3d& axes = load.specimen->frame.axes;
  const Eigen::AngleAxisd turn(load.dvc->rigid.linear());
  return {to_point(axes * (load.dvc->rigid * centre - centre)),
          to_point(axes * turn.axis() * turn.angle() * 180 / std::numbers::pi)};
}

}  // namespace

void write_dvc_table(const OpenTable& open, const Experiment& load) {
  std::vector<std::string> headings(column_keys.begin(), column_keys.end());
  headings.insert(headings.end(), {"quality", "error"});
  for (const char* component : tensor_components) headings.push_back(fmt::format("e{}", component));
  CsvWriter table = open(load.name() + ".dvc", headings);
  const Frame& frame = load.specimen->frame;
  for (const DvcPoint& point : load.dvc->points) {
    Eigen::Vector<double, 14> row;
    row << frame.to_physical(to_point(point.position)), frame.axes * point.displacement,
        point.quality, point.error, components_of(point.strain, frame);
    table.add_row({row.begin(), row.end()});
  }
  table.finish();
}

void write_dvc_fields(OutputFolder& output, const Experiment& load) {
  const Dvc& dvc = *load.dvc;
  const Frame& frame = load.specimen->frame;
  const Eigen::Array<Index, 3, 1> counts = dvc.counts.cast<Index>();
  std::vector<GridArray> arrays;
  for (const Quantity quantity : {Quantity{"displacement", 3},
                                  {"deformation", 3},
                                  {"strain", 6},
                                  {"quality", 1},
                                  {"error", 1},
                                  {"grey_residual", 1}})
    arrays.push_back(
        {quantity, Eigen::MatrixXf::Constant(quantity.components, counts.prod(), NAN)});
  for (const DvcPoint& point : dvc.points) {
    const Index place =
        (point.indices.z() * counts.y() + point.indices.y()) * counts.x() + point.indices.x();
    Eigen::Vector<double, 15> values;
    values << frame.axes * point.displacement, frame.axes * dvc.deformation_at(point),
        components_of(point.strain, frame), point.quality, point.error, point.residual;
    for (Index first = 0; GridArray & array : arrays) {
      array.values.col(place) = values.segment(first, array.components).cast<float>();
      first += array.components;
    }
  }
  const Eigen::Vector3d step = dvc.step.cast<double>() * dvc.voxel.array();
  write_grid_vti(output.stage(load.name() + ".dvc.vti"), frame,
                 {{counts.x(), counts.y(), counts.z()}, dvc.first_voxel + step, step}, arrays);

  const GreyResidual& greys = dvc.greys;
  const auto stride = static_cast<double>(greys.stride);
  write_grid_vti(output.stage(load.name() + ".residual.vti"), frame,
                 {greys.image.size,
                  dvc.first_voxel.array() +
                      (first_of(greys.box).array() + (stride - 1) / 2) * dvc.voxel.array(),
                  stride * dvc.voxel},
                 {{{"grey_residual", 1}, greys.image.values.transpose()}});
}

Json describe_dvc(const Experiment& load, const LoadSolution* solution) {
  const Dvc& dvc = *load.dvc;
  const Frame& frame = load.specimen->frame;
  const auto [shift, turn] = rigid_motion_of(load);
  Json json{{"window", dvc.window},
            {"step", (dvc.step.cast<double>() * dvc.voxel.array()).mean()},
            {"points", dvc.points.size()},
            {"failed", dvc.failures()},
            {"quality", dvc.median_of(&DvcPoint::quality)},
            {"error", dvc.median_of(&DvcPoint::error)},
            {"grey_residual", dvc.median_of(&DvcPoint::residual)},
            {"shift", shift},
            {"turn", turn},
            {"mean_strain", describe_strain(dvc.mean_strain, frame)}};
  if (dvc.false_strain)
    json["repeat"] = {{"false_strain", describe_strain(*dvc.false_strain, frame)},
                      {"windows", Json::array()}};
  for (const auto& [window, displacement, mean, deviation] : dvc.noise)
    json["repeat"]["windows"].push_back(
        {{"window", window}, {"displacement", displacement}, {"maer", mean}, {"sder", deviation}});
  if (solution == nullptr || !solution->model_free) return json;
  const auto [rms, share, amplitude, error] = difference_from_field(load, *solution->model_free);
  json["model"] = {
      {"rms", rms}, {"share", share}, {"amplitude", amplitude}, {"amplitude_std", error}};
  return json;
}

std::string summarise_dvc(const Experiment& load, const LoadSolution* solution) {
  const Dvc& dvc = *load.dvc;
  const double voxel = dvc.voxel.mean();
  const auto [shift, turn] = rigid_motion_of(load);
  std::string text = fmt::format(
      "{0}: {1} windows of {2:.4g} mm, of which {3} failed; quality {4:.3f}, error {5:.2g} voxels\n"
      "{0}: the scan is shifted by [{6:.3g}] mm and turned by [{7:.2g}] degrees; mean strains "
      "[{8:.3g}]\n",
      load.name(), dvc.points.size(), dvc.window, dvc.failures(), dvc.median_of(&DvcPoint::quality),
      dvc.median_of(&DvcPoint::error) / voxel, fmt::join(shift, ", "), fmt::join(turn, ", "),
      fmt::join(to_point(components_of(dvc.mean_strain, load.specimen->frame).head<3>()), ", "));
  for (const auto& [window, displacement, mean, deviation] : dvc.noise) {
    text += fmt::format(
        "{}: without load, windows of {:.4g} mm scatter by {:.2g} voxels; MAER {:.0f} and SDER "
        "{:.0f} microstrain\n",
        load.name(), window, displacement / voxel, 1e6 * mean, 1e6 * deviation);
  }
  if (solution == nullptr || !solution->model_free) return text;
  return text + fmt::format("{}: the model is {:.2g} voxels rms from the model-free field\n",
                            load.name(),
                            difference_from_field(load, *solution->model_free).rms / voxel);
}

}  // namespace voxfit
