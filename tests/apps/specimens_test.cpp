// Real specimens with known answers. They are not ours to distribute: VOXFIT_CASES names their
// folder, and without it these tests are skipped.
#include <cstdlib>
#include <regex>

#include "src/experiment/measured_file.hpp"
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

  /// Of the last run. Each bound is about a tenth above what it takes, which leaves room for the
  /// rounding of other instruction sets and of GPUs. A fit adds a rough solve for each parameter's
  /// budget.
  void expect_work_within(int solves, int iterations) const {
    const auto work = read_json(folder, "out/result.json")["work"];
    EXPECT_LE(work["full_solves"].get<int>(), solves);
    EXPECT_LE(work["iterations"].get<int>(), iterations);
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
  const std::vector<std::tuple<std::string, int, double, int>> known{
      {"bone-200/solve-64.toml", 110092, -25.449874, 10},
      {"bone-200/solve-128.toml", 533787, -51.717010, 12},
      {"bone-200/thin.toml", 62054, -2.010923, 25},
      {"faim-cube/case.toml", 7087, -10.18999, 12},
      {"hrpqct/case.toml", 251834, -798.098, 14}};
  for (const auto& [name, elements, force, iterations] : known) {
    SCOPED_TRACE(name);
    const auto result = run("solve", name);
    EXPECT_EQ(result["model"]["elements"], elements);
    EXPECT_NEAR(result["loads"]["compression"]["reactions"]["top"][2], force, -1e-5 * force);
    expect_work_within(1, iterations);
  }
}

TEST_F(Specimens, TheAlSiFieldIsThatOfAnAssembledSolve) {
  EXPECT_LT(field_error("alsi", "case.toml"),
            1e-4 * read_displacements(cases / "alsi/reference.csv").cwiseAbs().maxCoeff());
  expect_work_within(1, 7);
}

TEST_F(Specimens, TheLargeBonesFieldIsThatOfParosol) {
  EXPECT_LT(field_error("bone-200", "solve-200.toml"), 1e-3 * 0.039);
  EXPECT_NEAR(read_json(folder, "out/result.json")["loads"]["compression"]["reactions"]["top"][2],
              -115.15023, 1.2e-3);
  expect_work_within(1, 14);
}

TEST_F(Specimens, ASweepOfTheBoneTakesFewSolvesAndAgreesWithSeparateOnes) {
  if (std::getenv("VOXFIT_LONG") == nullptr) GTEST_SKIP() << "VOXFIT_LONG is not set";
  const std::vector<std::string> names{"core.E", "core.nu", "surface.E", "surface.nu"};
  const auto expect_rows = [&](const std::string& design, Index count, Index step) {
    const auto result = run("sweep", "bone-100/case.toml", design);
    const Table rows =
        read_table(folder / "out/sweep.csv",
                   {{names[0]}, {names[1]}, {names[2]}, {names[3]}, {"compression.top.fz"}});
    EXPECT_EQ(rows.lines.size(), count);
    double worst = 0;
    for (Index i = 0; i < rows.lines.size(); i += step) {
      std::string values;
      for (Index j = 0; j < 4; ++j)
        values += fmt::format(" --set material.{}={}", names[j], rows.columns[j][i]);
      const double force =
          run("solve", "bone-100/case.toml", values)["loads"]["compression"]["reactions"]["top"][2];
      worst = std::max(worst, std::abs(rows.columns[4][i] / force - 1));
    }
    EXPECT_LT(worst, 1e-3);
    fmt::print("{}: {} full solves, forces off by {:.1e}\n", design,
               result["work"]["full_solves"].get<int>(), worst);
    return result["work"]["full_solves"].get<int>();
  };
  EXPECT_LE(expect_rows("--sobol 100000", 100000, 12345), 80);
  std::string corners = fmt::format("{}\n", fmt::join(names, ","));
  for (int k = 0; k < 16; ++k)
    corners += fmt::format("{},{},{},{}\n", k % 2 == 0 ? 1000 : 30000, k / 2 % 2 == 0 ? 0.1 : 0.45,
                           k / 4 % 2 == 0 ? 1000 : 30000, k < 8 ? 0.1 : 0.45);
  folder.write("corners.csv", corners);
  expect_rows("--table corners.csv", 16, 1);
}

TEST_F(Specimens, TheSteelPlateIsSteel) {
  const auto result = run("fit", "steel-plate/case.toml");
  EXPECT_NEAR(result["parameters"]["steel.E"]["value"], 222300, 2000);
  EXPECT_NEAR(result["parameters"]["steel.nu"]["value"], 0.31, 0.02);
  EXPECT_NEAR(result["misfit"]["points_used"], 5300, 50);
  EXPECT_NEAR(result["halves"]["x-"]["parameters"]["steel.E"]["value"], 208000, 5000);
  EXPECT_NEAR(result["halves"]["x+"]["parameters"]["steel.E"]["value"], 231000, 5000);
  EXPECT_GT(result["parameters"]["steel.E"]["spread"], 8000);
  EXPECT_THAT(result["warnings"].dump(),
              testing::HasSubstr("disagree beyond their noise: steel.E"));
  expect_work_within(9 + 2, 27 + 8);
}

