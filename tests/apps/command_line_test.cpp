#include <H5Cpp.h>

#include <set>

#include "tests/support/program.hpp"

namespace voxfit::test {
namespace {

using testing::HasSubstr;

class CommandLine : public testing::Test {
 protected:
  void SetUp() override { write_example(block_example(), folder / "", *kernels::open_cpu()); }

  Outcome run(const std::string& arguments) const { return run_voxfit(folder, arguments); }

  std::set<std::string> files_in(const std::string& name) const {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder / name))
      names.insert(entry.path().filename());
    return names;
  }

  Scratch folder;
};

TEST_F(CommandLine, AFitGivesTheSameAnswerByEachMethod) {
  ASSERT_EQ(run("fit case.toml -o multigrid").status, 0);
  const auto expected = read_json(folder, "multigrid/result.json")["parameters"];
  for (const char* method : {"direct", "substructure"}) {
    ASSERT_EQ(run(fmt::format("fit case.toml -o out --set solver.method={}", method)).status, 0);
    const auto found = read_json(folder, "out/result.json")["parameters"];
    for (const auto& [name, estimate] : expected.items()) {
      const double std = estimate["std"];
      EXPECT_NEAR(found[name]["value"], estimate["value"], 0.1 * std) << method;
      EXPECT_NEAR(found[name]["std"], std, 0.01 * std) << method;
    }
  }
}

TEST_F(CommandLine, AFactorThatCannotFitIsRefusedBeforeAnythingIsReplaced) {
  ASSERT_EQ(run("fit case.toml -o out").status, 0);
  const std::string earlier = folder.read("out/run.h5");
  write_image(folder / "specimen.mha", make_image({30, 30, 30}, {0.4, 0.4, 0.4},
                                                  [](Index x, Index, Index) { return 1 + x % 2; }));
  const std::string direct = " --set solver.method=direct --device cpu";
  EXPECT_THAT(run("check case.toml" + direct).out,
              testing::ContainsRegex("of that, [5-7][0-9][0-9] for the factors"));
  for (const char* command : {"fit case.toml", "solve case.toml --from truth.json"}) {
    const Outcome outcome = run(command + direct + " -o out --memory 400M");
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.error, testing::ContainsRegex("the factors need [0-9]+ MiB.*multigrid"));
  }
  EXPECT_EQ(folder.read("out/run.h5"), earlier);
}

