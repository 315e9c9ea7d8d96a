#include "src/write/report/blocks.hpp"

namespace voxfit::report {
namespace {

constexpr long most_blocks_a_side = 256;

}  // namespace

Blocks::Blocks(const fem::Mesh& mesh, std::span<const std::uint8_t> colours)
    : low_(mesh.position(mesh.ends[0])) {
  Triple<std::vector<Index>> offsets;  // by a voxel's index
  long stride = 1;
  for (Index axis = 0; axis < 3; ++axis) {
    const long voxels = mesh.ends[1][axis] - mesh.ends[0][axis];
    size_[axis] = std::min(voxels, most_blocks_a_side);
    edge_[axis] =
        mesh.spacing[axis] * static_cast<double>(voxels) / static_cast<double>(size_[axis]);
    strides_[axis] = stride;
    offsets[axis].resize(mesh.ends[0][axis]);
    for (long i = 0; i < voxels; ++i)
      offsets[axis].push_back((1 + i * size_[axis] / voxels) * stride);
    stride *= size_[axis] + 2;
  }
  contents_.assign(stride, outside);
  for (long z = 0; z < size_[2]; ++z) {
    for (long y = 0; y < size_[1]; ++y) std::fill_n(&contents_[place({0, y, z})], size_[0], empty);
  }
  for (Index e = 0; e < mesh.element_count(); ++e) {
    const fem::Cell& cell = mesh.cells[e];
    contents_[offsets[0][cell[0]] + offsets[1][cell[1]] + offsets[2][cell[2]]] =
        solid + colours[mesh.materials[e]];
  }
  if (!mesh.comm().alone()) collect(mesh.comm());
}

void Blocks::collect(const fem::Communicator& comm) {
  // Each row ends `outside`, which keeps a run short.
  struct Run {
    std::uint32_t first;
    std::uint16_t length, content;
  };
  std::vector<Run> runs;
  for (std::uint32_t first = 0, end = 1; first < contents_.size(); first = end++) {
    if (contents_[first] < solid) continue;
    while (contents_[end] == contents_[first]) ++end;
    runs.push_back({first, static_cast<std::uint16_t>(end - first), contents_[first]});
  }
  for (const auto& [first, length, content] : comm.gather(std::move(runs)))
    std::fill_n(&contents_[first], length, content);
}

std::optional<Blocks::Hit> Blocks::cast(const Point& from, const Point& direction) const {
  Point start{};  // in blocks
  Point pace{};   // the distance for each block
  Hit hit{0, 0, -HUGE_VAL, 0};
  double exit = HUGE_VAL;
  for (Index axis = 0; axis < 3; ++axis) {
    start[axis] = (from[axis] - low_[axis]) / edge_[axis];
    pace[axis] = edge_[axis] / direction[axis];
    const double low = -start[axis] * pace[axis];
    const double high = low + static_cast<double>(size_[axis]) * pace[axis];
    if (std::min(low, high) > hit.distance) hit = {0, axis, std::min(low, high), 0};
    exit = std::min(exit, std::max(low, high));
  }
  const double entry = hit.distance;
  if (entry >= exit) return std::nullopt;

  Triple<long> first{};
  Triple<long> steps{};
  Point next{};
  for (Index axis = 0; axis < 3; ++axis) {
    first[axis] =
        std::clamp(static_cast<long>(start[axis] + entry / pace[axis]), 0L, size_[axis] - 1);
    steps[axis] = pace[axis] > 0 ? strides_[axis] : -strides_[axis];
    next[axis] =
        (static_cast<double>(first[axis] + (pace[axis] > 0 ? 1 : 0)) - start[axis]) * pace[axis];
  }
  const auto cross = [&](Index axis) {
    hit = {hit.block + steps[axis], axis, next[axis], 0};
    next[axis] += std::abs(pace[axis]);
  };
  // Parallel rays repeat a pattern of steps, which a processor predicts where they are branches.
  for (hit.block = place(first); contents_[hit.block] == empty;) {
    if (next[0] <= next[1] && next[0] <= next[2]) {
      cross(0);
    } else if (next[1] <= next[2]) {
      cross(1);
    } else {
      cross(2);
    }
  }
  if (contents_[hit.block] == outside) return std::nullopt;
  hit.depth = hit.distance - entry;
  return hit;
}

Eigen::Vector3d Blocks::normal(const Hit& hit, const Point& direction) const {
  Triple<long> outwards{};
  VOXFIT_UNROLL
  for (long i = 0; i < 27; ++i) {
    const Triple<long> offset{i % 3 - 1, i / 3 % 3 - 1, i / 9 - 1};
    const Index block = hit.block + offset[0] + offset[1] * strides_[1] + offset[2] * strides_[2];
    const long open = contents_[block] < solid ? 1 : 0;
    outwards = {outwards[0] + open * offset[0], outwards[1] + open * offset[1],
                outwards[2] + open * offset[2]};
  }
  outwards[hit.axis] += direction[hit.axis] > 0 ? -3 : 3;
  return Eigen::Vector<long, 3>(outwards.data()).cast<double>().normalized();
}

}  // namespace voxfit::report
