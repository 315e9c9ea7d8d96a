// The program under mpirun, against itself alone.
#include <csignal>

#include "fem/ranks/launch.hpp"
#include "src/examples/specimens.hpp"
#include "tests/support/program.hpp"

namespace voxfit::test {
namespace {

using testing::HasSubstr;

class Mpirun : public testing::Test {
 protected:
  void SetUp() override {
    if (!fem::built_with_mpi() || std::getenv("VOXFIT_PROGRAM") != nullptr)
      GTEST_SKIP() << "there is no MPI to run on";
    write_example(block_example(), folder / "", *kernels::open_cpu(1));
  }

  /// `wrapper` goes before the program's name.
  static std::string mpirun(int ranks, const std::string& wrapper = "") {
    return fmt::format(
        "timeout 200 mpirun --allow-run-as-root --oversubscribe --mca pml ob1 --mca "
        "mpi_yield_when_idle 1 --bind-to none --quiet -n {} {}",
        ranks, wrapper);
  }

  /// With 0 ranks, without mpirun.
  Outcome run(int ranks, const std::string& arguments, const std::string& wrapper = "") const {
    return run_voxfit(folder, arguments + flags, ranks == 0 ? "" : mpirun(ranks, wrapper));
  }

  nlohmann::json result_of(int ranks, const std::string& arguments) const {
    const Outcome outcome = run(ranks, fmt::format("{} -o {}", arguments, ranks));
    EXPECT_EQ(outcome.status, 0) << outcome.error;
    return read_json(folder, fmt::format("{}/result.json", ranks));
  }

  static void expect_same_fit(const nlohmann::json& found, const nlohmann::json& expected) {
    for (const auto& [name, estimate] : expected["parameters"].items()) {
      const double std = estimate["std"];
      EXPECT_NEAR(found["parameters"][name]["value"], estimate["value"], 0.1 * std) << name;
      EXPECT_NEAR(found["parameters"][name]["std"], std, 0.02 * std) << name;
    }
    EXPECT_NEAR(found["misfit"]["chi2"], expected["misfit"]["chi2"], 0.2);
  }

  static void expect_one_message(const Outcome& outcome, int status, const std::string& part) {
    EXPECT_EQ(outcome.status, status);
    EXPECT_THAT(outcome.error, HasSubstr(part));
    EXPECT_EQ(outcome.error.find("voxfit: "), outcome.error.rfind("voxfit: ")) << outcome.error;
  }

