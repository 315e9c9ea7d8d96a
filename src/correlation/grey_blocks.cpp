#include "src/correlation/grey_blocks.hpp"

#include <map>

#include "kernels/launch/launch.hpp"
#include "kernels/runtime/threads.hpp"

namespace voxfit {
namespace {

/// About a strut, and several times the length over which a scanner's noise is correlated.
constexpr double least_block_edge = 6;
/// Larger scans get larger blocks, so that the fit's work on them stays small.
constexpr double most_blocks = 1e5;
constexpr double most_image_voxels = 4e6;
constexpr int least_block_voxels = 20;
/// A flat surface tells nothing of the motion along it. This share of W in every direction keeps H
/// regular.
constexpr double isotropic_share = 0.003;

/// One brick's greys on the host.
struct WarpedBrick {
  VoxelBox box;
  Index edge;  ///< of a whole cube
  std::vector<fem::Id> elements;
  std::vector<kernels::Float4> texture;
  std::vector<VoxelBox> cubes;
  std::vector<LocalMap> maps;
  /// For each cube, how the gain and the offset change along each axis, as cupping makes them.
  std::vector<Eigen::Matrix<double, 2, 3>> drifts;
  std::vector<float> greys;  ///< of the deformed scan, cube after cube
};

std::optional<WarpedBrick> warp_brick(const ScanPair& pair, const WindowField& field,
                                      const VoxelBox& box, Index edge) {
  WarpedBrick brick{
      box, edge, pair.solid->nearest_elements(box, 1), {}, surface::tiles_of(box.size, edge), {},
      {},  {}};
  if (std::ranges::min(brick.elements) == fem::no_id) return std::nullopt;
  brick.maps.resize(brick.cubes.size());
  brick.drifts.resize(brick.cubes.size());
  kernels::in_parallel(brick.cubes.size(), [&](Index c) {
    for (Index axis = 0; axis < 3; ++axis) brick.cubes[c].first[axis] += box.first[axis];
    const Eigen::Vector3d centre = indices_of(brick.cubes[c]).center();
    brick.maps[c] = field.map_at(centre);
    for (Index axis = 0; axis < 3; ++axis) {
      const Eigen::Vector3d arm = field.layout.half(axis) * Eigen::Vector3d::Unit(axis);
      const LocalMap lower = field.blend(centre - arm).value_or(brick.maps[c]);
      const LocalMap upper = field.blend(centre + arm).value_or(brick.maps[c]);
      brick.drifts[c].col(axis) =
          Eigen::Vector2d(upper.gain - lower.gain, upper.offset - lower.offset) / (2 * arm(axis));
    }
  });
  Eigen::AlignedBox3d reached;
  for (Index c = 0; c < brick.cubes.size(); ++c)
    reached.extend(indices_of(brick.cubes[c]).transformed(brick.maps[c].warp));
  const std::optional<Brick> deformed = pair.deformed_around(reached, 1);
  if (!deformed) return std::nullopt;
  std::vector<kernels::Warp> warps(brick.cubes.size());
  for (Index c = 0; c < warps.size(); ++c)
    warps[c] =
        deformed->warp_of(brick.maps[c].warp * Eigen::Translation3d(first_of(brick.cubes[c])));
  const kernels::Buffer<kernels::Warp> on_device(*pair.device, warps);
  kernels::Buffer<float> greys(*pair.device, warps.size() * edge * edge * edge);
  for_each(*pair.device, warps.size() * edge * edge,
           kernels::WarpCubes{deformed->spline(), deformed->bounds(), on_device.data(),
                              static_cast<int>(edge), greys.data()});
  brick.greys = greys.download();
  brick.texture = pair.texture(box, 1, brick.elements).download();
  return brick;
}

/// Sums over the voxels of one block.
class BlockSums {
 public:
  /// Keeps a reference to the solid. `motion` leads from a voxel's indices to its u0.
  BlockSums(const ScannedSolid& solid, Eigen::Affine3d motion, bool with_weights)
      : solid_(&solid), motion_(std::move(motion)), with_weights_(with_weights) {}

  void add(const Eigen::Vector3d& voxel, const Eigen::Vector3d& gradient, double residual,
           fem::Id element) {
    const double steepness = gradient.squaredNorm();
    Eigen::Matrix3d weight = gradient * gradient.transpose();
    weight.diagonal().array() += isotropic_share * steepness;
    // The greys beside a surface move with it.
    const fem::Cell& cell = solid_->solid().cells[element];
    const Eigen::Array3d corner(cell[0], cell[1], cell[2]);
    const Eigen::Array3d local = (solid_->in_cells(voxel) - corner).max(0).min(1);
    information_ += weight;
    start_ += weight * (motion_ * voxel);
    pull_ += residual * gradient;
    centre_ += steepness * Eigen::Vector4d((corner + local).matrix().homogeneous());
    squares_ += residual * residual;
    ++count_;
    if (with_weights_) spread(cell, element, local, weight.cast<float>());
  }

  std::optional<GreyBlock> block() && {
    if (count_ < least_block_voxels || !(centre_.w() > 0)) return std::nullopt;
    const Eigen::Matrix3d inverse = information_.inverse();
    const double explained = pull_.dot(inverse * pull_);
    std::vector<fem::NodalWeight> weights;
    weights.reserve(by_node_.size());
    for (const auto& [node, weight] : by_node_)
      weights.push_back({node, inverse.cast<float>() * weight});
    return GreyBlock{centre_.hnormalized().cwiseProduct(to_vector(solid_->solid().spacing)),
                     inverse * (start_ - pull_),
                     information_,
                     std::sqrt(std::max(squares_ - explained, 0.0) / (count_ - 3)),
                     explained,
                     std::move(weights)};
  }

