#include <Eigen/Geometry>

#include "src/experiment/probes.hpp"
#include "src/studies/solve.hpp"
#include "tests/support/assembled.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

constexpr const char* compression = R"(
load.a.boundary.bottom = { face = "z-", displacement = { x = 0, y = 0, z = 0 } }
load.a.boundary.top = { face = "z+", displacement = { x = 0.01, z = -0.05 } }
)";

std::vector<std::string> two_labels() {
  return {"material={a={label=1,E=9000,nu=0.25},b={label=2,E=500,nu=0.4}}",
          "solver.tolerance=1e-9"};
}

SolveResult solve_fixed(const Analysis& analysis, kernels::Device& device) {
  return solve(analysis, given_materials(analysis.spec, {}), device);
}

Image row_of(const std::vector<int>& values) {
  return make_image({values.size(), 2, 2}, {1, 1, 1},
                    [&](Index x, Index, Index) { return values[x]; });
}

TEST_P(OnDevice, LooseVoxelsGoAndTheRestMatchesAnAssembledSolve) {
  // A frame whose arms touch along an edge, with an island and a voxel that hangs on an edge.
  const auto kept = [](Index x, Index y, Index z) {
    const bool arms = z == 2 && y < 2 && x == 1 + y;
    return x == 0 || x == 3 || z == 0 ? (x < 4 && y < 2 ? 1 + static_cast<int>(z % 2) : 0)
           : arms                     ? 2
                                      : 0;
  };
  const auto all = [&](Index x, Index y, Index z) {
    return (x == 5 && y == 0 && z == 1) || (x == 4 && y == 2 && z == 3) ? 1 : kept(x, y, z);
  };
  const Analysis analysis =
      plain_analysis(make_image({6, 3, 5}, {0.3, 0.5, 0.4}, all), compression, {two_labels()[0]});
  EXPECT_EQ(analysis.problem.specimen->removed_voxels(), 2);
  const fem::Mesh mesh(make_solid({6, 3, 5}, {0.3, 0.5, 0.4}, kept));
  const AssembledSolution expected =
      solve_assembled(mesh, {lame(9000, 0.25), lame(500, 0.4)},
                      {face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {0.01, free, -0.05})});
  EXPECT_LT(relative_difference(solve_fixed(analysis, device()).loads[0].displacements,
                                expected.displacements),
            1e-4);
}

TEST(Specimen, SpanningKeepsEveryPartThatReachesAllBoundaries) {
  const Image pillars = make_image({7, 2, 4}, {1, 1, 1}, [](Index x, Index, Index z) {
    return x < 2 || x == 3 || (x == 6 && z < 3) ? 1 : 0;
  });
  EXPECT_EQ(plain_analysis(pillars, compression).problem.mesh().element_count(), 16);
  const Analysis analysis =
      plain_analysis(pillars, compression,
                     {"image.parts='spanning'", "load.a.boundary.bottom.displacement={z=0}",
                      "load.a.boundary.top.displacement={z=-0.04}"});
  EXPECT_EQ(analysis.problem.specimen->removed_voxels(), 6);
  EXPECT_EQ(analysis.problem.experiments[0].loading.free_motions().count(), 6);
  EXPECT_NEAR(solve_fixed(analysis, *kernels::open_cpu()).loads[0].reactions[1][2], -60, 1e-3);
}

std::vector<double> displacement_at(const Analysis& analysis, const Eigen::Vector3d& point) {
  Noise none(0, 0);
  const Table table =
      probe(*analysis.problem.specimen,
            solve_fixed(analysis, *kernels::open_cpu()).loads[0].displacements, {point}, none);
  return {table.columns[3][0], table.columns[4][0], table.columns[5][0]};
}

TEST(Specimen, FlippedPermutedAndObliqueImagesGiveTheSameField) {
  const Eigen::Vector3d point(4.1, 1.3, 8.2);
  const auto expected =
      displacement_at(plain_analysis(lopsided_block(), compression, two_labels()), point);
  const Scratch folder;
  for (const char* name : {"a.mha", "a.nii.gz", "a.nrrd"}) {
    write_image(folder / name,
                stored_otherwise(lopsided_block(), {2, 0, 1}, {true, false, name[2] == 'm'}));
    EXPECT_THAT(displacement_at(
                    plain_analysis(read_image(folder / name), compression, two_labels()), point),
                Pointwise(DoubleNear(1e-8), expected))
        << name;
  }

  const Eigen::Matrix3d turn(Eigen::AngleAxisd(0.3, Eigen::Vector3d(1, 2, 3).normalized()));
  Image oblique = lopsided_block();
  oblique.origin = to_point(turn * to_vector(oblique.origin));
  for (Index a = 0; a < 3; ++a) oblique.axes[a] = to_point(turn.col(a));
  EXPECT_THAT(displacement_at(plain_analysis(oblique, compression, two_labels()), turn * point),
              Pointwise(DoubleNear(1e-8), to_point(turn * Eigen::Vector3d(expected.data()))));
}

