#include "fem/mechanics/elasticity.hpp"

namespace voxfit::fem {

Eigen::VectorXd term_constants(const Elasticity& materials) {
  Eigen::VectorXd constants(2 * materials.size());
  for (Index m = 0; m < materials.size(); ++m) {
    constants.segment<2>(2 * m) << materials[m].lambda, materials[m].mu;
  }
  return constants;
}

}  // namespace voxfit::fem
