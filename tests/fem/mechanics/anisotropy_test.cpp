// Anisotropic materials on each back end, against the assembled matrix.
#include <Eigen/Geometry>

#include "fem/mechanics/sensitivity.hpp"
#include "fem/mechanics/stress.hpp"
#include "fem/reduced/reduced_model.hpp"
#include "kernels/elasticity/orthotropic.hpp"
#include "tests/support/assembled.hpp"
#include "tests/support/on_device.hpp"
#include "tests/support/problems.hpp"

namespace voxfit::test {
namespace {

constexpr kernels::Orthotropic cortical{
    {9000, 11000, 20000}, {0.24, 0.2, 0.37}, {6300, 5600, 3500}};

Eigen::Matrix3d oblique_axes(double angle) {
  return Eigen::AngleAxisd(angle, Eigen::Vector3d(1, -2, 2) / 3).toRotationMatrix();
}

/// Two materials that differ in their axes, and an isotropic one.
fem::Terms mixed_terms() {
  fem::Terms terms;
  terms.add_anisotropic(kernels::orthotropic_entries, {oblique_axes(0.7), oblique_axes(-1.9)});
  terms.add_isotropic();
  return terms;
}

Eigen::VectorXd mixed_constants() {
  Eigen::VectorXd constants(kernels::orthotropic_entries + 2);
  constants << Eigen::VectorXd::Map(cortical.stiffness().data(), kernels::orthotropic_entries), 900,
      400;
  return constants;
}

TEST(Orthotropy, ItsStiffnessInvertsItsCompliance) {
  const auto& [young, poisson, shear] = cortical;
  const Eigen::Matrix3d compliance{{1 / young[0], -poisson[2] / young[0], -poisson[1] / young[0]},
                                   {-poisson[2] / young[0], 1 / young[1], -poisson[0] / young[1]},
                                   {-poisson[1] / young[0], -poisson[0] / young[1], 1 / young[2]}};
  const Eigen::Matrix3d normal = fem::as_matrix(cortical.stiffness()).topLeftCorner<3, 3>();
  EXPECT_TRUE((normal * compliance).isIdentity(1e-13));
  EXPECT_NEAR(cortical.determinant(), compliance.determinant() * young[0] * young[1] * young[2],
              1e-13);
}

TEST_P(OnDevice, AnisotropicProductsAreThoseOfTheAssembledMatrix) {
  const fem::Terms terms = mixed_terms();
  const fem::Elasticity materials = terms.materials(mixed_constants());
  // Packs of several materials, and of one.
  const auto in_layers = [](Index x, Index y, Index z) {
    return (x + y * y) % 11 == 3 ? 0 : 1 + z / 4;
  };
  for (const fem::Solid& solid : {random_solid({13, 9, 11}, {0.3, 0.5, 0.2}, 0.6, 3),
                                  make_solid({14, 9, 12}, {0.3, 0.5, 0.2}, in_layers)}) {
    const fem::Mesh mesh(solid);
    const Index count = mesh.node_count();
    const fem::Field u = random_field(count, 1);
    const Eigen::VectorXd product = assemble(mesh, materials) * as_vector(u, count);
    fem::Stiffness stiffness(device(), mesh);
    stiffness.update({materials}, {});

    fem::SingleVector single = kernels::zero_nodes<float>(device(), count);
    stiffness.subtract_product(upload_single(device(), u), single);
    EXPECT_LT(relative_difference(download_single(single, -stiffness.unit()), as_field(product)),
              1e-6);
    fem::DoubleVector forces = stiffness.zero_vector();
    stiffness.subtract_product({device(), u}, forces);
    EXPECT_LT(relative_difference(forces.download(), as_field(-product)), 1e-14);

    const fem::Field v = random_field(count, 2);
    const double scale = as_vector(u, count).dot(product);
    const double work = as_vector(v, count).dot(product);
    const std::vector<float> energies =
        fem::EnergyProbe(device(), mesh, materials, u).with({device(), v}).of_elements;
    EXPECT_NEAR(std::accumulate(energies.begin(), energies.end(), 0.0), work, 1e-7 * scale);
    const fem::SingleVector basis = upload_single(device(), v);
    const Eigen::MatrixXd projections =
        fem::Projector(stiffness, terms)
            .project(upload_single(device(), u), {device(), std::vector{basis.data()}});
    EXPECT_NEAR(projections.row(0).dot(mixed_constants()), work, 1e-7 * scale);
  }
}

TEST_P(OnDevice, ElementLoadsFollowHookesLaw) {
  const fem::Mesh mesh(random_solid({13, 9, 11}, {0.3, 0.5, 0.2}, 0.6, 3));
  // Its gradient is linear, and each element takes it exactly.
  const auto gradient_at = [](const Eigen::Vector3d& x) {
    return Eigen::Matrix3d{
        {3 + x.y(), x.x() - 1, 2}, {4, x.z() - 2, x.y()}, {1 - x.z(), 5, -x.x()}};
  };
  fem::DoubleVector u = kernels::zero_nodes<double>(device(), mesh.node_count());
  u.upload(field_of(
      mesh, [&](const Eigen::Vector3d& x) -> Eigen::Vector3d { return gradient_at(x / 2) * x; }));
  for (const fem::Elasticity& materials : {mixed_terms().materials(mixed_constants()),
                                           {lame(100, 0.3), lame(2000, 0.1), lame(30, 0.45)}}) {
    fem::Stiffness stiffness(device(), mesh);
    stiffness.update({materials}, {});
    const fem::ElementLoads loads = element_loads(stiffness, u, 2, 0);
    double densities = 0;
    double weighted_norms = 0;
    for (Index e = 0; e < mesh.element_count(); ++e) {
      const Eigen::Matrix3d g = gradient_at(Eigen::Vector3d(mesh.position(mesh.cells[e]).data()) +
                                            Eigen::Vector3d(0.15, 0.25, 0.1));
      const Eigen::Vector<double, 6> strain{
          g(0, 0), g(1, 1), g(2, 2), g(1, 2) + g(2, 1), g(0, 2) + g(2, 0), g(0, 1) + g(1, 0)};
      const Eigen::Vector<double, 6> stress =
          fem::as_matrix(materials[mesh.materials[e]].entries()) * strain;
      ASSERT_NEAR(loads.stresses[e], stress(4), 1e-6 * stress.norm());
      ASSERT_NEAR(loads.intensities[e] / std::sqrt(stress.dot(strain)), 1, 1e-6);
      densities += stress.dot(strain) / 2;
      weighted_norms += stress.dot(strain) / 4 * (g + g.transpose()).norm();
    }
    EXPECT_NEAR(loads.energy / (0.03 * densities), 1, 1e-12);
    EXPECT_NEAR(working_strain(stiffness, u), weighted_norms / densities, 1e-10);
  }
}

TEST_P(OnDevice, AWeightedProductScalesEachElement) {
  const fem::Mesh mesh(random_solid({13, 9, 11}, {0.3, 0.5, 0.2}, 0.6, 3));
  const fem::Field u = random_field(mesh.node_count(), 1);
  fem::Stiffness stiffness(device(), mesh);
  stiffness.update({{lame(900, 0.3), lame(20, 0.45), lame(4000, 0.1)}}, {});
  std::vector<float> factors;
  factors.reserve(mesh.element_count());
  for (const fem::MaterialId material : mesh.materials)
    factors.push_back(std::array{0.5F, -8.0F, 0.0F}[material]);
  fem::DoubleVector forces = stiffness.zero_vector();
  stiffness.subtract_weighted_product(factors, {device(), u}, forces);
  const fem::Elasticity scaled{lame(450, 0.3), lame(-160, 0.45), lame(0, 0.1)};
  EXPECT_LT(relative_difference(forces.download(), as_field(-(assemble(mesh, scaled) *
                                                              as_vector(u, mesh.node_count())))),
            1e-14);
}

TEST_P(OnDevice, TurnedOrthotropicBlocksBesideAnIsotropicOneAgreeWithAnAssembledSolve) {
  const fem::Mesh mesh(
      make_solid({12, 9, 10}, {0.4, 0.5, 0.3}, [](Index x, Index, Index) { return 1 + x / 4; }));
  const fem::Elasticity materials = mixed_terms().materials(mixed_constants());
  const std::vector ends{face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {free, 0.01, -0.03})};
  const Solved solved = solve(device(), mesh, materials, ends);
  const AssembledSolution expected = solve_assembled(mesh, materials, ends);
  EXPECT_LT(relative_difference(solved.u, expected.displacements), 2e-5);
  EXPECT_NEAR(solved.reactions[1][2], expected.reactions[1][2], -2e-5 * expected.reactions[1][2]);
  EXPECT_LE(solved.convergence.iterations, 20);
}

}  // namespace
}  // namespace voxfit::test
