// Whatever devices, memory and interruptions a job meets, its answer stays the same.
#include <latch>

#include "src/app/devices.hpp"
#include "src/job/scheduler.hpp"
#include "src/studies/fit.hpp"
#include "src/studies/solve.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/checking_device.hpp"
#include "tests/support/fake_clock.hpp"

namespace voxfit::test {
namespace {

using namespace std::chrono_literals;

TEST(Scheduler, DealsEveryItemOnceInPoolsThatFit) {
  std::vector<int> visits(2001);
  Scheduler({64, 32, 16}, 16, FakeClock::now)
      .deal(visits.size(), [&](Index device, Index first, Index count) {
        EXPECT_LE(count, Index{64} >> device);
        EXPECT_EQ(first % 16, 0);
        FakeClock::advance(count * 1ms);
        for (Index i = first; i < first + count; ++i) ++visits[i];
      });
  EXPECT_THAT(visits, testing::Each(1));
}

TEST(Scheduler, GivesEachDeviceTheShareOfItsSpeed) {
  constexpr std::array time_per_item{400us, 100us, 3200us};
  constexpr std::array shares{8 / 41.0, 32 / 41.0, 1 / 41.0};
  constexpr Index many = 4100;
  Scheduler scheduler({many, many, many}, 1, FakeClock::now);

  // A device holds its first pool until all have one, whichever thread starts first.
  const auto first_pools = [&](Index items) {
    std::latch all_busy(3);
    std::array<Index, 3> pools{};
    std::array<Index, 3> left{};
    scheduler.deal(items, [&](Index device, Index first, Index count) {
      FakeClock::advance(count * time_per_item[device]);
      if (pools[device] > 0) return;
      pools[device] = count;
      left[device] = items - first;
      all_busy.arrive_and_wait();
    });
    return std::pair(pools, left);
  };
  EXPECT_THAT(first_pools(3).first, testing::Each(1)) << "no speed is known yet";
  const auto [pools, left] = first_pools(many);
  for (Index device = 0; device < 3; ++device)
    EXPECT_NEAR(pools[device], shares[device] * static_cast<double>(left[device]), 1) << device;

  // The fastest device finishes both items before either other would finish one.
  scheduler.deal(2, [&](Index device, Index /*first*/, Index count) {
    FakeClock::advance(count * time_per_item[device]);
    EXPECT_EQ(device, 1);
  });
}

TEST(Scheduler, PassesOnAFailure) {
  const auto fail_late = [](Index /*device*/, Index first, Index /*count*/) {
    if (first > 20) throw kernels::DeviceError("lost");
  };
  EXPECT_THROW(Scheduler({4, 4}, 1, FakeClock::now).deal(100, fail_late), kernels::DeviceError);
}

/// Three checking back ends: a slow one first, a fast one, and one with room for the least batch.
class UnequalDevices : public testing::Test {
 protected:
  std::array<std::size_t, 3> launches{};
  std::unique_ptr<kernels::Device> alone = open_checking();
  std::unique_ptr<kernels::Device> slow =
      open_checking({.shuffle_seed = 2, .launch_time = 4us, .launches = launches.data()});
  std::unique_ptr<kernels::Device> fast =
      open_checking({.shuffle_seed = 3, .launches = &launches[1]});
  std::unique_ptr<kernels::Device> small =
      open_checking({.shuffle_seed = 4, .memory = 900'000, .launches = &launches[2]});
  Job shared{.helpers = {fast.get(), small.get()}, .now = FakeClock::now};

  void TearDown() override { EXPECT_THAT(launches, testing::Each(testing::Gt(0))); }
};

TEST_F(UnequalDevices, AFitOnFullSolvesDoesNotDependOnTheDealing) {
  const Analysis analysis = two_bars(
      {"search={evaluation='full',population=70,generations=1}",
       "load.push.boundary.top.reaction={z=-12,sigma=0.1}",
       "load.side.boundary.a={face='x-',displacement={x=0}}",
       "load.side.boundary.b={face='x+',displacement={x=-0.001},reaction={x=-40,sigma=0.2}}"});
  const FitResult expected = fit(analysis, *alone);
  for (const FitResult& result :
       {fit(analysis, *slow, shared), fit(analysis, *alone, {.spare_memory = 0})}) {
    EXPECT_EQ(result.search.population, expected.search.population);
    EXPECT_EQ(result.materials, expected.materials);
    EXPECT_EQ(result.iterations, expected.iterations);
  }
}

TEST_F(UnequalDevices, ASweepDoesNotDependOnTheDealing) {
  const Analysis analysis = two_bars({"material.a.nu=0.3"});
  const Design design = Design::sobol(analysis.problem, 20001);
  SweepResult result;
  const Eigen::MatrixXd expected = rows_of(analysis, design, *alone, result);
  EXPECT_TRUE(rows_of(analysis, design, *slow, result, shared) == expected);
  EXPECT_EQ(result.device, "checking,checking,checking");
  EXPECT_TRUE(rows_of(analysis, design, *alone, result, {.spare_memory = 0}) == expected);
}

TEST_F(UnequalDevices, TheLoadsOfASolveDoNotDependOnTheDealing) {
  std::vector<std::string> overrides{"material.a.nu=0.3"};
  for (int l = 0; l < 12; ++l) {
    overrides.push_back(
        fmt::format("load.l{}.boundary={{a={{face='z-',displacement={{x=0,y=0,z=0}}}},b={{face='z+'"
                    ",force=[1,{},2]}}}}",
                    l, l));
  }
  const Analysis analysis = two_bars(overrides);
  const auto materials = analysis.problem.parameters.materials(Eigen::Vector2d(0.1, 0.8));
  const SolveResult expected = solve(analysis, materials, *alone);
  const SolveResult result = solve(analysis, materials, *slow, shared);
  EXPECT_EQ(result.full_solves, 13);
  for (Index l = 0; l < 13; ++l)
    EXPECT_EQ(relative_difference(result.loads[l].displacements, expected.loads[l].displacements),
              0);
}

TEST(Journal, UsesTheStepsBeforeADamagedOrDifferentOne) {
  const Scratch folder;
  const auto run = [&](bool resume, Checksum last_key) {
    Journal journal(folder / "steps", 7, resume);
    const Job job{.journal = &journal};
    int worked = 0;
    for (const Checksum key : {1U, 2U, last_key}) {
      std::vector<double> values;
      job.once(
          key, [&] { ++worked, values.assign(100'000, key); }, values);
      EXPECT_EQ(values, std::vector<double>(100'000, key));
    }
    return worked;
  };
  EXPECT_EQ(run(false, 3), 3);
  EXPECT_EQ(run(true, 3), 0);
  EXPECT_EQ(run(true, 4), 1);
  std::string bytes = folder.read("steps");
  folder.write("steps", bytes.substr(0, bytes.size() - 1));
  EXPECT_EQ(run(true, 4), 1);
  bytes[bytes.size() / 2] ^= 1;
  folder.write("steps", bytes);
  EXPECT_EQ(run(true, 4), 2);
  EXPECT_EQ(run(true, 4), 0);
  EXPECT_EQ(run(false, 4), 3);
}

TEST(Journal, ThatStartedLateRepeatsOnlyTheStepsBefore) {
  const Scratch folder;
  // Returns the steps that it worked on.
  const auto run = [&](Checksum steps, std::optional<Checksum> first_stored = {}) {
    Journal journal(folder / "steps", 7, !first_stored);
    const Job job{.journal = &journal};
    std::vector<Checksum> worked;
    if (first_stored) journal.start_after([&] { return worked.back() < *first_stored; });
    for (Checksum key = 0; key < steps; ++key) {
      Checksum value = 99;
      job.once(
          key, [&] { value = worked.emplace_back(key); }, value);
      EXPECT_EQ(value, key);
    }
    EXPECT_FALSE(journal.diverged());
    return worked;
  };
  using Keys = std::vector<Checksum>;
  EXPECT_EQ(run(4, 2), Keys({0, 1, 2, 3}));
  EXPECT_EQ(run(1), Keys({0}));
  EXPECT_EQ(run(6), Keys({0, 1, 4, 5}));
  EXPECT_EQ(run(7), Keys({0, 1, 6}));
  // A run that was stopped before its journal started leaves the next one to store everything.
  EXPECT_EQ(run(2, 5), Keys({0, 1}));
  EXPECT_EQ(folder.read("steps"), "");
  EXPECT_EQ(run(3), Keys({0, 1, 2}));
  EXPECT_EQ(run(4), Keys({3}));
}

/// Stops the fit again and again, each time a few steps later, and resumes it on other threads.
void expect_resumable(const Analysis& analysis) {
  const Scratch folder;
  Index lines = 0;
  const FitResult expected =
      fit(analysis, *kernels::open_cpu(), {[&](const std::string&) { ++lines; }});
  EXPECT_TRUE(expected.converged);
  Index repeated = 0;
  for (int attempt = 0;; ++attempt) {
    Journal journal(folder / "steps", 0, true);
    const Job job{.progress =
                      [&](const std::string&) {
                        if (journal.steps() >= journal.recalled() + 7)
                          throw std::range_error("stopped");
                        ++repeated;
                      },
                  .journal = &journal};
    try {
      const FitResult result = fit(analysis, *kernels::open_cpu(1 + attempt % 2), job);
      EXPECT_GT(attempt, 1);
      EXPECT_FALSE(journal.diverged());
      EXPECT_EQ(repeated, lines) << "work was done twice";
      EXPECT_EQ(result.materials, expected.materials);
      EXPECT_EQ(result.parameters[0].std, expected.parameters[0].std);
      EXPECT_EQ(result.search.population, expected.search.population);
      EXPECT_EQ(result.front, expected.front);
      EXPECT_EQ(result.iterations, expected.iterations);
      EXPECT_TRUE(result.posterior.value_or(Posterior{}).genes ==
                  expected.posterior.value_or(Posterior{}).genes);
      return;
    } catch (const std::range_error&) {
      continue;
    }
  }
}

TEST(Resume, APosteriorAndAFront) {
  expect_resumable(
      block_analysis(with_rival_load({"search={algorithm='nsga2',samples=100,population=24}"})));
}

TEST(Resume, FullSolvesUnderARobustLoss) {
  expect_resumable(block_analysis({"search={evaluation='full',population=12,generations=12}",
                                   "load.push.measured={file='a',loss='cauchy'}"}));
}

TEST(Resume, MeasuredBoundaries) {
  expect_resumable(block_analysis({"load.push.boundary.top.displacement='measured'"}));
}

TEST(Resume, PlatensAndSeveralLoads) {
  expect_resumable(
      block_analysis(with_rival_load({"load.push.boundary.top.displacement={z='platen'}"})));
}

TEST(Deadline, ThatCutsAMapShortIsNotBlamedOnTheData) {
  const Job job{.progress =
                    [](const std::string& line) {
                      if (line.starts_with("round 1 of the map")) FakeClock::advance(2s);
                    },
                .deadline = FakeClock::now() + 1s,
                .now = FakeClock::now};
  const FitResult result =
      fit(block_analysis({"material.soft.E.map=1"}), *kernels::open_cpu(), job);
  EXPECT_FALSE(result.converged);
  EXPECT_THAT(texts_of(result.warnings), testing::Contains(testing::HasSubstr("time ran out")));
  EXPECT_THAT(texts_of(result.warnings),
              testing::Each(testing::Not(testing::HasSubstr("no data"))));
}

/// Each look at the deadline takes a second, so a long loop that never looks would end in time.
TEST(Deadline, IsHeededByThePolishesAndTheChecks) {
  const auto cpu = kernels::open_cpu();
  const Analysis analysis = block_analysis();
  Index looks = 0;
  Job job{.deadline = FakeClock::now() + 1s, .now = FakeClock::now, .heed = [&] { ++looks; }};
  const FitResult whole = fit(analysis, *cpu, job);
  EXPECT_GT(looks, 300);
  for (const Index last : {looks / 4, looks / 2, looks - 5}) {
    job.deadline = FakeClock::now() + std::chrono::seconds(last);
    job.heed = [] { FakeClock::advance(1s); };
    const FitResult result = fit(analysis, *cpu, job);
    EXPECT_TRUE(result.out_of_time && !result.converged) << last;
    EXPECT_LT(FakeClock::now() - job.deadline, 40s) << last;
    EXPECT_LE(result.full_solves, whole.full_solves);
  }
}

TEST(Downloads, OfAFitOnAGpuAreAFewFields) {
  Example example = block_example();
  example.specimen = [] {
    return make_image({12, 12, 60}, {0.5, 0.5, 0.1},
                      [](Index x, Index, Index z) { return 1 + (x + z / 5) / 12; });
  };
  example.probe_spacing = 1.5;
  const VirtualExperiment experiment = run_experiment(example, *kernels::open_cpu());
  const Analysis analysis = set_up(experiment.spec, experiment.inputs);
  const Scratch folder;
  Journal journal(folder / "steps", 0, false);
  std::size_t bytes = 0;
  const FitResult result =
      fit(analysis, *open_checking({.downloaded = &bytes}), {.journal = &journal});
  EXPECT_TRUE(result.converged);
  EXPECT_GT(result.full_solves, 12);
  EXPECT_LT(bytes, 8 * sizeof(fem::Field::value_type) * analysis.problem.mesh().node_count());
}

TEST(Deadline, StopsEveryKindOfWorkWithAResultThatSaysSo) {
  const auto cpu = kernels::open_cpu();
  for (const std::string search : {"{}", "{evaluation='full',population=8,generations=3}",
                                   "{algorithm='nsga2',samples=50,population=16}"}) {
    const Analysis analysis = block_analysis(with_rival_load({"search=" + search}));
    Index lines = 0;
    const Job patient{.progress = [&](const std::string&) { ++lines; },
                      .deadline = FakeClock::now() + 1s,
                      .now = FakeClock::now};
    EXPECT_FALSE(fit(analysis, *cpu, patient).out_of_time);
    for (const Index last : {Index{0}, Index{40}, lines / 3, 2 * lines / 3}) {
      // Each line of progress takes a second.
      const Job job{.progress = [](const std::string&) { FakeClock::advance(1s); },
                    .deadline = FakeClock::now() + std::chrono::seconds(last) - 1ms,
                    .now = FakeClock::now};
      const FitResult result = fit(analysis, *cpu, job);
      EXPECT_TRUE(result.out_of_time && !result.converged) << search << last;
      EXPECT_THAT(texts_of(result.warnings), testing::Contains(testing::HasSubstr("time limit")));
      for (const Estimate& estimate : result.parameters) EXPECT_GT(estimate.value, 0);
    }
  }
}

}  // namespace
}  // namespace voxfit::test
