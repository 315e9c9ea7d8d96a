#include "fem/reduced/projector.hpp"

#include "tests/support/assembled.hpp"
#include "tests/support/on_device.hpp"
#include "tests/support/problems.hpp"

namespace voxfit::test {
namespace {

/// With four terms, a basis goes by elements up to 18 vectors, and then by nodes.
TEST_P(OnDevice, ProjectionsAreThoseOfTheAssembledTerms) {
  fem::Solid solid = random_solid({13, 21, 7}, {0.3, 0.5, 0.2}, 0.6, 3);
  solid.material_count = 2;
  for (fem::MaterialId& material : solid.materials) material %= 2;
  const fem::Mesh mesh(solid);
  const Index count = mesh.node_count();
  fem::Terms terms;
  for (Index material = 0; material < 2; ++material) terms.add_isotropic();
  const fem::Stiffness stiffness(device(), mesh);
  const fem::Projector projector(stiffness, terms);

  constexpr Index size = 25;
  std::vector<fem::SingleVector> vectors;
  Eigen::MatrixXd fields(3 * count, size);
  for (Index i = 0; i < size; ++i) {
    vectors.push_back(upload_single(device(), random_field(count, i)));
    fields.col(i) = as_vector(download_single(vectors[i], 1), count);
  }
  Eigen::MatrixXd expected(size, terms.size());
  for (Index t = 0; t < terms.size(); ++t) {
    const fem::Elasticity unit = terms.materials(Eigen::VectorXd::Unit(4, t));
    expected.col(t) = fields.transpose() * (assemble(mesh, unit) * fields.col(0));
  }
  std::vector<const kernels::Node<float>*> basis;
  for (const fem::SingleVector& vector : vectors) {
    basis.push_back(vector.data());
    const Eigen::MatrixXd projections = projector.project(vectors[0], {device(), basis});
    EXPECT_LT((projections - expected.topRows(basis.size())).norm(), 1e-13 * expected.norm())
        << basis.size();
  }
}

}  // namespace
}  // namespace voxfit::test
