// What must hold on any model, tried on random ones.
#include "src/experiment/probes.hpp"
#include "src/problem/enrichment.hpp"
#include "src/studies/fit.hpp"
#include "tests/support/assembled.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/on_device.hpp"
#include "tests/support/problems.hpp"

namespace voxfit::test {
namespace {

constexpr unsigned property_seeds = 3;
constexpr fem::Accuracy nine_digits{.tolerance = 1e-9};

/// A porous block, clamped at z- and pushed at z+ by both a displacement and a force.
struct Draw {
  explicit Draw(unsigned seed) : random(seed) {
    const Triple<Index> size{3 + random() % 4, 3 + random() % 4, 4 + random() % 4};
    solid = random_solid(size, {between(0.5, 2), between(0.5, 2), between(0.5, 2)}, 0.85, seed);
    for (auto& [modulus, poisson] : constants)
      std::tie(modulus, poisson) = std::pair(std::exp(between(4, 9)), between(-0.3, 0.45));
  }

  double between(double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  }

  fem::Elasticity materials(double stiffer = 1) const {
    fem::Elasticity all(constants.size());
    std::ranges::transform(constants, all.begin(),
                           [&](auto own) { return lame(stiffer * own.first, own.second); });
    return all;
  }

  Solved solve_scaled(kernels::Device& device, double stiffer, double longer,
                      double further) const {
    fem::Solid scaled = solid;
    for (double& edge : scaled.spacing) edge *= longer;
    const fem::Mesh mesh(scaled);
    const double force = stiffer * longer * further;
    return solve(device, mesh, materials(stiffer),
                 {face(mesh, "z-", {0, 0, 0}),
                  face(mesh, "z+", {free, free, -0.05 * further}, {3 * force, -force, 0})},
                 nine_digits);
  }

  Image image() const {
    return make_image(solid.size, solid.spacing, [&](long x, long y, long z) {
      const auto element = solid.find({x, y, z});
      return element ? 1 + solid.materials[*element] : 0;
    });
  }

  std::mt19937 random;
  fem::Solid solid;
  std::array<std::pair<double, double>, 3> constants{};
};

/// The draw's materials as three ranges, with noisy points.
struct DrawnFit {
  explicit DrawnFit(const Draw& draw) : image(draw.image()) {
    const Analysis unmeasured = analysis(image, {});
    const SolveResult truth =
        solve(unmeasured, unmeasured.problem.parameters.materials(Eigen::Vector3d(0.3, 0.7, 0.6)),
              *kernels::open_cpu(1));
    Noise noise(1e-4, 0);
    table = probe(*unmeasured.problem.specimen, truth.loads[0].displacements,
                  grid_probes(*unmeasured.problem.specimen, 1.1), noise);
  }

  static Analysis analysis(const Image& scan, const Table& rows) {
    const std::string text = R"(image.file = "scan.mha"
material.a = { label = 1, E = { min = 100, max = 10000 }, nu = { min = 0, max = 0.45 } }
material.b = { grey = [2, 3], E = { min = 100, max = 10000 }, nu = 0.3 }
load.push.boundary.bottom = { face = "z-", displacement = { x = 0, y = 0, z = 0 } }
load.push.boundary.top = { face = "z+", force = [3, -1, -20] }
)";
    const char* measured =
        rows.lines.empty() ? "" : "load.push.measured = { file = 'rows', sigma = 1e-4 }";
    return set_up(parse_case(text + measured, "case.toml"), {scan, {}, {rows}});
  }

