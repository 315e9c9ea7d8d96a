#include "src/specimen/fixtures.hpp"

#include <climits>

#include "src/base/errors.hpp"
#include "src/specimen/loose_parts.hpp"
#include "src/specimen/segmentation.hpp"

namespace voxfit {
namespace {

/// A fixture on one face, in the cells of the scanned solid's grid.
struct Block {
  fem::MaterialId phase;
  Eigen::AlignedBox3i cells = {};  ///< with its ends included
  /// The cells of a round one have |(cell - centre) * scale| <= 1. A box has a scale of 0.
  Eigen::Array3d centre = Eigen::Array3d::Zero();
  Eigen::Array3d scale = Eigen::Array3d::Zero();

  bool holds(int x, int y, int z) const {
    return ((Eigen::Array3d(x, y, z) - centre) * scale).square().sum() <= 1 + 1e-9;
  }
  double volume() const { return (cells.sizes().array() + 1).cast<double>().prod(); }
};

Eigen::Array3d indices_of(const fem::Cell& cell) {
  return Eigen::Array3i(cell[0], cell[1], cell[2]).cast<double>();
}

/// The half widths in mm of the least outline about `centre` that holds every element's centre.
Eigen::Array3d covering_half_widths(const fem::Solid& solid, const fem::Communicator& comm,
                                    const Eigen::Array3d& centre, Index axis, bool round) {
  Eigen::Array3d half = Eigen::Array3d::Zero();
  for (const fem::Cell& cell : solid.cells) {
    Eigen::Array3d arm = (indices_of(cell) - centre).abs() * to_vector(solid.spacing).array();
    arm(axis) = 0;
    half = round ? half.max(arm.matrix().norm()).eval() : half.max(arm).eval();
  }
  for (const Eigen::Array3d& theirs : comm.gather(std::vector{half})) half = half.max(theirs);
  // So that no centre lies on the edge.
  return half + fem::inside_tolerance * to_vector(solid.spacing).minCoeff();
}

Block place_block(const MaterialSpec& material, fem::Side face, fem::MaterialId phase,
                  const Frame& frame, const fem::Solid& solid, const fem::Communicator& comm) {
  const FixtureShape& shape = material.shape;
  const auto [axis, upper] = face;
  const auto ends = fem::extent(solid.cells, comm);
  const Eigen::Array3d spacing = to_vector(solid.spacing);
  Block block{phase};
  block.centre = (indices_of(ends[0]) + indices_of(ends[1])) / 2;
  if (shape.centre)
    block.centre = to_vector(frame.to_mesh(to_vector(*shape.centre))).array() / spacing - 0.5;
  const Eigen::Array3d half =
      (shape.width ? Eigen::Array3d::Constant(*shape.width / 2).eval()
                   : covering_half_widths(solid, comm, block.centre, axis, shape.round)) /
      spacing;
  if (shape.round) block.scale = half.inverse();
  block.scale(axis) = 0;

  // A box whose edges run through centres takes those of one edge, and so keeps its width.
  Eigen::Array3d low = (block.centre - half - 1e-6).ceil();
  Eigen::Array3d high = (block.centre + half + (shape.round ? 1e-6 : -1e-6)).floor();
  const auto layers = [&](double length) {
    return length > 0 ? std::max(std::round(length / spacing(face.axis)), 1.0) : 0;
  };
  const double outer = layers(shape.thickness);
  const double inner = layers(shape.embedding);
  const double length = ends[1][axis] - ends[0][axis] + 1;
  if (inner > length) {
    throw InputError("{}: an embedding of {:g} mm is longer than the specimen's {:g}",
                     material.where, shape.embedding, length * spacing(axis));
  }
  low(axis) = upper ? ends[1][axis] + 1 - inner : ends[0][axis] - outer;
  high(axis) = low(axis) + outer + inner - 1;
  if ((low.abs().max(high.abs()) > fem::most_voxels_a_side).any())
    throw InputError("{}: its fixture reaches too far from the scan; lengths are mm",
                     material.where);
  if ((high < low).any())
    throw InputError("{}: its fixture is narrower than a voxel; lengths are mm", material.where);
  block.cells = {low.cast<int>().matrix(), high.cast<int>().matrix()};
  return block;
}

void shift_cells(std::vector<fem::Cell>& cells, const Eigen::Vector3i& shift) {
  for (fem::Cell& cell : cells) {
    for (Index axis = 0; axis < 3; ++axis) cell[axis] += shift(axis);
  }
}

/// Makes room for the blocks, and returns how far the cells were moved.
Eigen::Vector3i grow_grid(const std::vector<Block>& blocks, const std::string& where,
                          WholeSpecimen& whole, fem::Solid& solid, const fem::Communicator& comm) {
  const fem::Cell last = fem::cell_at(solid.size[0] - 1, solid.size[1] - 1, solid.size[2] - 1);
  Eigen::AlignedBox3i grid(Eigen::Vector3i::Zero(), Eigen::Vector3i(last[0], last[1], last[2]));
  auto elements = static_cast<double>(comm.count(solid.element_count()));
  for (const Block& block : blocks) {
    grid.extend(block.cells);
    elements += block.volume();
  }
  if (std::cmp_greater_equal(grid.sizes().maxCoeff(), fem::most_voxels_a_side) ||
      elements >= static_cast<double>(fem::most_nodes * comm.size()))
    throw InputError("{}: its fixtures make {:.2g} voxels, which is too many; lengths are mm",
                     where, elements);

  Eigen::Vector3i shift = -grid.min();
  for (Index axis = 0; axis < 3; ++axis) solid.size[axis] = grid.sizes()(axis) + 1;
  shift_cells(solid.cells, shift);
  shift_cells(whole.region_cut, shift);
  for (RemovedPart& part : whole.removed) part.cells.translate(shift);
  const Eigen::Vector3d length = shift.cast<double>().cwiseProduct(to_vector(solid.spacing));
  whole.frame.corner -= whole.frame.axes * length;
  whole.frame.image_box.translate(length);
  whole.frame.crop_box.translate(length);
  return shift;
}

/// Fills the block's cells that are still void. Those beyond the scan go to the first and the last
/// slab.
void fill_block(const Block& block, const Eigen::Vector3i& shift, const Slab& slab,
                fem::Solid& solid) {
  const bool is_last = slab.comm.rank() + 1 == slab.comm.size();
  const int first = slab.comm.leads() ? INT_MIN : static_cast<int>(slab.first);
  const int last = is_last ? INT_MAX : static_cast<int>(slab.end) - 1;
  const std::vector<fem::Cell> cells = std::exchange(solid.cells, {});
  const std::vector<fem::MaterialId> phases = std::exchange(solid.materials, {});
  Index next = 0;
  const auto keep_up_to = [&](std::uint64_t key) {
    for (; next < cells.size() && fem::sort_key(cells[next]) <= key; ++next) {
      solid.cells.push_back(cells[next]);
      solid.materials.push_back(phases[next]);
    }
  };
  for (int z = std::max(block.cells.min().z(), first); z <= std::min(block.cells.max().z(), last);
       ++z) {
    for (int y = block.cells.min().y(); y <= block.cells.max().y(); ++y) {
      for (int x = block.cells.min().x(); x <= block.cells.max().x(); ++x) {
        const fem::Cell cell = fem::cell_at(x + shift.x(), y + shift.y(), z + shift.z());
        keep_up_to(fem::sort_key(cell));
        if (!block.holds(x, y, z) || (next > 0 && cells[next - 1] == cell)) continue;
        solid.cells.push_back(cell);
        solid.materials.push_back(block.phase);
      }
    }
  }
  keep_up_to(UINT64_MAX);
}

}  // namespace

bool has_fixtures(const std::vector<MaterialSpec>& materials) {
  return std::ranges::any_of(materials, &MaterialSpec::fixture);
}

Eigen::Vector3i add_fixtures(const Case& spec, WholeSpecimen& whole, fem::Solid& solid,
                             const Slab& slab) {
  std::vector<Block> blocks;
  for (Index p = 0; p < whole.phases.size(); ++p) {
    const MaterialSpec& material = spec.materials[whole.phases[p].material];
    for (const fem::Side face : material.shape.faces)
      blocks.push_back(place_block(material, face, p, whole.frame, solid, slab.comm));
  }
  if (blocks.empty()) return Eigen::Vector3i::Zero();
  // The smaller of two that overlap lies inside the other, as cement does in its cup.
  std::ranges::stable_sort(blocks, {}, &Block::volume);
  Eigen::Vector3i shift = grow_grid(blocks, spec.file.string(), whole, solid, slab.comm);
  for (const Block& block : blocks) fill_block(block, shift, slab, solid);

  const std::vector<RemovedPart> loose = remove_loose_parts(spec, whole.frame, solid, slab.comm);
  whole.removed.insert(whole.removed.end(), loose.begin(), loose.end());
  whole.element_counts.assign(spec.materials.size(), 0);
  const std::vector<Index> counts = count_by_material(solid, slab.comm);
  for (Index p = 0; p < counts.size(); ++p)
    whole.element_counts[whole.phases[p].material] += counts[p];
  for (Index m = 0; m < spec.materials.size(); ++m) {
    if (spec.materials[m].fixture && whole.element_counts[m] == 0) {
      throw InputError("{}: its fixture does not touch the specimen, or finds no void to fill",
                       spec.materials[m].where);
    }
  }
  return shift;
}

}  // namespace voxfit
