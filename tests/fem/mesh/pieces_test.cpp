// The set-up of meshes that are large enough for threads to share it.
#include <gmock/gmock.h>

#include <random>

#include "fem/mesh/components.hpp"
#include "fem/mesh/grouping.hpp"
#include "fem/solvers/multigrid/thin_parts.hpp"
#include "tests/support/blocks.hpp"

namespace voxfit::test {
namespace {

using fem::Id;

/// Numbered by their first elements.
std::vector<Id> flooded_components(const fem::Solid& solid) {
  std::vector<Id> components(solid.element_count(), fem::no_id);
  Id count = 0;
  for (Id first = 0; first < components.size(); ++first) {
    if (components[first] != fem::no_id) continue;
    components[first] = count;
    for (std::vector open{first}; !open.empty();) {
      const fem::Cell cell = solid.cells[open.back()];
      open.pop_back();
      for (Index face = 0; face < 6; ++face) {
        fem::Triple<long> beside{cell[0], cell[1], cell[2]};
        beside[face / 2] += face % 2 == 0 ? -1 : 1;
        const auto other = solid.find(beside);
        if (other && std::exchange(components[*other], count) == fem::no_id) open.push_back(*other);
      }
    }
    ++count;
  }
  return components;
}

/// Near the density at which its components grow together, and with an empty plane.
fem::Solid speckled_solid(const fem::Triple<Index>& size) {
  std::minstd_rand random(7);
  return make_solid(size, {1, 1, 1},
                    [&](Index, Index, Index z) { return z != 3 && random() % 3 == 0 ? 1 : 0; });
}

TEST(Pieces, ComponentsAreThoseOfAFlood) {
  const kernels::HostThreads threads(3);
  // With many planes to a slab, and with one.
  for (const fem::Solid& solid : {speckled_solid({60, 60, 90}), speckled_solid({330, 330, 5})}) {
    ASSERT_GT(fem::slab_starts(solid.cells).size(), 4);
    const fem::Components found = find_components(solid);
    const std::vector<Id> flooded = flooded_components(solid);
    EXPECT_TRUE(found.of_element == flooded);
    std::vector<Index> sizes(std::ranges::max(flooded) + 1);
    for (const Id component : flooded) ++sizes[component];
    EXPECT_TRUE(found.sizes == sizes);
  }
}

TEST(Pieces, GroupsAreThoseOfAStableSort) {
  const auto key_of = [](Index i) { return i * i / 7 % 101; };
  std::vector<Id> sorted(5 * fem::piece_size + 3);
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(sorted, {}, key_of);
  for (const int count : {1, 2, 7}) {
    const kernels::HostThreads threads(count);
    const fem::Groups groups = fem::group_by(sorted.size(), 103, key_of);
    EXPECT_TRUE(groups.items == sorted);
    for (Index key = 0; key <= groups.size(); ++key)
      EXPECT_EQ(groups.start[key],
                std::ranges::lower_bound(sorted, key, {}, key_of) - sorted.begin());
  }
}

TEST(Pieces, ThinPartsDoNotDependOnTheThreads) {
  const fem::Mesh mesh(speckled_solid({80, 80, 90}));
  const auto thin_with = [&](int count) {
    const kernels::HostThreads threads(count);
    return find_thin_part(fem::VoxelList{mesh.cells, mesh.x_edges}, mesh.node_count(), mesh.halo,
                          {}, {0.75, 0.1});
  };
  const auto alone = thin_with(1);
  const auto shared = thin_with(4);
  EXPECT_FALSE(alone.elements.empty());
  EXPECT_TRUE(shared.elements == alone.elements && shared.nodes == alone.nodes &&
              shared.rim == alone.rim);
}

TEST(Pieces, PlacesOfManyCellsAreThoseOfEach) {
  const std::vector<fem::Cell> among = speckled_solid({9, 7, 8}).cells;
  const std::vector<fem::Cell> wanted = random_solid({9, 7, 9}, {1, 1, 1}, 0.7, 1).cells;
  const std::vector<Id> places = fem::places_of(among, wanted);
  ASSERT_EQ(places.size(), wanted.size());
  for (Index i = 0; i < wanted.size(); ++i)
    EXPECT_EQ(places[i], fem::place_of(among, wanted[i]).value_or(fem::no_id));
}

}  // namespace
}  // namespace voxfit::test