TEST_F(CommandLine, FitWritesEveryFile) {
  const Outcome outcome = run("fit case.toml -o out --device cpu --truth truth.json --quiet");
  ASSERT_EQ(outcome.status, 0) << outcome.error;
  EXPECT_EQ(outcome.error, "");
  EXPECT_THAT(outcome.out, testing::ContainsRegex("hard.E( +[0-9]+){4} +9000 "));
  EXPECT_THAT(files_in("out"), testing::ElementsAre("history.csv", "push.residuals.csv", "push.vti",
                                                    "report.html", "result.json", "run.h5"));

  const auto result = read_json(folder, "out/result.json");
  for (const char* key : {"/format",
                          "/version",
                          "/command",
                          "/device",
                          "/converged",
                          "/model/elements",
                          "/model/nodes",
                          "/model/removed_voxels",
                          "/parameters/soft.nu/std",
                          "/parameters/soft.nu/identifiable",
                          "/parameters/soft.nu/at_bound",
                          "/misfit/chi2",
                          "/misfit/points_dropped",
                          "/loads/push/reactions/top/2",
                          "/loads/push/iterations",
                          "/work/full_solves",
                          "/work/seconds/read",
                          "/work/seconds/setup",
                          "/work/seconds/solve",
                          "/work/seconds/total",
                          "/warnings"}) {
    EXPECT_TRUE(result.contains(nlohmann::json::json_pointer(key))) << key;
  }
  EXPECT_LT(result["loads"]["push"]["residual"], 1e-6);

  const Table residuals = read_table(folder / "out/push.residuals.csv",
                                     {{"residual_ux"}, {"residual_uy"}, {"residual_uz"}});
  ASSERT_EQ(residuals.lines.size(), result["misfit"]["points_used"]);
  double squares = 0;
  for (const auto& column : residuals.columns)
    squares += Eigen::VectorXd::Map(column.data(), std::ssize(column)).squaredNorm();
  EXPECT_NEAR(std::sqrt(squares / 3 / static_cast<double>(residuals.lines.size())),
              result["misfit"]["rms"], 1e-12);

  const Table history = read_table(folder / "out/history.csv", {{"evaluations"}, {"hard.E"}});
  EXPECT_EQ(history.columns[0].back(), result["work"]["evaluations"]);
  EXPECT_NEAR(history.columns[1].back(), result["parameters"]["hard.E"]["value"], 10);

  const H5::DataSet values =
      H5::H5File((folder / "out/run.h5").string(), H5F_ACC_RDONLY).openDataSet("population/values");
  std::vector<double> population(values.getSpace().getSimpleExtentNpoints());
  ASSERT_EQ(population.size(), 4 * SearchSpec{}.population);
  values.read(population.data(), H5::PredType::NATIVE_DOUBLE);
  EXPECT_NEAR(population[1], 0.25, 0.05);

  ASSERT_EQ(run("solve case.toml -o again --from out/result.json --no-fields --no-report --set "
                "solver.tolerance=1e-9")
                .status,
            0);
  EXPECT_NEAR(read_json(folder, "again/result.json")["misfit"]["chi2"], result["misfit"]["chi2"],
              0.1);
  EXPECT_THAT(files_in("again"), testing::ElementsAre("push.residuals.csv", "result.json"));
}

TEST_F(CommandLine, APosteriorAFrontAndASweepHaveTheirTables) {
  std::string flags = " --set search.samples=700 --set search.algorithm=nsga2";
  for (const std::string& assignment : with_rival_load()) flags += " --set \"" + assignment + "\"";
  const auto head_of = [&](const std::string& name) {
    return folder.read(name).substr(0, folder.read(name).find('\n'));
  };
  ASSERT_EQ(run("fit case.toml -o out --no-fields" + flags).status, 0);
  EXPECT_EQ(head_of("out/pareto.csv"), "hard.E,hard.nu,soft.E,soft.nu,push.chi2,shear.chi2");
  std::vector<double> draws = read_table(folder / "out/posterior.csv", {{"soft.E"}}).columns[0];
  ASSERT_EQ(draws.size(), 700);
  std::ranges::sort(draws);
  EXPECT_EQ(
      read_json(folder, "out/result.json")["parameters"]["soft.E"]["posterior"]["interval"][0],
      draws[17]);

  const Outcome outcome = run("sweep case.toml -o out --grid 2");
  ASSERT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("Sobol indices of chi2"));
  EXPECT_THAT(head_of("out/sweep.csv"),
              testing::StartsWith("hard.E,hard.nu,soft.E,soft.nu,chi2,push.bottom.fx,"));
  const auto sweep = read_json(folder, "out/result.json")["sweep"];
  EXPECT_EQ(sweep["rows"], 16);
  EXPECT_LT(sweep["force_error"], 1e-3);
  EXPECT_GT(sweep["indices"]["push.top.fz"]["soft.E"]["total"], 0.3);
}

