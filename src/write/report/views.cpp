#include "src/write/report/views.hpp"

#include "kernels/runtime/threads.hpp"
#include "src/base/statistics.hpp"
#include "src/write/fields.hpp"

namespace voxfit {
namespace {

using Eigen::Array3d;
using Eigen::Array3i;
using Eigen::Vector3d;

constexpr Index most_blocks_a_side = 256;
constexpr Index most_marks = 6000;

/// The specimen as a dense grid that rays can walk. A block of several voxels is solid if any is.
class Blocks {
 public:
  struct Hit {
    Array3i block;
    Eigen::Index axis;  ///< of the face that the ray met
    double distance;
    double depth;  ///< into the bounding box
  };

  explicit Blocks(const Specimen& specimen) : low_(specimen.box.min()) {
    const DenseBox box(specimen, DenseBox::elements);
    Triple<std::vector<Index>> places;
    for (Index axis = 0, stride = 1; axis < 3; stride *= size_(axis++)) {
      size_(axis) = static_cast<int>(std::min(box.size[axis], most_blocks_a_side));
      places[axis].resize(box.low[axis]);
      for (Index i = 0; i < box.size[axis]; ++i)
        places[axis].push_back(i * size_(axis) / box.size[axis] * stride);
    }
    edge_ = specimen.box.sizes().array() / size_.cast<double>();
    colours_.resize(size_.prod());
    for (Index e = 0; e < specimen.mesh.element_count(); ++e) {
      const fem::Cell& cell = specimen.mesh.cells[e];
      colours_[places[0][cell[0]] + places[1][cell[1]] + places[2][cell[2]]] =
          8 + specimen.material_of(e) % 8;
    }
    if (!specimen.mesh.comm().alone()) collect(specimen.mesh.comm());
  }

  double diagonal() const { return edge_.matrix().norm(); }

  /// 0 for the void.
  std::uint8_t at(const Array3i& block) const {
    return inside(block) ? colours_[(block.z() * size_.y() + block.y()) * size_.x() + block.x()]
                         : 0;
  }

  /// By the walk of Amanatides and Woo. No component of the direction may be zero.
  std::optional<Hit> cast(const Vector3d& from, const Vector3d& direction) const {
    const Array3d start = (from - low_).array() / edge_;
    const Array3d pace = edge_ / direction.array();
    const Array3d near = -start * pace;
    const Array3d far = near + size_.cast<double>() * pace;
    Hit hit{};
    const double entry = hit.distance = near.min(far).maxCoeff(&hit.axis);
    if (entry >= near.max(far).minCoeff()) return std::nullopt;
    hit.block = (start + entry / pace).floor().cast<int>().max(0).min(size_ - 1);
    const Array3i step = pace.sign().cast<int>();
    Array3d next = ((hit.block + step.max(0)).cast<double>() - start) * pace;
    while (at(hit.block) == 0) {
      hit.distance = next.minCoeff(&hit.axis);
      next(hit.axis) += std::abs(pace(hit.axis));
      hit.block(hit.axis) += step(hit.axis);
      if (!inside(hit.block)) return std::nullopt;
    }
    hit.depth = hit.distance - entry;
    return hit;
  }

  /// Out of the solid, smoothed over the neighbours so that a curved surface shows no stairs.
  Vector3d normal(const Hit& hit, const Vector3d& direction) const {
    Vector3d outwards = Vector3d::Unit(hit.axis) * (direction(hit.axis) > 0 ? -3 : 3);
    for (int i = 0; i < 27; ++i) {
      const Array3i offset(i % 3 - 1, i / 3 % 3 - 1, i / 9 - 1);
      if (at(hit.block + offset) == 0) outwards += offset.cast<double>().matrix();
    }
    return outwards.normalized();
  }

 private:
  /// Gives the first rank the blocks of all.
  void collect(const fem::Communicator& comm) {
    std::vector<std::vector<std::uint32_t>> out(comm.size());
    for (std::uint32_t i = 0; i < colours_.size(); ++i) {
      if (colours_[i] != 0) out[0].push_back(16 * i + colours_[i]);
    }
    for (const auto& theirs : comm.exchange(std::move(out))) {
      for (const std::uint32_t block : theirs) colours_[block / 16] = block % 16;
    }
  }

  bool inside(const Array3i& block) const { return (block >= 0).all() && (block < size_).all(); }

  Vector3d low_;
  Array3d edge_;
  Array3i size_;
  std::vector<std::uint8_t> colours_;
};

Vector3d sight_of(const View& view) {
  const Array3d sight = view.up.cross(view.right);
  return (sight == 0).select(1e-12, sight);
}

View render(const Blocks& blocks, const Eigen::AlignedBox3d& box, const Vector3d& right,
            const Vector3d& up, double pixels) {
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
  view.pixels.resize(view.width * view.height);
  const Vector3d sight = sight_of(view);
  const Vector3d light = (0.55 * up - 0.35 * right - sight).normalized();
  const double fading = 0.3 * box.sizes().maxCoeff();
  kernels::in_parallel(view.pixels.size(), [&](Index i) {
    const Eigen::Vector2d place =
        view.low +
        pixel * (Eigen::Array<Index, 2, 1>(i % view.width, i / view.width).cast<double>() + 0.5)
                    .matrix();
    const auto hit =
        blocks.cast(place.x() * right + place.y() * up + sight.dot(box.center()) * sight, sight);
    if (!hit) return;
    const double lit = 0.4 + 0.6 * std::max(0.0, blocks.normal(*hit, sight).dot(light));
    const double brightness = lit * (0.5 + 0.5 * std::exp(-hit->depth / fading));
    view.pixels[i] = 8 * std::lround(31 * brightness) + blocks.at(hit->block) % 8;
  });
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
    const auto hit = blocks.cast(marks.positions.col(i), sight_of(view));
    marks.seen.push_back(!hit || hit->distance > -0.5 * blocks.diagonal() ? 1 : 0);
  }
  return marks;
}

}  // namespace

SpecimenViews draw_views(const Problem& problem, const std::vector<Cloud>& refused) {
  const Specimen& specimen = *problem.specimen;
  const Blocks blocks(specimen);
  if (!specimen.mesh.comm().leads()) return {};
  const Vector3d right = Vector3d(5, 3, 0).normalized();
  const Vector3d up = Vector3d(3, -5, 3).cross(right).normalized();
  SpecimenViews pictures{{render(blocks, specimen.box, right, up, 440),
                          render(blocks, specimen.box, Vector3d::UnitY(), Vector3d::UnitZ(), 256),
                          render(blocks, specimen.box, Vector3d::UnitX(), Vector3d::UnitZ(), 256),
                          render(blocks, specimen.box, Vector3d::UnitX(), Vector3d::UnitY(), 256)},
                         {}};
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
