// The program as a scheduler meets it: killed, signalled, and limited in time and memory.
#include <csignal>
#include <regex>

#include "src/examples/specimens.hpp"
#include "tests/support/program.hpp"

namespace voxfit::test {
namespace {

using testing::HasSubstr;

class Jobs : public testing::Test {
 protected:
  void SetUp() override {
    Example example = find_example("trabecular");
    example.specimen = [] { return trabecular_bone(32); };
    write_example(example, folder / "", *kernels::open_cpu());
  }

  Outcome run(const std::string& arguments) const { return run_voxfit(folder, arguments + flags); }

  Outcome watch(const std::string& arguments, const std::string& output,
                const Watcher& watcher) const {
    return watch_voxfit(folder, arguments + flags, output, watcher);
  }

  /// All that does not tell how the run went.
  nlohmann::json answer(const std::string& output) const {
    nlohmann::json json = read_json(folder, output + "/result.json");
    for (const char* key : {"seconds", "resumed_steps", "peak_memory"}) json["work"].erase(key);
    for (const std::string name : json["files"]) {
      if (name.ends_with(".csv")) json["tables"][name] = checksum(folder.read(Path(output) / name));
    }
    return json;
  }

  /// Kills the command at 20 moments, from the first thing that it does to a file to the last.
  void expect_to_survive_kills(const std::string& command) const {
    int events = 0;
    ASSERT_EQ(
        watch(command + " -o whole", "whole", [&](const std::string&, pid_t) { ++events; }).status,
        0);
    int resumed = 0;
    for (int moment = 0; moment < 20; ++moment) {
      std::filesystem::remove_all(folder / "out");
      int left = 1 + moment * (events - 1) / 19;
      watch(command + " -o out --resume", "out", [&](const std::string&, pid_t process) {
        if (--left == 0) kill(process, SIGKILL);
      });
      const Outcome outcome = run(command + " -o out --resume");
      ASSERT_EQ(outcome.status, 0) << outcome.error;
      EXPECT_EQ(answer("out"), answer("whole"));
      EXPECT_FALSE(exists(folder / "out/run.steps") || exists(folder / "out/.voxfit-staging"));
      resumed += read_json(folder, "out/result.json")["work"]["resumed_steps"] > 0 ? 1 : 0;
    }
    EXPECT_GE(resumed, 5);
  }

  Scratch folder;
  const std::string flags = " --device cpu --no-fields";
  /// Would run for minutes.
  const std::string endless = "fit case.toml -o out --set search.population=1000000 ";
};

TEST_F(Jobs, AFitThatIsKilledResumesToTheSameBits) {
  expect_to_survive_kills("fit case.toml --set search.samples=500");
}

TEST_F(Jobs, ASweepThatIsKilledResumesToTheSameBits) {
  expect_to_survive_kills("sweep case.toml --sobol 60000");
}

TEST_F(Jobs, ASignalLeavesACheckpointThatOtherInputsCannotUse) {
  for (const auto& [signal, name] : {std::pair(SIGINT, "SIGINT"), {SIGTERM, "SIGTERM"}}) {
    // Once only, since a second signal would stop it at once. Signal 0 is none.
    const Outcome outcome = watch(endless + "--resume", "out",
                                  [own = signal](const std::string& file, pid_t process) mutable {
                                    if (file == "run.steps") kill(process, std::exchange(own, 0));
                                  });
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.error, HasSubstr(fmt::format("stopped by {}", name)));
  }
  const std::string checkpoint = folder.read("out/run.h5") + folder.read("out/run.steps");
  const auto expect_refusal = [&](const std::string& arguments, const std::string& cause) {
    const Outcome outcome = run(arguments + " --resume");
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.error, HasSubstr(cause));
  };
  expect_refusal(endless + "--seed 1", "other inputs");
  expect_refusal("sweep case.toml -o out --grid 2 --set search.population=1000000", "other inputs");
  const std::string measured = folder.read("measured.csv");
  folder.write("measured.csv", measured.substr(0, measured.rfind('\n', measured.size() - 2) + 1));
  expect_refusal(endless, "other inputs");
  EXPECT_TRUE(folder.read("out/run.h5") + folder.read("out/run.steps") == checkpoint);
  folder.write("out/run.h5", checkpoint.substr(0, 900));
  expect_refusal(endless, "is damaged");
}

TEST_F(Jobs, ATimeLimitIsExitThreeAndCanBeResumed) {
  for (const std::string command : {"fit case.toml", "sweep case.toml --grid 9"}) {
    ASSERT_EQ(run(command + " -o whole").status, 0);
    const Outcome stopped = run(command + " -o out --time-limit 0.001s");
    EXPECT_EQ(stopped.status, 3);
    EXPECT_THAT(stopped.error, HasSubstr("the time limit stopped the run"));
    EXPECT_EQ(read_json(folder, "out/result.json")["out_of_time"], true);
    EXPECT_EQ(run(command + " -o out --resume --time-limit 2h").status, 0);
    EXPECT_EQ(answer("out"), answer("whole"));
    EXPECT_THAT(run(command + " -o out --resume").out, HasSubstr("nothing to resume"));
  }
}

TEST_F(Jobs, AFolderTakesOneRunAtATime) {
  const OutputFolder taken(folder / "out");
  const Outcome outcome = run("fit case.toml -o out");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.error, HasSubstr("another voxfit"));
}

TEST_F(Jobs, FullSolvesStayWithinAQuarterMoreThanTheStatedMinimum) {
  const std::string settings =
      "case.toml --set \"search={evaluation='full',population=48,generations=1}\"";
  const std::string description = run("check " + settings).out;
  std::smatch stated;
  ASSERT_TRUE(std::regex_search(description, stated, std::regex("minimum of ([0-9]+) MiB")));
  const int minimum = std::stoi(stated[1]);
  ASSERT_EQ(run(fmt::format("fit {} -o out --memory {}K", settings, minimum * 1280)).status, 0);
  EXPECT_LT(read_json(folder, "out/result.json")["work"]["peak_memory"], minimum * 1.25);
  ASSERT_EQ(run("fit " + settings + " -o whole").status, 0);
  EXPECT_EQ(answer("out"), answer("whole"));

  const Outcome refusal = run(fmt::format("fit {} -o small --memory {}M", settings, minimum - 1));
  EXPECT_EQ(refusal.status, 2);
  EXPECT_THAT(refusal.error, testing::AllOf(HasSubstr(fmt::format("needs about {} MiB", minimum)),
                                            HasSubstr("image.coarsen = 2")));
  EXPECT_FALSE(exists(folder / "small"));
}

}  // namespace
}  // namespace voxfit::test
