#include "src/correlation/dvc.hpp"

#include "tests/support/assembled.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

const Eigen::Array3d wave_shift(2.3, -1.4, 0.6);
const Eigen::Array3d wave_strain(0.004, 0.004, -0.012);

/// Waves that never repeat, moved by so many times the shift and the strain.
Image scan_of_waves(double amount) {
  constexpr int side = 26;
  Image scan{.size = {side, side, side}, .spacing = Point{1, 1, 1}};
  auto& greys = scan.voxels.emplace<std::vector<double>>();
  for (int i = 0; i < side * side * side; ++i) {
    const Eigen::Array3d at =
        (Eigen::Array3i(i % side, i / side % side, i / side / side).cast<double>() -
         amount * wave_shift) /
        (1 + amount * wave_strain);
    greys.push_back(10 + (0.35 * at + 0.01 * at * at).sin().sum() + std::sin(0.3 * at.sum()));
  }
  return scan;
}

Analysis waves_on(kernels::Device& device) {
  const Case spec = parse_case(R"(image.file = "a"
material.all = { grey = [0, 99], E = 1, nu = 0.3 }
load.a.measured = { scan = "b", window = 11, step = 4 }
load.a.boundary.bottom = { face = "z-", displacement = { z = 0 } })",
                               "");
  const Arrays scans{{"a", scan_of_waves(0)}, {"b", scan_of_waves(1)}};
  const Inputs inputs = read_inputs(spec, scans);
  return set_up(spec, inputs, segment_inputs(spec, inputs), {}, {&device});
}

TEST_P(OnDevice, WindowsAndBlocksFollowAKnownMotion) {
  const Analysis analysis = waves_on(device());
  const Experiment& load = analysis.problem.experiments[0];
  EXPECT_EQ(load.dvc->failures(), 0);
  double squares = 0;
  for (const DvcPoint& point : load.dvc->points) {
    const Eigen::Vector3d expected = wave_shift + wave_strain * (point.position.array() - 0.5);
    squares += (point.displacement - expected).squaredNorm();
  }
  EXPECT_LT(std::sqrt(squares / static_cast<double>(load.dvc->points.size())), 0.01);
  const auto strained = [&](double amount) {
    const fem::Field field = field_of(load.mesh(), [&](const auto& x) -> Eigen::Vector3d {
      return amount * wave_strain * x.array();
    });
    return load.observation->misfit(load.observation->sample(load.mesh(), field)).sigma[0];
  };
  EXPECT_LT(strained(1), 0.05 * strained(0));
}

TEST(GreyBlocks, TheAdjointIsTheTransposeOfTheirWhitenedSamples) {
  const Analysis analysis = waves_on(*kernels::open_cpu(1));
  const Observation& greys = *analysis.problem.experiments[0].observation;
  const fem::Mesh& mesh = analysis.problem.mesh();
  const fem::Field field =
      field_of(mesh, [](const auto& x) -> Eigen::Vector3d { return x.reverse().array().sin(); });
  const Eigen::VectorXd weights = Eigen::ArrayXd::LinSpaced(greys.size(), 0, 500).cos();
  const Whitening whitening = greys.whitening_at(Eigen::VectorXd::Zero(greys.size()));
  const fem::Field source = greys.adjoint_source(mesh, whitening.transposed(weights));
  double work = 0;
  for (Index i = 0; i < 3 * field.size(); ++i) work += source[i / 3][i % 3] * field[i / 3][i % 3];
  EXPECT_NEAR(work / weights.dot(whitening.whiten(greys.sample(mesh, field)).col(0)), 1, 1e-9);
}

}  // namespace
}  // namespace voxfit::test
