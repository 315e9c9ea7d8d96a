// Boundaries that follow a rigid plate, whose motions are fitted.
//
// A bonded plate has six modes, and a frictionless one three.
#pragma once

#include "fem/mechanics/loading.hpp"
#include "src/case/case.hpp"

namespace voxfit {

/// The middle of a region's area, in the mesh's frame.
Eigen::Vector3d centre_of(const fem::Region& region, const fem::Mesh& mesh);

class Platens {
 public:
  Platens() = default;
  /// Throws InputError where nothing could tell how the platens moved.
  Platens(const LoadSpec& spec, const std::vector<fem::Boundary>& boundaries, const fem::Mesh& mesh,
          const fem::Loading& loading);

  /// A column for each mode: the displacement of each held entry, of about 1 mm.
  const Eigen::MatrixXd& shapes() const { return shapes_; }
  /// A bound on the modes' amounts, so wide that it only holds those which the data do not see.
  double deviation() const { return deviation_; }

  /// Along the mesh's axes.
  struct Motion {
    Index boundary;
    Point shift{};     ///< of its centre or pivot, in mm
    Point rotation{};  ///< in radians
  };
  /// Of each platen, for these displacements of the held entries.
  std::vector<Motion> motions(const Eigen::VectorXd& held) const;

 private:
  struct Mode {
    Index platen;
    Index freedom;  ///< 0 to 2 for shifts, and 3 to 5 for rotations
    double unit;    ///< the shift or the angle of its shape
  };

  std::vector<Motion> at_rest_;
  std::vector<Mode> modes_;
  Eigen::MatrixXd shapes_;
  double deviation_ = 1;
};

}  // namespace voxfit
