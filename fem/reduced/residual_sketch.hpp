// An estimate of a reduced model's error for any materials, at the cost of a reduced solve.
//
// The residual is linear in the terms and the coordinates, so its products with a few random
// vectors can be projected once. Their mean square estimates its squared norm. A residual moves a
// soft material further than a stiff one, so each material's inside has its own sum, and so have
// the interfaces. Materials that share their terms count as one.
#pragma once

#include "fem/reduced/reduced_model.hpp"

namespace voxfit::fem {

class ResidualSketch {
 public:
  /// Keeps references to the projector and the reduced model, whose growth it follows.
  ResidualSketch(Device& device, const Projector& projector, const Mesh& mesh,
                 const Loading& loading, const ReducedModel& reduced, const Elasticity& typical);

  /// Proportional to the relative error in energy. It ranks sets of materials, and is no bound.
  double estimate(const Eigen::VectorXd& constants, const Eigen::VectorXd& coordinates);

 private:
  const Projector* projector_;
  const ReducedModel* reduced_;
  std::vector<SingleVector>
      probes_;  ///< those inside the materials, then those on their interfaces
  Buffer<const kernels::Node<float>*> table_;
  Eigen::VectorXd interface_shares_;       ///< each material's weight in the interfaces' stiffness
  Eigen::MatrixXd forces_;                 ///< [probe][material]
  std::vector<Eigen::MatrixXd> products_;  ///< for each coordinate: [probe][term]
  Index lifts_ = 0;                        ///< how many of those come before the basis's
};

}  // namespace voxfit::fem