TEST_F(CommandLine, TheFieldsOfAUniformCompressionAreItsClosedForm) {
  write_image(folder / "cube.mha",
              make_image({33, 30, 20}, {1, 1, 0.5},
                         [](Index x, Index y, Index) { return x > 0 && x + y < 60 ? 1 : 0; }));
  folder.write("cube.toml", R"(image.file = "cube.mha"
material.m = { label = 1, E = 2000, nu = 0.25 }
load.a.boundary.bottom = { face = "z-", displacement = { z = 0 } }
load.a.boundary.top = { face = "z+", displacement = { z = -0.1 } })");
  ASSERT_EQ(run("solve cube.toml -o out --set solver.tolerance=1e-9").status, 0);
  const std::string file = folder.read("out/a.vti");
  EXPECT_THAT(
      file.substr(0, 400),
      HasSubstr(R"(WholeExtent="0 32 0 30 0 20" Origin="0.5 -0.5 -0.25" Spacing="1 1 0.5")"));
  const auto material = read_vti_array(file, "material");
  ASSERT_EQ(material.size(), 32 * 30 * 20);
  EXPECT_EQ(material.back(), 0);
  const Index cell = Index{32} * 30 * 19 + 70;
  EXPECT_EQ(material[cell], 1);
  EXPECT_NEAR(read_vti_array(file, "strain")[6 * cell], 0.0025, 1e-8);
  EXPECT_NEAR(read_vti_array(file, "stress")[6 * cell + 2], -20, 1e-4);
  EXPECT_NEAR(read_vti_array(file, "von_mises")[cell], 20, 1e-4);
  EXPECT_NEAR(read_vti_array(file, "strain_energy_density")[cell], 0.1, 1e-6);
  EXPECT_NEAR(read_vti_array(file, "displacement").at(Index{3} * 33 * 31 * 19 + 2), -0.095, 1e-7);
}

TEST_F(CommandLine, ProbesKeepTheirOrderAndAreNaNOutside) {
  folder.write("points.csv", "z,y,x\n10.1875,0,3\n99,0,0\n2.6875,0,3\n");
  ASSERT_EQ(run("solve case.toml -o out --from truth.json --probe points.csv").status, 0);
  const Eigen::MatrixXd moved = read_displacements(folder / "out/push.probe.csv");
  ASSERT_EQ(moved.rows(), 3);
  EXPECT_DOUBLE_EQ(moved(0, 2), -0.05);
  EXPECT_TRUE(moved.row(1).array().isNaN().all());
  EXPECT_EQ(moved.row(2).norm(), 0);
}

TEST_F(CommandLine, AVirtualExperimentHasSeededNoiseAndCanBeFitted) {
  std::filesystem::remove(folder / "measured.csv");
  const auto measure = [&](const std::string& flags) {
    EXPECT_EQ(run("solve case.toml -o out --from truth.json --probe-grid 0.5 " + flags).status, 0);
    return read_displacements(folder / "out/push.probe.csv");
  };
  const Eigen::MatrixXd clean = measure("");
  const Eigen::MatrixXd other = measure("--noise 0.0001 --seed 4");
  const Eigen::MatrixXd noisy = measure("--noise 0.0001 --seed 3");
  EXPECT_NE(noisy, other);
  EXPECT_EQ(noisy, measure("--noise 0.0001 --seed 3"));
  EXPECT_NEAR((noisy - clean).norm() / std::sqrt(clean.size()), 1e-4, 4e-6);
  ASSERT_EQ(run("fit case.toml -o fitted --set load.push.measured.file=out/push.probe.csv").status,
            0);
  const auto estimate = read_json(folder, "fitted/result.json")["parameters"]["soft.nu"];
  EXPECT_NEAR(estimate["value"], 0.35, 4 * estimate["std"].get<double>());
}

TEST_F(CommandLine, CheckDescribesTheCaseAndWritesNothing) {
  const Outcome outcome = run("check case.toml");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out,
              testing::AllOf(HasSubstr("933 elements"), HasSubstr("boundary top: 99 nodes"),
                             HasSubstr("MiB to fit")));
  EXPECT_EQ(files_in("").size(), 4 + 2);
}

TEST_F(CommandLine, NoConvergenceIsExitThreeWithResultsThatSaySo) {
  for (const std::string command : {"solve --from truth.json", "fit"}) {
    const Outcome outcome = run(command + " case.toml -o out --set solver.max_iterations=1");
    EXPECT_EQ(outcome.status, 3);
    EXPECT_THAT(outcome.error, HasSubstr("did not converge"));
    EXPECT_EQ(read_json(folder, "out/result.json")["converged"], false);
  }
}