  Image image;
  Table table;
};

TEST_P(OnDevice, TheOperatorIsSymmetricAndLeavesRigidMotionsFree) {
  for (unsigned seed = 0; seed < property_seeds; ++seed) {
    const Draw draw(seed);
    const fem::Mesh mesh(draw.solid);
    fem::Solver solver(device(), mesh);
    const auto forces_of = [&](const fem::Field& field) {
      fem::DoubleVector forces = solver.zero_vector();
      solver.stiffness().subtract_product(draw.materials(), fem::DoubleVector(device(), field),
                                          forces);
      return as_vector(forces.download(), mesh.node_count());
    };
    const fem::Field u = random_field(mesh.node_count(), seed);
    const fem::Field v = random_field(mesh.node_count(), seed + 100);
    const double energy = -forces_of(u).dot(as_vector(u, mesh.node_count()));
    EXPECT_GT(energy, 0);
    EXPECT_NEAR(forces_of(u).dot(as_vector(v, mesh.node_count())),
                forces_of(v).dot(as_vector(u, mesh.node_count())), 1e-13 * energy);

    fem::Field rigid(u.size());
    for (Index n = 0; n < mesh.node_count(); ++n) {
      Eigen::Vector3d::Map(&rigid[n][0]) =
          Eigen::Vector3d::Map(&u[0][0]) +
          Eigen::Vector3d::Map(&v[0][0]).cross(to_vector(mesh.position(n)));
    }
    EXPECT_LT(forces_of(rigid).norm(), 1e-13 * forces_of(u).norm());
  }
}

TEST_P(OnDevice, ForcesBalanceAndScaleWithModuliLengthsAndLoads) {
  for (unsigned seed = 0; seed < property_seeds; ++seed) {
    Draw draw(seed);
    const Solved plain = draw.solve_scaled(device(), 1, 1, 1);
    const Eigen::Vector3d bottom = to_vector(plain.reactions[0]);
    EXPECT_LT((bottom + to_vector(plain.reactions[1]) + Eigen::Vector3d(3, -1, 0)).norm(),
              1e-6 * bottom.norm());

    const double stiffer = std::pow(10, draw.between(-6, 6));
    const double longer = std::pow(10, draw.between(-6, 3));
    const double further = -std::pow(10, draw.between(-9, 3));
    Solved scaled = draw.solve_scaled(device(), stiffer, longer, further);
    for (Index i = 0; i < 3 * scaled.u.size(); ++i) scaled.u[i / 3][i % 3] /= further;
    EXPECT_LT(relative_difference(scaled.u, plain.u), 1e-7) << seed;
    EXPECT_LT(
        relative_difference(scaled.reactions[0], to_point(stiffer * longer * further * bottom)),
        1e-6)
        << seed;
  }
}

TEST_P(OnDevice, TurningOrMirroringTheSpecimenTurnsItsAnswer) {
  for (unsigned seed = 0; seed < property_seeds; ++seed) {
    Draw draw(seed);
    const Solved plain = draw.solve_scaled(device(), 1, 1, 1);
    // Axis a of the specimen now runs along order[a], and its x and z are reversed.
    Triple<Index> order{0, 1, 2};
    for (unsigned turn = 0; turn <= seed; ++turn) std::ranges::next_permutation(order);
    const auto moved = [&]<class T>(const Triple<T>& own) {
      Triple<T> other{};
      for (Index a = 0; a < 3; ++a) other[order[a]] = own[a];
      return other;
    };
    const fem::Solid& solid = draw.solid;
    fem::Solid turned =
        make_solid(moved(solid.size), moved(solid.spacing), [&](long x, long y, long z) {
          const Triple<long> at{x, y, z};
          const auto back = [&](Index a) {
            return static_cast<long>(solid.size[a]) - 1 - at[order[a]];
          };
          const auto element = solid.find({back(0), at[order[1]], back(2)});
          return element ? 1 + solid.materials[*element] : 0;
        });
    turned.material_count = 3;
    const fem::Mesh mesh(turned);
    const std::string axis = column_keys[order[2]];
    const Solved solved =
        solve(device(), mesh, draw.materials(),
              {face(mesh, axis + "+", {0, 0, 0}),
               face(mesh, axis + "-", moved(Triple<std::optional<double>>{free, free, 0.05}),
                    moved(Point{-3, -1, 0}))},
              nine_digits);
    const auto [x, y, z] = plain.reactions[0];
    EXPECT_LT(relative_difference(solved.reactions[0], moved(Point{-x, y, -z})), 1e-6) << seed;
    const double size = as_vector(plain.u, mesh.node_count()).norm();
    EXPECT_NEAR(as_vector(solved.u, mesh.node_count()).norm(), size, 1e-7 * size);
  }
}

TEST_P(OnDevice, SensitivitiesAreThoseOfFiniteDifferences) {
  for (unsigned seed = 0; seed < property_seeds; ++seed) {
    Draw draw(seed);
    const fem::Mesh mesh(draw.solid);
    const std::vector ends{face(mesh, "z-", {0, 0, 0}),
                           face(mesh, "z+", {free, free, -0.05}, {3, -1, 0})};
    fem::Elasticity rates = draw.materials();
    for (fem::Hooke& rate : rates)
      rate = {rate.lambda * draw.between(-1, 1), rate.mu * draw.between(-1, 1)};
    const auto assembled_at = [&](double step) {
      fem::Elasticity near = draw.materials();
      for (Index m = 0; m < near.size(); ++m)
        near[m] = {near[m].lambda + step * rates[m].lambda, near[m].mu + step * rates[m].mu};
      return as_vector(solve_assembled(mesh, near, ends).displacements, mesh.node_count());
    };
    const fem::Loading loading(mesh, ends);
    fem::Solver solver(device(), mesh);
    solver.prepare(loading, draw.materials());
    fem::DoubleVector u = solver.zero_vector();
    fem::DoubleVector derivative = solver.zero_vector();
    solver.solve(u, nine_digits);
    solver.solve_derivatives(u, {&rates, 1}, {&derivative, 1}, nine_digits);
    EXPECT_LT(relative_difference(derivative.download(),
                                  as_field((assembled_at(1e-4) - assembled_at(-1e-4)) / 2e-4)),
              1e-6)
        << seed;
  }
}

TEST_P(OnDevice, TheReducedModelIsExactAtItsOwnSnapshots) {
  for (unsigned seed = 0; seed < property_seeds; ++seed) {
    Draw draw(seed);
    const DrawnFit drawn(draw);
    const Analysis analysis = DrawnFit::analysis(drawn.image, drawn.table);
    FullProblem full(analysis.problem, device());
    ReducedProblem reduced(full);
    BasisEnrichment enrichment(reduced);
    std::vector<SolvedTrial> trials(3);
    for (SolvedTrial& trial : trials)
      trial = enrichment.solve(Genes::NullaryExpr(3, [&] { return draw.between(0, 1); }),
                               Effort::checking);
    for (const SolvedTrial& trial : trials) {
      const double deviance = reduced.deviance(trial.loads);
      EXPECT_NEAR(reduced.deviance(trial.genes), deviance, 1e-4 * deviance) << seed;
    }
  }
}

TEST_P(OnDevice, AFitIsBlindToTheOrderOfRowsAndOfVoxels) {
  Draw draw(7);
  const DrawnFit drawn(draw);
  Table shuffled = drawn.table;
  for (auto& column : shuffled.columns) std::ranges::shuffle(column, std::mt19937(1));
  const FitResult plain = fit(DrawnFit::analysis(drawn.image, drawn.table), device());
  const FitResult other = fit(
      DrawnFit::analysis(stored_otherwise(drawn.image, {2, 0, 1}, {true, false, true}), shuffled),
      device());
  ASSERT_TRUE(plain.converged && other.converged);
  for (Index j = 0; j < plain.parameters.size(); ++j) {
    const Estimate& expected = plain.parameters[j];
    EXPECT_NEAR(other.parameters[j].value, expected.value, 0.01 * expected.std);
    EXPECT_NEAR(other.parameters[j].std, expected.std, 0.01 * expected.std);
  }
}

/// The checking back end also fails the test where a buffer is left behind.
TEST(Devices, AFailedAllocationOrLaunchEndsAFitWithItsMessage) {
  const DrawnFit drawn{Draw(7)};
  const Analysis analysis = DrawnFit::analysis(drawn.image, drawn.table);
  const auto fails_with = [&](const CheckingOptions& options, const char* message) {
    EXPECT_THAT([&] { fit(analysis, *open_checking(options)); },
                testing::ThrowsMessage<kernels::DeviceError>(message));
  };
  for (std::size_t call = 1; call < 200; call += 1 + call / 3)
    fails_with({.failing_allocation = call}, "an allocation failed");
  for (std::size_t call = 1; call < 2000; call += 1 + call)
    fails_with({.failing_launch = call}, "a launch failed");
}

}  // namespace
}  // namespace voxfit::test
