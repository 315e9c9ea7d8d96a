#include <gmock/gmock.h>

#include <map>
#include <set>

#include "fem/mesh/components.hpp"
#include "fem/mesh/location.hpp"
#include "fem/mesh/schedule.hpp"
#include "fem/solvers/multigrid/coarsening.hpp"
#include "tests/support/blocks.hpp"
#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

using fem::Mesh;
using testing::ElementsAre;

/// A staircase along x: column x is 1 + x voxels high.
Mesh staircase() {
  return Mesh(
      make_solid({3, 1, 3}, {1, 2, 4}, [](Index x, Index, Index z) { return z <= x ? 1 : 0; }));
}

TEST(Mesh, CornersLieWhereTheirVoxelIs) {
  const Mesh mesh(random_solid({7, 5, 9}, {1, 1, 1}, 0.5, 1));
  std::set<fem::Cell> corners;
  for (Index i = 0; i < 8 * mesh.element_count(); ++i) {
    const auto [x, y, z] = mesh.cells[i / 8];
    const fem::Cell corner = fem::cell_at(x + i % 2, y + i / 2 % 2, z + i / 4 % 2);
    ASSERT_EQ(mesh.nodes[mesh.corner(i / 8, i % 8)], corner);
    corners.insert(corner);
  }
  EXPECT_EQ(mesh.node_count(), corners.size());
}

TEST(Components, OnlyFacesJoinVoxels) {
  const auto checkerboard = [](Index x, Index y, Index z) { return (x + y + z) % 2 == 0 ? 1 : 0; };
  EXPECT_EQ(find_components(make_solid({4, 4, 4}, {1, 1, 1}, checkerboard)).sizes.size(), 32);
  const auto u_and_dot = [](Index x, Index, Index z) {
    return x == 0 || x == 4 || z == 3 || (x == 2 && z == 0) ? 1 : 0;
  };
  EXPECT_THAT(find_components(make_solid({5, 1, 4}, {1, 1, 1}, u_and_dot)).sizes,
              ElementsAre(11, 1));
}

TEST(Boundary, DepthAddsTheSurfaceSeenFromThatSide) {
  const Mesh mesh = staircase();
  EXPECT_EQ(face_region(mesh, {2, true}, 0).nodes.size(), 4);
  EXPECT_EQ(face_region(mesh, {2, true}, 1).nodes.size(), 8);
  EXPECT_EQ(face_region(mesh, {2, true}, 9).nodes.size(), 12);
  EXPECT_THAT(face_region(mesh, {2, false}, 9).areas, ElementsAre(1, 2, 2, 1, 1, 2, 2, 1));
}

TEST(Boundary, NodesWithoutAFaceShareEqually) {
  EXPECT_THAT(node_region(staircase(), {{0, 0, 0}, {1, 0, 0}, {2, 0, 0}}).areas,
              ElementsAre(1, 1, 1));
}

TEST(Sampling, SurfacePointsAreInsideAndFartherOnesAreNot) {
  const Mesh mesh = staircase();
  EXPECT_TRUE(locate(mesh, {3, 2, 12}));
  EXPECT_TRUE(locate(mesh, {-0.0009, 1, 4.003}));
  EXPECT_FALSE(locate(mesh, {-0.0011, 1, 2}));
  EXPECT_FALSE(locate(mesh, {0.5, 1, 4.005}));
  EXPECT_FALSE(locate(mesh, {std::nan(""), 1, 1}));
  EXPECT_FALSE(locate(mesh, {1e300, 1, 1}));
  const fem::Surface top(mesh, {2, true});
  EXPECT_THAT(position(mesh, top.locate({1.25, 0.5, -99}).value()), ElementsAre(1.25, 0.5, 8));
  EXPECT_FALSE(top.locate({-0.5, 0.5, 0}));
}

TEST(Coarsening, StrutsThatDoNotMeetGetNodesOfTheirOwn) {
  const Mesh apart(
      make_solid({4, 1, 4}, {1, 1, 1}, [](Index x, Index, Index) { return x % 3 == 0 ? 1 : 0; }));
  EXPECT_EQ(coarsen(apart).node_count(), 2 * 12);
  EXPECT_EQ(coarsen(coarsen(apart)).element_count(), 2);
  EXPECT_EQ(coarsen(Mesh(make_solid({4, 1, 4}, {1, 1, 1}))).node_count(), 18);
}

/// The nodes that a CPU's slot writes to, the zeros of its padding included.
std::vector<fem::Id> written_nodes(const fem::VoxelOrder& order, Index slot) {
  std::vector<fem::Id> nodes;
  nodes.reserve(4);
  for (Index k = 0; k < 4; ++k)
    nodes.push_back(order.edges[slot / 8 * 16 + 4 * k + slot % 4].entry / 4 + slot / 4 % 2);
  return nodes;
}

/// Each node is written by one tile, and an element is computed less than twice on average.
void expect_disjoint_tiles(const kernels::Schedule& schedule, const Mesh& mesh) {
  const std::vector<fem::Id> nodes = schedule.nodes.download();
  EXPECT_EQ(nodes.size(), mesh.node_count());
  EXPECT_EQ(std::set(nodes.begin(), nodes.end()).size(), mesh.node_count());
  EXPECT_EQ(schedule.corners.size(), 8 * mesh.element_count());
  EXPECT_LT(schedule.slots.size(), 2 * mesh.element_count());
}

void expect_no_conflict(kernels::Device& device, const Mesh& mesh) {
  const fem::VoxelOrder order = fem::order_voxels(device, {mesh.cells, mesh.x_edges});
  if (device.is_gpu()) return expect_disjoint_tiles(order.schedule, mesh);
  const auto starts = order.schedule.task_start.download();
  const auto start_of = [&](Index task) -> Index { return starts[task]; };
  const auto& rounds = order.schedule.round_start;
  for (Index round = 0; round + 1 < rounds.size(); ++round) {
    std::map<fem::Id, Index> user;
    for (Index task = rounds[round]; task < rounds[round + 1]; ++task) {
      for (Index slot = start_of(task); slot < start_of(task + 1); ++slot) {
        for (const fem::Id node : written_nodes(order, slot)) {
          ASSERT_EQ(user.try_emplace(node, task).first->second, task);
        }
      }
    }
  }
  std::vector<fem::Id> elements(order.elements.begin(),
                                order.elements.begin() + start_of(rounds.back()));
  std::erase(elements, fem::no_id);
  EXPECT_EQ(elements.size(), mesh.element_count());
  EXPECT_EQ(std::set(elements.begin(), elements.end()).size(), mesh.element_count());
}

TEST_P(OnDevice, TasksOfARoundShareNoNode) {
  expect_no_conflict(device(), Mesh(random_solid({40, 30, 35}, {1, 1, 1}, 0.6, 2)));
  expect_no_conflict(device(), Mesh(random_solid({2000, 5, 3}, {1, 1, 1}, 0.8, 2)));
  const auto sheets = [](Index, Index y, Index) { return y % 16 == 7 ? 1 : 0; };
  expect_no_conflict(device(), Mesh(make_solid({5, 200, 200}, {1, 1, 1}, sheets)));
}

}  // namespace
}  // namespace voxfit::test