TEST_F(CommandLine, BadInputIsExitTwoWithOneMessageAndKeepsEarlierResults) {
  ASSERT_EQ(run("fit case.toml -o out").status, 0);
  const std::string earlier = folder.read("out/result.json");
  const auto files = files_in("out");
  folder.write("cut.mha", folder.read("specimen.mha").substr(0, 340));
  const std::vector<std::pair<std::string, std::string>> faults{
      {"fit none.toml -o out", "none.toml: cannot be read"},
      {"fit case.toml -o out --set image.file=cut.mha", "cut.mha: the image is cut off"},
      {"fit case.toml -o out --set material.soft.nu=0.5", "material.soft.nu"},
      {"fit case.toml -o out --set load.push.measured.unit=m", "The points span"},
      {"fit case.toml -o out --memory 1M", "--memory allows 1 MiB"},
      {"fit case.toml -o out --device gpu", "--device gpu"},
      {"fit case.toml -o out --device cuda:99", "no such GPU"},
      {"fit case.toml -o out --threads 0", "--threads"},
      {"fit case.toml -o out --frobnicate", "--frobnicate"},
      {"fit case.toml -o case.toml/out", "cannot be used as the output folder"},
      {"fit case.toml", "--output is required"},
      {"solve case.toml -o out", "E is a range"},
      {"solve case.toml -o out --from case.toml", "not a whole result.json"},
      {"solve case.toml -o out --from truth.json --set material.hard.E.max=2000",
       "outside its range"},
      {"solve case.toml -o out --from truth.json --probe-grid 1e-6", "--probe-grid"},
      {"solve case.toml -o out --from truth.json --noise 1", "needs --probe"},
      {"sweep case.toml -o out", "exactly one of"},
      {"sweep case.toml -o out --grid 3 --sobol 5", "exactly one of"},
      {"sweep case.toml -o out --sobol -5", "--sobol"},
      {"sweep case.toml -o out --grid 1000", "the limit is"},
      {"sweep case.toml -o out --table measured.csv", "hard.E"},
      {"fit case.toml -o out --time-limit soon", "--time-limit"},
      {"fit case.toml -o out --time-limit -5m", "--time-limit"},
      {"example femur new", "no example 'femur'"},
      {"example trabecular .", "exists already"},
      {"", "name a command"}};
  for (const auto& [arguments, cause] : faults) {
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(outcome.error, HasSubstr(cause));
    EXPECT_EQ(std::ranges::count(outcome.error, '\n'), 1) << outcome.error;
  }
  EXPECT_EQ(folder.read("out/result.json"), earlier);
  EXPECT_EQ(files_in("out"), files);
}

TEST_F(CommandLine, AFailedWriteKeepsEarlierResults) {
  ASSERT_EQ(run("fit case.toml -o out").status, 0);
  auto files = files_in("out");
  const std::string earlier = folder.read("out/result.json") + folder.read("out/history.csv");
  const Outcome outcome =
      run_voxfit(folder, "fit case.toml -o out --seed 1", "trap '' XFSZ; ulimit -f 8;");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.error, HasSubstr("cannot write"));
  EXPECT_EQ(folder.read("out/result.json") + folder.read("out/history.csv"), earlier);
  files.insert("run.steps");
  EXPECT_EQ(files_in("out"), files);
}

TEST_F(CommandLine, DevicesVersionAndExampleWork) {
  EXPECT_THAT(run("devices").out, testing::ContainsRegex("cpu: .* self-check passed"));
  EXPECT_EQ(run("--version").out, "voxfit " VOXFIT_VERSION "\n");
  ASSERT_EQ(run("example trabecular new").status, 0);
  EXPECT_THAT(run("check new/case.toml").out, HasSubstr("material core"));
}

}  // namespace
}  // namespace voxfit::test
