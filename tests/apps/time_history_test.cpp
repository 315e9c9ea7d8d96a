#include "tests/support/program.hpp"

namespace voxfit::test {
namespace {

using testing::HasSubstr;

/// A wave takes 1e-5 s along the rod, which the force stretches by 0.01 mm.
class TimeHistory : public testing::Test {
 protected:
  void SetUp() override {
    write_image(folder / "rod.mha",
                make_image({1, 1, 50}, {1, 1, 1}, [](Index, Index, Index) { return 1; }));
    folder.write("case.toml", R"(image = { file = "rod.mha", origin = [0, 0, 0.5] }
material.bone = { label = 1, E = 50000, nu = 0, mass_density = 2e-9 }
[load."a&b"]
boundary.foot = { face = "z-", displacement = { x = 0, y = 0, z = 0 } }
boundary.tip = { face = "z+", force = [0, 0, 10] }
time = { step = 1e-7, steps = 250, fields_every = 100 }
)");
    folder.write("points.csv", "x,y,z\n0,0,50\n9,9,9\n");
  }

  Outcome run(const std::string& arguments) const {
    return run_voxfit(folder, arguments + " --device cpu --threads 1");
  }

  Scratch folder;
};

TEST_F(TimeHistory, WritesProbesAndReactionsForEveryStepAndASeries) {
  const Outcome outcome = run("solve case.toml -o out --probe points.csv");
  ASSERT_EQ(outcome.status, 0) << outcome.error;
  EXPECT_THAT(folder.read("out/a&b.probe.csv"),
              testing::StartsWith("t,x,y,z,ux,uy,uz\n1e-07,0,0,50,"));
  const Table probes = read_table(folder / "out/a&b.probe.csv", {{"t"}, {"uz"}});
  ASSERT_EQ(probes.lines.size(), 500);
  EXPECT_NEAR(probes.columns[0][398], 2e-5, 1e-12);
  EXPECT_NEAR(probes.columns[1][398], 0.02, 0.03 * 0.02);
  EXPECT_TRUE(std::isnan(probes.columns[1][399]));

  const Table steps =
      read_table(folder / "out/a&b.reactions.csv",
                 {{"foot.fz"}, {"kinetic_energy"}, {"strain_energy"}, {"load_work"}});
  ASSERT_EQ(steps.lines.size(), 250);
  // The foot feels nothing until the wave is there, and then twice the force.
  EXPECT_NEAR(steps.columns[0][70], 0, 0.01);
  EXPECT_NEAR(Eigen::VectorXd::Map(&steps.columns[0][120], 130).mean(), -20, 0.3);
  EXPECT_NEAR(steps.columns[1][99] + steps.columns[2][99], steps.columns[3][99], 1e-5);

  EXPECT_THAT(folder.read("out/a&b.pvd"), HasSubstr(R"(file="a&amp;b.step200.vti")"));
  EXPECT_NEAR(read_vti_array(folder.read("out/a&b.step200.vti"), "displacement").back(),
              probes.columns[1][398], 1e-8);
  const auto result = read_json(folder, "out/result.json");
  EXPECT_EQ(result["files"].size(), 8);
  EXPECT_EQ(result["loads"]["a&b"]["time"]["steps"], 250);
  EXPECT_EQ(result["loads"]["a&b"]["reactions"]["foot"][2], steps.columns[0].back());
}

TEST_F(TimeHistory, ADampedRampSettlesAtTheStaticAnswer) {
  const Outcome outcome =
      run("solve case.toml -o out --no-fields --probe points.csv --set solver.method=direct --set "
          "'load.\"a&b\".time="
          "{step=2e-6, steps=400, amplitude=[[1e-5, 0], [1e-4, 0.5]], damping={mass=1e5, "
          "stiffness=1e-6}}'");
  ASSERT_EQ(outcome.status, 0) << outcome.error;
  const Eigen::MatrixXd u = read_displacements(folder / "out/a&b.probe.csv");
  EXPECT_EQ(u(6, 2), 0);
  EXPECT_NEAR(u(798, 2), 0.005, 1e-8);
  EXPECT_FALSE(exists(folder / "out/a&b.pvd"));
}

TEST_F(TimeHistory, SaysSoWhereItIsCutShort) {
  const Outcome outcome = run("solve case.toml -o out --time-limit 0 --set solver.method=direct");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.error, HasSubstr("stopped after 1 of its 250 steps"));
}

TEST_F(TimeHistory, RefusesWhatItCannotDo) {
  for (const auto& [setting, message] : std::vector<std::pair<std::string, std::string>>{
           {"material.bone={label=1, E=1, nu=0}", "needs a 'mass_density'"},
           {R"(load."a&b".time.amplitude=[[1, 0], [1, 1]])", "times must rise"},
           {R"(load."a&b".time.step=0)", "step"},
           {R"(load."a&b".time.damping={mass=-1})", "0 or more"},
           {R"(load."a&b".time.steps=9000000)", "limit is 10000"},
           {R"(load."a&b".boundary.foot.reaction={z=1})", "only solved"},
           {"solver.method=relaxation", "no time history"}}) {
    const Outcome outcome = run(fmt::format("solve case.toml -o out --set '{}'", setting));
    EXPECT_EQ(outcome.status, 2) << setting;
    EXPECT_THAT(outcome.error, HasSubstr(message));
  }
  EXPECT_THAT(run("check case.toml --set material.bone.mass_density=1900").error,
              HasSubstr("denser than any matter"));
  EXPECT_THAT(run("sweep case.toml -o out --grid 2").error, HasSubstr("only `voxfit solve`"));
}

}  // namespace
}  // namespace voxfit::test