TEST_F(Specimens, TheVertebraGivesItsDensityLaw) {
  const auto result = run("fit", "vertebra/case.toml");
  for (const auto& [name, value, std] :
       {std::tuple("body.E.a", 4730.0, 200.0), {"body.E.b", 1.56, 0.025}}) {
    EXPECT_NEAR(result["parameters"][name]["value"], value, 3 * std);
    EXPECT_NEAR(result["parameters"][name]["std"], std, std / 4);
  }
  EXPECT_EQ(result["misfit"]["points_dropped"], 33);
  EXPECT_EQ(result["warnings"].dump(), "[]");
  expect_work_within(9 + 2, 33 + 8);
}

TEST_F(Specimens, TheTibiasFailureLoadIsThatOfFaim) {
  EXPECT_NEAR(run("solve", "hrpqct/case.toml")["loads"]["compression"]["failure_load"], 420.2, 4.2);
}

TEST_F(Specimens, TheSmallBoneIsFoundFromItsMeasuredFieldAlone) {
  if (std::getenv("VOXFIT_LONG") == nullptr) GTEST_SKIP() << "VOXFIT_LONG is not set";
  const auto parameters =
      run("fit", "bone-100/case.toml",
          "--set 'image.crop={start=[0,0,10],size=[100,100,80]}' --set "
          "load.compression.boundary.top.displacement=measured --set "
          "load.compression.boundary.bottom.displacement=measured")["parameters"];
  for (const auto& [name, truth] : {std::pair("surface.E", 5200.0),
                                    {"surface.nu", 0.36},
                                    {"core.E", 13500},
                                    {"core.nu", 0.27}}) {
    EXPECT_NEAR(parameters[name]["value"], truth, 3 * parameters[name]["std"].get<double>())
        << name;
    EXPECT_NEAR(parameters[name]["value"], truth, 0.1 * truth) << name;
  }
}

TEST_F(Specimens, EveryProgramsSampleIsRead) {
  // A valid row, as a pattern that knows the place of its status.
  const std::vector<std::array<std::string, 3>> samples{
      {"formats/idvc/completed_central_grid.disp", "format='idvc'", R"(^(\d+\t){4}0\t)"},
      {"formats/opencorr/al_foam4_1_fftcc_icgn1_r30.csv", "format='opencorr'", R"(^([^,]*,){9}\d)"},
      {"formats/vic3d/17_A-4B_pull-sys1-0000_0.csv", "format='vic3d'", R"(^([^,]*,){12}\d)"},
      {"formats/dice/DICe_stereo.txt", "format='dice'", R"(^([^,]*,){11}\d)"},
      {"formats/dice/DICe_2d_with_banner.txt",
       "format='dice',columns={x='COORDINATE_X',y='COORDINATE_Y',ux='DISPLACEMENT_X',uy='"
       "DISPLACEMENT_Y'}",
       R"(^([^,]*,){7}\d)"},
      {"formats/matchid/matchid_first200.csv", "format='matchid'", R"(^([-+.\dE]+;){4})"},
      {"cases/vertebra/measured-ldic.tsv", "format='spam'", R"(^([^\t]*\t){18}2\.0)"}};
  for (const auto& [file, keys, valid_row] : samples) {
    const Path path = cases / ".." / file;
    const std::regex pattern(valid_row);
    std::ifstream stream(path);
    int expected = 0;
    for (std::string line; std::getline(stream, line);)
      expected += std::regex_search(line, pattern) ? 1 : 0;
    const Case spec =
        read_case(cases / "vertebra/case.toml",
                  {fmt::format("load.compression.measured={{file='{}',{}}}", path.string(), keys)});
    Warnings warnings;
    const Table table = read_measured(*spec.loads[0].measured, warnings);
    EXPECT_GT(expected, 0) << file;
    EXPECT_EQ(std::ranges::count_if(table.columns[3], [](double u) { return std::isfinite(u); }),
              expected)
        << file;
    std::cout << file << ": " << expected << " of " << table.lines.size() << '\n';
  }
}

TEST_F(Specimens, EverySampleImageIsRead) {
  const Path images = cases / "../formats/images";
  const Image ball =
      read_image(images / "ball/BallBinary30x30x30.raw", RawLayout{{30, 30, 30}, PixelType::int16});
  for (const std::string ending : {".nhdr", ".nii.gz", ".nrrd", "_gz.nrrd"}) {
    EXPECT_TRUE(read_image(images / ("ball/BallBinary30x30x30" + ending)).voxels == ball.voxels)
        << ending;
  }
  const Image slices = read_image(images / "slices");
  EXPECT_EQ(slices.size, (Image::Size{200, 200, 20}));
  EXPECT_FALSE(slices.spacing);
  const Image series = read_image(images / "dicom");
  EXPECT_EQ(series.size, (Image::Size{16, 16, 5}));
  EXPECT_NEAR(series.spacing.value()[2], 2.5, 1e-6);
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
  expect_work_within(18 + 4, 108 + 18);
}

}  // namespace
}  // namespace voxfit::test
