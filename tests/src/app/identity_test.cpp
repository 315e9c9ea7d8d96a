#include "src/app/identity.hpp"

#include "tests/support/cases.hpp"

namespace voxfit::test {
namespace {

Checksum identity_with(const Inputs& inputs, const std::vector<std::string>& overrides = {}) {
  const VirtualExperiment experiment = run_experiment(block_example(), *kernels::open_cpu(1));
  return identity_of(set_up(parse_case(experiment.text, "case.toml", overrides), inputs), {})
      .checksum;
}

TEST(Identity, ChangesWithAnyKeyAndAnythingThatWasRead) {
  const Inputs inputs{lopsided_block(), {}, {block_truth().table}};
  const Checksum same = identity_with(inputs);
  EXPECT_NE(identity_with(inputs, {"load.push.failure.strain=0.01"}), same);
  const std::vector<std::function<void(Inputs&)>> changes{
      [](Inputs& own) {
        Image image = own.scan.whole();
        std::get<std::vector<std::uint8_t>>(image.voxels)[0] = 2;
        own.scan = image;
      },
      [](Inputs& own) { own.scan.header().spacing.value()[1] *= 1.001; },
      [](Inputs& own) { own.scan.header().origin[2] += 1e-3; },
      [](Inputs& own) { own.scan.header().axes[0][1] = 1e-5; },
      [](Inputs& own) { own.tables[0].columns[4][7] += 1e-9; },
      [](Inputs& own) { own.tables[0].marks_failures = true; }};
  for (Index c = 0; c < changes.size(); ++c) {
    Inputs changed = inputs;
    changes[c](changed);
    EXPECT_NE(identity_with(changed), same) << c;
  }
  Inputs with_blank_lines = inputs;
  for (std::size_t& line : with_blank_lines.tables[0].lines) line *= 2;
  EXPECT_EQ(identity_with(with_blank_lines), same);
}

TEST(Identity, OfASweepChangesWithItsDesignAndItsAccuracyAlone) {
  const Analysis analysis = two_bars();
  const Design design = Design::sobol(analysis.problem, 10);
  const Design larger = Design::sobol(analysis.problem, 11);
  const Checksum same = identity_of(analysis, {}, &design).checksum;
  EXPECT_NE(identity_of(analysis, {}).checksum, same);
  EXPECT_NE(identity_of(analysis, {}, &larger).checksum, same);
  EXPECT_NE(identity_of(analysis, {.accuracy = 1e-2}, &design).checksum, same);
  EXPECT_EQ(identity_of(analysis, {.threads = 3, .time_limit = 9}, &design).checksum, same);
}

}  // namespace

}  // namespace voxfit::test
