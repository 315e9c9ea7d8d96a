// Real specimens with known answers. They are not ours to distribute: VOXFIT_CASES names their
// folder, and without it these tests are skipped.
#include <cstdlib>

#include "tests/support/program.hpp"

namespace voxfit::test {
namespace {

class Specimens : public testing::Test {
 protected:
  void SetUp() override {
    const char* named = std::getenv("VOXFIT_CASES");
    if (named == nullptr || !std::filesystem::exists(named))
      GTEST_SKIP() << "VOXFIT_CASES names no folder";
    cases = std::filesystem::absolute(named);
  }

  nlohmann::json run(const std::string& command, const std::string& name,
                     const std::string& flags = "") const {
    const Outcome outcome = run_voxfit(folder, fmt::format("{} '{}' -o out --no-fields {}", command,
                                                           (cases / name).string(), flags));
    EXPECT_EQ(outcome.status, 0) << outcome.error;
    return read_json(folder, "out/result.json");
  }

  /// The largest difference from a case's reference.csv, in mm.
  double field_error(const std::string& specimen, const std::string& name) const {
    const Path reference = cases / specimen / "reference.csv";
    run("solve", specimen + "/" + name, "--probe '" + reference.string() + "'");
    const Eigen::MatrixXd difference =
        read_displacements(folder / "out/compression.probe.csv") - read_displacements(reference);
    return difference.rowwise().norm().maxCoeff<Eigen::PropagateNaN>();
  }

  Path cases;
  Scratch folder;
};

TEST_F(Specimens, ForcesAreThoseOfOtherSolvers) {
  const std::vector<std::tuple<std::string, int, double>> known{
      {"bone-200/solve-64.toml", 110092, -25.449874},
      {"bone-200/solve-128.toml", 533787, -51.717010},
      {"faim-cube/case.toml", 7087, -10.18999},
      {"hrpqct/case.toml", 251834, -798.098}};
  for (const auto& [name, elements, force] : known) {
    const auto result = run("solve", name);
    EXPECT_EQ(result["model"]["elements"], elements);
    EXPECT_NEAR(result["loads"]["compression"]["reactions"]["top"][2], force, -1e-5 * force)
        << name;
  }
}

TEST_F(Specimens, TheAlSiFieldIsThatOfAnAssembledSolve) {
  EXPECT_LT(field_error("alsi", "case.toml"),
            1e-4 * read_displacements(cases / "alsi/reference.csv").cwiseAbs().maxCoeff());
}

TEST_F(Specimens, TheLargeBonesFieldIsThatOfParosol) {
  EXPECT_LT(field_error("bone-200", "solve-200.toml"), 1e-3 * 0.039);
  EXPECT_NEAR(read_json(folder, "out/result.json")["loads"]["compression"]["reactions"]["top"][2],
              -115.15023, 1.2e-3);
}

TEST_F(Specimens, TheSteelPlateIsSteel) {
  const auto result = run("fit", "steel-plate/case.toml");
  EXPECT_NEAR(result["parameters"]["steel.E"]["value"], 222300, 2000);
  EXPECT_NEAR(result["parameters"]["steel.nu"]["value"], 0.31, 0.02);
  EXPECT_NEAR(result["misfit"]["points_used"], 5300, 50);
}

TEST_F(Specimens, TheSmallBoneGivesItsLeastSquaresOptimum) {
  const auto parameters = run("fit", "bone-100/case.toml")["parameters"];
  const std::vector<std::tuple<std::string, double, double>> optimum{{"surface.E", 5202, 25},
                                                                     {"surface.nu", 0.3566, 0.0020},
                                                                     {"core.E", 13515, 65},
                                                                     {"core.nu", 0.2708, 0.0008}};
  for (const auto& [name, value, std] : optimum) {
    EXPECT_NEAR(parameters[name]["value"], value, std / 2) << name;
    EXPECT_NEAR(parameters[name]["std"], std, std / 10) << name;
  }
}

}  // namespace
}  // namespace voxfit::test
