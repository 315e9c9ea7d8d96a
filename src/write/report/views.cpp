#include "src/write/report/views.hpp"

#include "kernels/runtime/threads.hpp"
#include "src/base/statistics.hpp"
#include "src/write/report/blocks.hpp"

namespace voxfit {
namespace {

using Eigen::Array3d;
using Eigen::Vector3d;
using report::Blocks;

constexpr Index most_marks = 6000;

Point sight_of(const View& view) {
  const Array3d sight = view.up.cross(view.right);
  return to_point((sight == 0).select(1e-12, sight));
}

/// Each rank draws some of the rows.
View render(const Blocks& blocks, const Specimen& specimen, const Vector3d& right,
            const Vector3d& up, double pixels) {
  const Eigen::AlignedBox3d& box = specimen.box;
  const Eigen::Vector2d span(right.cwiseAbs().dot(box.sizes()), up.cwiseAbs().dot(box.sizes()));
  const double pixel = span.maxCoeff() / pixels;
  const Eigen::Array2d size = (span / pixel).array().round().max(1);
  View view{
      right,
      up,
      Eigen::Vector2d(right.dot(box.center()), up.dot(box.center())) - size.matrix() * pixel / 2,
      pixel,
      static_cast<Index>(size.x()),
      static_cast<Index>(size.y())};
  const fem::Communicator& comm = specimen.mesh.comm();
  const Index first = comm.first_of(comm.rank(), view.height);
  const Index rows = comm.first_of(comm.rank() + 1, view.height) - first;
  view.pixels.resize(view.width * rows);
  const Point sight = sight_of(view);
  const Vector3d light = (0.55 * up - 0.35 * right - to_vector(sight)).normalized();
  const double fading = 0.3 * box.sizes().maxCoeff();
  const Vector3d middle = to_vector(sight).dot(box.center()) * to_vector(sight);
  const auto shade = [&](const Blocks::Hit& hit) {
    const double lit = 0.4 + 0.6 * std::max(0.0, blocks.normal(hit, sight).dot(light));
    const double brightness = lit * (0.5 + 0.5 * std::exp(-hit.depth / fading));
    return static_cast<std::uint8_t>(8 * std::lrint(31 * brightness) + blocks.colour(hit));
  };
  kernels::in_parallel(rows, [&](Index row) {
    const Vector3d start =
        (view.low.y() + pixel * (static_cast<double>(first + row) + 0.5)) * up + middle;
    for (Index column = 0; column < view.width; ++column) {
      const double x = view.low.x() + pixel * (static_cast<double>(column) + 0.5);
      const auto hit = blocks.cast(
          {start(0) + x * right(0), start(1) + x * right(1), start(2) + x * right(2)}, sight);
      if (hit) view.pixels[row * view.width + column] = shade(*hit);
    }
  });
  view.pixels = comm.gather(std::move(view.pixels));
  return view;
}

Marks marks_of(const Cloud& cloud) {
  return {cloud.size(), cloud.positions(Eigen::all, scattered(cloud.size(), most_marks))};
}

/// A point that was to lie on a surface, and misses it, has no depth of its own.
Marks marks_of_missed(const Cloud& cloud, const Eigen::AlignedBox3d& box) {
  Marks marks = marks_of(cloud);
  if (const auto& side = cloud.surface)
    marks.positions.row(side->axis).setConstant((side->upper ? box.max() : box.min())(side->axis));
  return marks;
}

Marks marks_of(const fem::Mesh& mesh, const fem::Region& region, const Blocks& blocks,
               const View& view) {
  const std::vector<Index> chosen = scattered(region.nodes.size(), most_marks / 2);
  Marks marks{region.nodes.size(), Eigen::Matrix3Xd(3, chosen.size())};
  for (Index i = 0; i < chosen.size(); ++i) {
    marks.positions.col(i) = to_vector(mesh.position(region.nodes[chosen[i]]));
    const auto hit = blocks.cast(to_point(marks.positions.col(i)), sight_of(view));
    marks.seen.push_back(!hit || hit->distance > -0.5 * blocks.diagonal() ? 1 : 0);
  }
  return marks;
}

}  // namespace

SpecimenViews draw_views(const Problem& problem, const std::vector<Cloud>& refused) {
  const Specimen& specimen = *problem.specimen;
  std::vector<std::uint8_t> colours;
  colours.reserve(specimen.phases.size());
  for (const Phase& phase : specimen.phases) colours.push_back(phase.material % 8);
  const Blocks blocks(specimen.mesh, colours);
  const Vector3d right = Vector3d(5, 3, 0).normalized();
  const Vector3d up = Vector3d(3, -5, 3).cross(right).normalized();
  SpecimenViews pictures{{render(blocks, specimen, right, up, 440),
                          render(blocks, specimen, Vector3d::UnitY(), Vector3d::UnitZ(), 256),
                          render(blocks, specimen, Vector3d::UnitX(), Vector3d::UnitZ(), 256),
                          render(blocks, specimen, Vector3d::UnitX(), Vector3d::UnitY(), 256)},
                         {}};
  if (!specimen.mesh.comm().leads()) return {};
  for (Index l = 0; l < std::min(problem.experiments.size(), most_pictured_loads); ++l) {
    const Experiment shown = problem.experiments[l].as_shown();
    const Measurement& measurement = shown.observation->measurement();
    LoadMarks marks{
        {},
        marks_of(measurement.used),
        marks_of_missed(refused.empty() ? measurement.missed : refused[l], specimen.box)};
    for (const fem::Boundary& boundary : problem.experiments[l].boundaries)
      marks.boundaries.push_back(
          marks_of(specimen.mesh, boundary.region, blocks, pictures.views[0]));
    pictures.loads.push_back(std::move(marks));
  }
  return pictures;
}

}  // namespace voxfit
