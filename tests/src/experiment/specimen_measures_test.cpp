// What is reported of a specimen, against closed forms.
#include "tests/support/cases.hpp"

namespace voxfit::test {
namespace {

TEST(SpecimenMeasures, ColumnsSideBySideHaveTheirClosedForms) {
  // Five columns of 1 x 1 x 4 mm, in a box of six, with some air beside it.
  const Image columns = make_image({4, 2, 8}, {1, 1, 0.5}, [](Index x, Index y, Index) {
    return x == 0 ? 1 : x + y < 3 ? 2 : 0;
  });
  const std::string materials = "material={a={label=1,E=6000,nu=0.3},b={label=2,E=1000,nu=0.3}}";
  const Analysis analysis = plain_analysis(columns, sliding_platens, {materials});
  const SpecimenMeasures measures = solved(analysis).measures.value();
  EXPECT_NEAR(measures.stiffness.value(), 15000.0 / 4, 0.1);
  EXPECT_NEAR(measures.apparent_modulus.value(), 15000.0 / 6, 0.1);
  EXPECT_NEAR(measures.failure_load.value(), 15000 * 0.007, 0.01);
  EXPECT_NEAR(measures.shares[0].mean, 0.8, 1e-4);
  EXPECT_NEAR(measures.shares[1].upper, 0.2, 1e-4);
  EXPECT_EQ(analysis.problem.specimen->volume_fraction(analysis.problem.mesh().element_count()),
            5.0 / 6);
}

TEST(SpecimenMeasures, ATwistHasNoStiffness) {
  const Image bar = make_image({4, 4, 10}, {1, 1, 1}, [](Index, Index, Index) { return 1; });
  Table twist{std::vector<std::vector<double>>(6, std::vector<double>(160)),
              std::vector<std::size_t>(160)};
  for (Index row = 0; row < 160; ++row) {
    const Eigen::Vector3d x = Eigen::Vector3<Index>(row % 4, row / 4 % 4, row / 16).cast<double>();
    set_triple(twist, row, 0, x);
    set_triple(twist, row, 3, 1e-3 * (x.z() + 1) * Eigen::Vector3d(1.5 - x.y(), x.x() - 1.5, 0));
  }
  const Analysis analysis = plain_analysis(bar, R"(
load.a.boundary.bottom = { face = "z-", displacement = "measured" }
load.a.boundary.top = { face = "z+", displacement = "measured" }
load.a.measured.file = "a")",
                                           {}, twist);
  EXPECT_FALSE(solved(analysis).measures);
}

TEST(SpecimenMeasures, TheFailureLoadFollowsItsSettingsUnderAForceToo) {
  const Image layers =
      make_image({2, 2, 10}, {1, 1, 1}, [](Index, Index, Index z) { return z == 4 ? 2 : 1; });
  const auto failure_load = [&](const std::string& settings) {
    return solved(plain_analysis(layers, sliding_platens,
                                 {"material={a={label=1,E=6000,nu=0},b={label=2,E=1000,nu=0}}",
                                  "load.a.boundary.top={face='z+',force=[0,0,3]}",
                                  "load.a.failure=" + settings}))
        .measures->failure_load.value();
  };
  EXPECT_NEAR(failure_load("{strain=0.01}"), 4 * 1000 * 0.01, 1e-2);
  EXPECT_NEAR(failure_load("{fraction=0.2}"), 4 * 6000 * 0.007, 1e-2);
  EXPECT_NEAR(failure_load("{materials=['a']}"), 4 * 6000 * 0.007, 1e-2);
}

}  // namespace
}  // namespace voxfit::test
