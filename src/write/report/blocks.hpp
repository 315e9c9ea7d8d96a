// The solid as a dense grid that rays can walk. A block of several voxels is solid if any is.
#pragma once

#include <Eigen/Core>
#include <span>

#include "fem/mesh/mesh.hpp"
#include "src/base/types.hpp"

namespace voxfit::report {

class Blocks {
 public:
  struct Hit {
    Index block;
    Index axis;  ///< of the face that the ray met
    double distance;
    double depth;  ///< into the bounding box
  };

  /// Each of the mesh's materials has a colour from 0 to 7. All ranks of the mesh call it, and each
  /// gets the blocks of all.
  Blocks(const fem::Mesh& mesh, std::span<const std::uint8_t> colours);

  double diagonal() const { return to_vector(edge_).norm(); }
  std::uint8_t colour(const Hit& hit) const { return contents_[hit.block] - solid; }

  /// By the walk of Amanatides and Woo. No component of the direction may be zero.
  std::optional<Hit> cast(const Point& from, const Point& direction) const;
  /// Out of the solid, smoothed over the neighbours so that a curved surface shows no stairs.
  Eigen::Vector3d normal(const Hit& hit, const Point& direction) const;

 private:
  /// A layer `outside` surrounds the grid, so that no walk needs to check its indices. A solid
  /// block holds `solid` plus its colour.
  enum Content : std::uint8_t { empty = 0, outside = 1, solid = 8 };

  Index place(const Triple<long>& block) const {
    return (block[0] + 1) + (block[1] + 1) * strides_[1] + (block[2] + 1) * strides_[2];
  }
  void collect(const fem::Communicator& comm);

  Point low_{};
  Point edge_{};
  Triple<long> size_{};
  Triple<long> strides_{};
  std::vector<std::uint8_t> contents_;
};

}  // namespace voxfit::report
