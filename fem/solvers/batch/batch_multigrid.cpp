#include "fem/solvers/batch/batch_multigrid.hpp"

#include <cmath>

#include "fem/solvers/multigrid/tuning.hpp"

namespace voxfit::fem {
namespace {

/// Cuts the elements into runs of this length, and groups those so that no two of a group share a
/// node.
template <class AnyMesh>
Groups colour_runs(const AnyMesh& mesh, Index length) {
  Groups colours;
  std::vector<Id> left((mesh.element_count() + length - 1) / length);
  std::iota(left.begin(), left.end(), 0);
  std::vector<Id> taken_by(mesh.node_count(), no_id);
  for (Id colour = 0; !left.empty(); ++colour) {
    std::erase_if(left, [&](Id run) {
      const Index end = 8 * std::min((run + 1) * length, mesh.element_count());
      for (Index i = 8 * length * run; i < end; ++i) {
        if (taken_by[mesh.corner(i / 8, i % 8)] == colour) return false;
      }
      for (Index i = 8 * length * run; i < end; ++i) taken_by[mesh.corner(i / 8, i % 8)] = colour;
      colours.items.push_back(run);
      return true;
    });
    colours.close_group();
  }
  return colours;
}

/// The interpolation's entries, in the order of the finer nodes.
struct Links {
  std::vector<Id> fine, coarse;
  std::vector<float> weight;
};

Links interpolation_links(const CoarseMesh& mesh) {
  const kernels::PointWeights weights = point_weights();
  Links links;
  for (Id node = 0; node < mesh.owners.size(); ++node) {
    for (Index k = 0; k < 8; ++k) {
      const float weight = weights[mesh.points[node]][k];
      if (weight == 0) continue;
      links.fine.push_back(node);
      links.coarse.push_back(mesh.corner(mesh.owners[node], k));
      links.weight.push_back(weight);
    }
  }
  return links;
}

}  // namespace

BatchMultigrid::BatchMultigrid(kernels::Device& device, const Mesh& mesh, Index capacity)
    : device_(&device),
      capacity_(capacity),
      spacing_(mesh.unit_spacing()),
      materials_(device, std::vector<Id>(mesh.materials.begin(), mesh.materials.end())),
      lame_(device, 2 * mesh.material_count * capacity) {
  add_level(mesh);
  for (CoarseMesh coarse = coarsen(mesh);; coarse = coarsen(coarse)) {
    add_coarse_level(coarse);
    levels_.back().inverse_size = inverse_cell_size(mesh, levels_.size() - 1);
    if (extent(coarse.cells)[1] == Cell{0, 0, 0}) break;
  }
}

template <class AnyMesh>
BatchMultigrid::Level& BatchMultigrid::add_level(const AnyMesh& mesh) {
  Level& level = levels_.emplace_back();
  level.nodes = mesh.node_count();
  std::vector<Id> corners(8 * mesh.element_count());
  for (Index i = 0; i < corners.size(); ++i) corners[i] = mesh.corner(i / 8, i % 8);
  level.corners = {*device_, corners};
  level.elements = mesh.element_count();
  // A CPU needs long runs to meet nodes again in its cache, and enough of them for its threads.
  level.run_length = device_->is_gpu() ? 1 : std::max<Index>(16, level.elements / 64);
  const Groups colours = colour_runs(mesh, level.run_length);
  level.colour_start = colours.start;
  level.by_colour = {*device_, colours.items};
  for (auto* vector : {&level.inverse_diagonal, &level.residual, &level.step, &level.solution})
    *vector = {*device_, 3 * level.nodes * capacity_};
  return level;
}

void BatchMultigrid::add_coarse_level(const CoarseMesh& mesh) {
  kernels::Device& device = *device_;
  Level& level = add_level(mesh);
  level.child_start = {device, mesh.children.start};
  level.children = {device, mesh.children.items};
  level.octants = {device, mesh.octants};
  level.moments = {device, 2 * kernels::moment_count * mesh.element_count() * capacity_};
  level.springs = {device, level.step.size()};

  const Links links = interpolation_links(mesh);
  const auto matrix = [&](Index row_count, const std::vector<Id>& rows,
                          const std::vector<Id>& columns) {
    Groups entries = group_by(rows.size(), row_count, [&](Index i) { return rows[i]; });
    std::vector<float> weights;
    weights.reserve(rows.size());
    for (Id& item : entries.items)
      weights.push_back(links.weight[std::exchange(item, columns[item])]);
    return Transfer{{device, entries.start}, {device, entries.items}, {device, weights}};
  };
  level.restriction = matrix(mesh.nodes, links.coarse, links.fine);
  level.prolongation = matrix(mesh.owners.size(), links.fine, links.coarse);
}

template <class T>
kernels::BatchVoxels<T> BatchMultigrid::voxels() const {
  return {materials_.data(), lame_.data(), kernels::VoxelShape<T>::of(spacing_)};
}

template <class Kernel, class... Arguments>
void BatchMultigrid::for_elements(Index level, const Arguments&... arguments) const {
  const Level& own = levels_[level];
  for (Index c = 0; c + 1 < own.colour_start.size(); ++c) {
    for_each(*device_, (own.colour_start[c + 1] - own.colour_start[c]) * width_,
             kernels::BatchColour<Kernel>{width_,
                                          own.by_colour.data() + own.colour_start[c],
                                          own.run_length,
                                          own.elements,
                                          {{own.corners.data()}, arguments...}});
  }
}

template <class T>
void BatchMultigrid::clear_held(T* vector) const {
  for_each(*device_, held_.size() * width_,
           kernels::BatchSetEntries<T>{width_, held_.data(), nullptr, 0, vector});
}

void BatchMultigrid::transfer(const Transfer& matrix, float scale, const Buffer<float>& from,
                              Buffer<float>& to) const {
  for_each(*device_, (matrix.start.size() - 1) * width_,
           kernels::BatchTransfer{width_, matrix.start.data(), matrix.column.data(),
                                  matrix.weight.data(), scale, from.data(), to.data()});
}

void BatchMultigrid::update(Index width, const std::vector<double>& lame,
                            const std::vector<Id>& held) {
  recorded_cycle_ = nullptr;
  width_ = width;
  lame_.upload(lame);
  held_ = {*device_, held};
  Level& finest = levels_[0];
  float* diagonal = finest.inverse_diagonal.data();
  device_->clear(diagonal, size(0) * sizeof(float));
  for_elements<kernels::BatchVoxelBound>(0, voxels<float>(), diagonal);
  // A support acts on the coarse levels as a spring, which is lumped on their nodes.
  device_->clear(finest.step.data(), size(0) * sizeof(float));
  for_each(*device_, held.size() * width,
           kernels::BatchSetEntries<float>{width, held_.data(), diagonal,
                                           batch_cycle.support_stiffening, finest.step.data()});
  clear_held(diagonal);
  for_each(*device_, size(0), kernels::InvertDiagonal{diagonal});
  for (Index level = 1; level < levels_.size(); ++level)
    update_coarse(level, level == 1 ? finest.step : levels_[level - 1].springs);
}

void BatchMultigrid::update_coarse(Index level, const Buffer<float>& finer_springs) {
  Level& own = levels_[level];
  const auto coarsen_from = [&]<class Kind>(const Kind& finer) {
    for_each(*device_, 2 * own.elements * width_,
             kernels::BatchCoarsen<Kind>{width_, finer, own.child_start.data(), own.children.data(),
                                         own.octants.data(), own.moments.data()});
  };
  level == 1 ? coarsen_from(voxels<float>()) : coarsen_from(cells(level - 1));
  transfer(own.restriction, 1, finer_springs, own.springs);
  transfer(own.restriction, 1, finer_springs, own.inverse_diagonal);
  float* diagonal = own.inverse_diagonal.data();
  for_elements<kernels::BatchCellBound>(level, cells(level), diagonal);
  for_each(*device_, size(level), kernels::InvertDiagonal{diagonal});
}

void BatchMultigrid::subtract_product(const double* u, double* forces) const {
  using Kernel = kernels::BatchProduct<kernels::BatchVoxels<double>>;
  for_elements<Kernel>(0, voxels<double>(), u, forces);
  clear_held(forces);
}

/// Takes the step's forces from the residual.
void BatchMultigrid::take_step(Index level) {
  Level& own = levels_[level];
  const auto subtract = [&]<class Kind>(const Kind& kind) {
    for_elements<kernels::BatchProduct<Kind>>(level, kind, own.step.data(), own.residual.data());
  };
  if (level == 0) return subtract(voxels<float>());
  subtract(cells(level));
  for_each(*device_, size(level),
           kernels::BatchSprings{own.springs.data(), own.step.data(), own.residual.data()});
}

void BatchMultigrid::smooth(Index level, bool first) {
  Level& own = levels_[level];
  BatchCycle::smoother(level).smooth(
      *device_,
      {own.inverse_diagonal.data(), own.residual.data(), own.step.data(), own.solution.data()},
      size(level), 1, first ? own.residual.data() : nullptr, [&] { take_step(level); });
}

void BatchMultigrid::cycle(Index level) {  // NOLINT(misc-no-recursion)
  Level& own = levels_[level];
  smooth(level, true);
  // Deeper levels are too small to fill a GPU, and two visits each would multiply their launches.
  const Index visits = level + 1 == levels_.size() ? 0 : level == 1 || level == 2 ? 2 : 1;
  for (Index visit = 0; visit < visits; ++visit) {
    Level& coarse = levels_[level + 1];
    take_step(level);
    if (level == 0) clear_held(own.residual.data());
    transfer(coarse.restriction, 1, own.residual, coarse.residual);
    cycle(level + 1);

    transfer(coarse.prolongation, level == 0 ? 1 : batch_cycle.over_correction, coarse.solution,
             own.step);
    if (level == 0) clear_held(own.step.data());
    take_step(level);
    smooth(level, false);
  }
}

const float* BatchMultigrid::apply() {
  if (!recorded_cycle_) recorded_cycle_ = device_->record([this] { cycle(0); });
  recorded_cycle_();
  return levels_[0].solution.data();
}

}  // namespace voxfit::fem