 private:
  void spread(const fem::Cell& cell, fem::Id element, const Eigen::Array3d& local,
              const Eigen::Matrix3f& weight) {
    const fem::Mesh& mesh = solid_->specimen().mesh;
    const std::optional<fem::Id> own =
        mesh.comm().alone() ? element : mesh.find({cell[0], cell[1], cell[2]});
    for (Index k = 0; k < 8 && own; ++k) {
      const auto share = static_cast<float>(fem::Location{*own, to_point(local)}.weight(k));
      if (share > 0)
        by_node_.try_emplace(mesh.corner(*own, k), Eigen::Matrix3f::Zero()).first->second +=
            share * weight;
    }
  }

  const ScannedSolid* solid_;
  Eigen::Affine3d motion_;
  bool with_weights_;
  Eigen::Matrix3d information_ = Eigen::Matrix3d::Zero();
  Eigen::Vector3d start_ = Eigen::Vector3d::Zero();
  Eigen::Vector3d pull_ = Eigen::Vector3d::Zero();
  Eigen::Vector4d centre_ = Eigen::Vector4d::Zero();
  double squares_ = 0;
  int count_ = 0;
  std::map<fem::Id, Eigen::Matrix3f> by_node_;
};

float& pixel_at(GreyResidual& greys, const Triple<long>& voxel) {
  Index place = 0;
  for (Index axis = 3; axis-- > 0;)
    place = place * greys.image.size[axis] + (voxel[axis] - greys.box.first[axis]) / greys.stride;
  return greys.image.values(place);
}

/// Of cube c, whose residuals go into the image. `to_rest` leads from the deformed scan's indices
/// to mm without the rigid motion.
std::optional<GreyBlock> block_of(const ScanPair& pair, const WarpedBrick& brick, Index c,
                                  const Eigen::Affine3d& to_rest, bool with_weights,
                                  GreyResidual& greys) {
  const Index edge = brick.edge;
  const Eigen::Array3d per_mm = to_vector(pair.reference->spacing()).cwiseInverse();
  const VoxelBox& cube = brick.cubes[c];
  const LocalMap& map = brick.maps[c];
  const Eigen::Vector3d centre = indices_of(cube).center();
  BlockSums sums(*pair.solid,
                 Eigen::Affine3d((to_rest * map.warp).matrix() - pair.reference_to_mm().matrix()),
                 with_weights);
  for (Index i = 0; i < edge * edge * edge; ++i) {
    const VoxelBox::Size at{i % edge, i / edge % edge, i / edge / edge};
    if (at[0] >= cube.size[0] || at[1] >= cube.size[1] || at[2] >= cube.size[2]) continue;
    const Triple<long> voxel{cube.first[0] + static_cast<long>(at[0]),
                             cube.first[1] + static_cast<long>(at[1]),
                             cube.first[2] + static_cast<long>(at[2])};
    const Index place = brick.box.place_of(voxel[0], voxel[1], voxel[2]);
    const kernels::Float4& own = brick.texture[place];
    const Eigen::Vector2d drift = brick.drifts[c] * (first_of({voxel}) - centre);
    const double residual =
        (brick.greys[c * edge * edge * edge + i] - map.offset - drift(1)) / (map.gain + drift(0)) -
        own[3];
    if (std::isnan(residual)) continue;
    sums.add(first_of({voxel}), Eigen::Array3d(own[0], own[1], own[2]) * per_mm, residual,
             brick.elements[place]);
    if (float& pixel = pixel_at(greys, voxel); !(std::abs(pixel) > std::abs(residual)))
      pixel = static_cast<float>(residual);
  }
  return std::move(sums).block();
}

}  // namespace

GreyResidual linearise_greys(const ScanPair& pair, const WindowField& field,
                             const Eigen::Isometry3d& rigid, bool with_weights) {
  GreyResidual greys{.blocks = {}, .image = {}, .box = pair.solid_bins(1)};
  const auto voxels = static_cast<double>(greys.box.count());
  greys.stride = static_cast<Index>(std::ceil(std::cbrt(voxels / most_image_voxels)));
  for (Index axis = 0; axis < 3; ++axis)
    greys.image.size[axis] = (greys.box.size[axis] - 1) / greys.stride + 1;
  greys.image.values.setConstant(surface::count_of(greys.image.size), NAN);
  // A block holds whole pixels of the image, so that no two threads write one.
  const double wanted = std::max({least_block_edge, std::cbrt(voxels / most_blocks),
                                  2 * pair.solid->specimen().frame.coarsening});
  const Index edge =
      static_cast<Index>(std::ceil(wanted / static_cast<double>(greys.stride))) * greys.stride;

  const Eigen::Affine3d to_rest = rigid.inverse() * pair.deformed_to_mm();
  for (VoxelBox box :
       surface::tiles_of(greys.box.size, std::max<Index>(brick_edge / edge, 1) * edge)) {
    pair.progress("comparing the greys of " + pair.name);
    for (Index axis = 0; axis < 3; ++axis) box.first[axis] += greys.box.first[axis];
    const std::optional<WarpedBrick> brick = warp_brick(pair, field, box, edge);
    std::vector<std::optional<GreyBlock>> blocks(brick ? brick->cubes.size() : 0);
    kernels::in_parallel(blocks.size(), [&](Index c) {
      blocks[c] = block_of(pair, *brick, c, to_rest, with_weights, greys);
    });
    for (std::optional<GreyBlock>& block : blocks) {
      if (block) greys.blocks.push_back(std::move(*block));
    }
  }
  return greys;
}

}  // namespace voxfit