TEST(Specimen, CropSpacingAndOriginPlaceTheMesh) {
  const Analysis analysis =
      plain_analysis(lopsided_block(), compression,
                     {"image.crop={start=[5,1,2],size=[4,6,8]}", "image.spacing=[1,2,3]",
                      "image.origin=[10,20,30]", "image.coarsen=2"});
  EXPECT_EQ(analysis.problem.mesh().element_count(), 2 * 3 * 4);
  EXPECT_EQ(describe_extent(analysis.problem.mesh(), analysis.problem.specimen->frame),
            "x 14.5 to 18.5, y 21 to 33, z 34.5 to 58.5 mm");
}

TEST(Specimen, CoarseningVotesOnLabels) {
  const Analysis analysis =
      plain_analysis(row_of({1, 1, 1, 2, 0, 1, 2}), compression,
                     {"material={z={label=1,E=1,nu=0},a={label=2,E=1,nu=0}}", "image.coarsen=2"});
  // Material 0 is "a", with the higher label. Half a cell is enough, at the image's edge too.
  EXPECT_THAT(analysis.problem.mesh().materials, ElementsAre(1, 0, 1, 0));
}

TEST(Specimen, CoarseningAveragesGreyValuesAndLeavesNoGapBetweenRanges) {
  const Analysis analysis = plain_analysis(
      row_of({0, 130, 119, 120, 200, 250, 63, 64}), compression,
      {"material={a={grey=[64,119],E=1,nu=0},b={grey=[120,255],E=1,nu=0}}", "image.coarsen=2"});
  EXPECT_THAT(analysis.problem.mesh().materials, ElementsAre(0, 1, 1));
}

TEST(Specimen, LabelsComeFromTheirOwnImageAndGreyFromTheScan) {
  const Case spec =
      parse_case(std::string("image = { file = 'a', labels = 'b' }\n"
                             "material.a = { label = 7, grey = [0, 99], E = 1, nu = 0 }\n"
                             "material.b = { label = 7, grey = [100, 255], E = 1, nu = 0 }") +
                     compression,
                 "c");
  EXPECT_THAT(set_up(spec, {row_of({50, 150, 150}), row_of({7, 7, 0}), {{}}})
                  .problem.specimen->element_counts,
              ElementsAre(4, 4));
  EXPECT_THAT(
      [&] {
        set_up(spec, {row_of({1, 2}), row_of({7}), {{}}});
      },
      refused("on the scan's grid"));
}

TEST(Specimen, AForceOnABoxIsSpreadByArea) {
  const Analysis analysis =
      plain_analysis(row_of({1, 1}), compression,
                     {"load.a.boundary.top={box=[[-9,-9,1.5],[9,9,1.5]],force=[0,0,16]}"});
  EXPECT_THAT(analysis.problem.experiments[0].loading.forces().values,
              ElementsAre(1, 2, 1, 2, 4, 2, 1, 2, 1));
}

TEST(Specimen, FaultsNameTheirCause) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"material.n={label=9,E=1,nu=0}",
       "material.n: claims no voxel; the image's values run from 0 to 2"},
      {"material.n={label=2,E=1,nu=0}", "that 'm' claims too"},
      {"image.crop={start=[5,0,0],size=[6,1,1]}", "outside the image's [10, 8, 12] voxels"},
      {"load.a.boundary.top={box=[[50,0,0],[60,1,1]],force=[1,0,0]}",
       "no node lies in its box; the specimen spans x 0.75 to 5.75"},
      {"load.a.boundary.side={face='x-',displacement={x=1}}", "prescribe different displacements"},
      {"load.a.boundary={top={face='z+',force=[0,0,1]}}", "drive a rigid motion"}};
  for (const auto& fault : faults) {
    EXPECT_THAT([&] { plain_analysis(lopsided_block(), compression, {fault.first}); },
                refused(fault.second));
  }
}

}  // namespace
}  // namespace voxfit::test