  Scratch folder;
  const std::string flags = " --device cpu --threads 1 --quiet";
  const std::string solve = "solve case.toml --from truth.json --set solver.tolerance=1e-9 ";
};

TEST_F(Mpirun, ASplitSolveWritesWhatOneProcessDoes) {
  // Several blocks of the .vti, so that every rank has some to compress.
  write_image(folder / "bone.mha", trabecular_bone(40));
  const std::string bone =
      solve +
      "--probe-grid 0.1 --set image.file=bone.mha --set 'load.push.boundary.top="
      "{face=\"z+\", force=[0, 0.1, -1]}' --set load.push.measured.file=none.csv ";
  const auto alone = result_of(0, bone);
  const Eigen::MatrixXd probed = read_displacements(folder / "0/push.probe.csv");
  for (const auto& [ranks, method] : {std::pair(3, "multigrid"), std::pair(4, "substructure")}) {
    const auto split = result_of(ranks, bone + "--set solver.method=" + method);
    EXPECT_EQ(split["model"], alone["model"]);
    EXPECT_EQ(split["files"], alone["files"]);
    ASSERT_EQ(split["work"]["ranks"].size(), ranks);
    EXPECT_LT(split["work"]["ranks"][0]["elements"],
              1.15 * alone["model"]["elements"].get<double>() / ranks);
    for (const char* key :
         {"/reactions/bottom/2", "/stiffness", "/failure_load", "/load_shares/hard/mean"}) {
      const nlohmann::json::json_pointer place(key);
      EXPECT_NEAR(
          split["loads"]["push"][place].get<double>() / alone["loads"]["push"][place].get<double>(),
          1, 1e-6)
          << key;
    }
    EXPECT_TRUE(read_displacements(folder / fmt::format("{}/push.probe.csv", ranks))
                    .isApprox(probed, 1e-7));
    for (const char* name : {"displacement", "material", "stress"}) {
      const auto array = [&](int of) -> Eigen::VectorXf {
        const auto values = read_vti_array(folder.read(fmt::format("{}/push.vti", of)), name);
        return Eigen::VectorXf::Map(values.data(), std::ssize(values));
      };
      EXPECT_TRUE(array(ranks).isApprox(array(0), 1e-5F)) << name;
    }
  }
}

TEST_F(Mpirun, RanksThatEachReadASlabBuildTheModelOfOneProcess) {
  ASSERT_EQ(run(0, "example blurred-scan scan").status, 0);
  folder.write("scan/own.toml", R"(
material.bone = { grey = [20000, 65535], E = 10000, nu = 0.3 }
load.push.boundary.bottom = { face = "z-", depth = "auto", displacement = { x = 0, y = 0, z = 0 } }
load.push.boundary.top = { face = "z+", depth = 2, force = [0, 0.1, -1] }
solver.tolerance = 1e-8
image.file = "unloaded.mha")");
  const char* capped = R"(--set 'material.cap={fixture={face=["z-","z+"],thickness=0.1,)"
                       R"(embedding=0.1},E=3000,nu=0.3}')";
  for (const char* keys :
       {"--set material.bone.grey=auto --set image.coarsen=2",
        "--set 'image.crop={start=[9,10,11],size=[17,18,19]}' --set image.refine=2",
        "--set 'image.region={axis=\"z\",diameter=1.5}' --set image.smooth=1",
        "--set 'material.bone.E={a=0.5}' --set image.coarsen=3 --set image.parts=spanning",
        capped}) {
    SCOPED_TRACE(keys);
    const std::string own = std::string("solve scan/own.toml ") + keys;
    const auto alone = result_of(0, own);
    const auto split = result_of(3, own);
    for (const char* key : {"elements", "nodes", "removed_voxels", "bone_volume_fraction"})
      EXPECT_EQ(split["model"][key], alone["model"][key]) << key;
    EXPECT_EQ(split["warnings"], alone["warnings"]);
    for (const char* key : {"stiffness", "failure_load"}) {
      EXPECT_NEAR(
          split["loads"]["push"][key].get<double>() / alone["loads"]["push"][key].get<double>(), 1,
          1e-5)
          << key;
    }
  }
}

TEST_F(Mpirun, RanksWithoutSolidWaitForTheOthers) {
  write_image(folder / "two.mha",
              make_image({1, 1, 2}, {1, 1, 1}, [](Index, Index, Index z) { return 1 + z; }));
  const std::string two =
      solve + "--probe-grid 1 --set image.file=two.mha --set load.push.measured.file=none.csv";
  const auto split = result_of(4, two);
  EXPECT_EQ(split["work"]["ranks"].size(), 2);
  EXPECT_NEAR(split["loads"]["push"]["reactions"]["top"][2],
              result_of(0, two)["loads"]["push"]["reactions"]["top"][2], 1e-6);
}

TEST_F(Mpirun, AFitGivesOneAnswerHoweverItIsShared) {
  const auto alone = result_of(0, "fit case.toml");
  const auto spread = result_of(4, "fit case.toml");
  expect_same_fit(spread, alone);
  EXPECT_EQ(spread["work"]["ranks"][3]["elements"], alone["model"]["elements"]);
  expect_same_fit(result_of(3, "fit case.toml --set solver.split=true"), alone);
  expect_same_fit(result_of(2, "fit case.toml --set solver.method=substructure"), alone);
  expect_same_fit(result_of(2, "fit case.toml --set solver.method=direct"), alone);
  EXPECT_FALSE(exists(folder / "4/run.steps") || exists(folder / "4/run.steps.3"));
}

TEST_F(Mpirun, ASplitFitFollowsMeasuredBoundariesAndWindows) {
  // The data are values at points, so reading them as windows triples their noise.
  const std::string fit =
      "fit case.toml --set load.push.boundary.top.displacement=measured "
      "--set load.push.measured.window=1 --set load.push.measured.sigma=0.0003 --set "
      "material.soft.nu=0.35 --set material.hard.nu=0.25";
  expect_same_fit(result_of(2, fit + " --set solver.split=true"), result_of(0, fit));
}

TEST_F(Mpirun, ASplitFitHasTheSamePlatensAndTheSameBudget) {
  const std::string fit =
      "fit case.toml --set 'load.push.boundary.top.displacement={z=\"platen\"}' "
      "--set image.spacing_error=0.01";
  const auto alone = result_of(0, fit);
  const auto split = result_of(3, fit + " --set solver.split=true");
  expect_same_fit(split, alone);
  const auto& expected = alone["parameters"]["hard.E"];
  for (const auto& [part, error] : expected["budget"].items()) {
    EXPECT_NEAR(split["parameters"]["hard.E"]["budget"][part], error,
                0.02 * expected["total_std"].get<double>())
        << part;
  }
}

TEST_F(Mpirun, ASweepHasTheSameRows) {
  const std::string sweep =
      "sweep case.toml --grid 3 --set material.soft.nu=0.35 --set material.hard.nu=0.25 ";
  const auto forces = [&](int ranks, const std::string& more) -> Eigen::ArrayXd {
    result_of(ranks, sweep + more);
    const Table table = read_table(folder / fmt::format("{}/sweep.csv", ranks), {{"push.top.fz"}});
    return Eigen::ArrayXd::Map(table.columns[0].data(), std::ssize(table.lines));
  };
  const Eigen::ArrayXd alone = forces(0, "");
  ASSERT_EQ(alone.size(), 9);
  for (const char* more : {"--set solver.split=true", "--set search.evaluation=full"})
    EXPECT_LT((forces(2, more) / alone - 1).abs().maxCoeff(), 1e-3) << more;
}

TEST_F(Mpirun, AStoppedFitResumesToTheSameBits) {
  for (const std::string split : {"true", "false"}) {
    const std::string fit =
        "fit case.toml --set search.population=3000 --set solver.split=" + split;
    const auto whole = result_of(2, fit);
    std::filesystem::remove_all(folder / "2");
    // The second rank is killed when it has stored a few steps, so the first may be ahead of it.
    folder.write("wrapper", "echo $$ >process.$OMPI_COMM_WORLD_RANK\nexec \"$@\"\n");
    const auto kill_second = [&, writes = 0](const std::string& file, pid_t /*mpirun*/) mutable {
      if (file == "run.steps.1" && ++writes == 8)
        kill(std::stoi(folder.read("process.1")), SIGKILL);
    };
    EXPECT_NE(watch_voxfit(folder, fit + " -o 2" + flags, "2", kill_second, mpirun(2, "sh wrapper"))
                  .status,
              0);
    // Wherever this limit falls, and also where the run ends before it, the answer must be the
    // same.
    const Outcome stopped = run(2, fit + " -o 2 --resume --time-limit 0.1s");
    EXPECT_THAT(stopped.status, testing::AnyOf(0, 3)) << stopped.error;
    EXPECT_GT(read_json(folder, "2/result.json")["work"]["resumed_steps"], 0);
    EXPECT_EQ(result_of(2, fit + " --resume")["parameters"], whole["parameters"]);
    EXPECT_THAT(run(2, fit + " -o 2 --resume").out, testing::StartsWith("nothing to resume"));
  }
}

TEST_F(Mpirun, AFailureOnAnyRankEndsAllWithOneMessage) {
  result_of(3, solve);
  const std::string earlier = folder.read("3/result.json");
  expect_one_message(run(3, solve + "-o 3 --set image.file=none.mha"), 2, "none.mha");
  for (const int rank : {0, 2}) {
    folder.write(
        "wrapper",
        fmt::format("[ $OMPI_COMM_WORLD_RANK = {} ] && exec \"$@\" --memory 1M\nexec \"$@\"\n",
                    rank));
    expect_one_message(run(3, solve + "-o 3", "sh wrapper"), 2,
                       rank == 0 ? "voxfit: case.toml" : "voxfit: rank 2: case.toml");
  }
  EXPECT_EQ(folder.read("3/result.json"), earlier);
  EXPECT_FALSE(exists(folder / "3/.voxfit-staging"));
}

TEST_F(Mpirun, OnlyTheFirstRankSpeaks) {
  EXPECT_EQ(run(2, "check case.toml").out, run(0, "check case.toml").out);
  const Outcome unsolved = run(2, solve + "-o out --set solver.max_iterations=1");
  EXPECT_EQ(unsolved.status, 3);
  EXPECT_EQ(unsolved.out.find("NOT CONVERGED"), unsolved.out.rfind("NOT CONVERGED"));
  EXPECT_THAT(run(2, solve + "-o out --set solver.method=direct").error,
              HasSubstr("only the first rank"));
}

}  // namespace
}  // namespace voxfit::test
