// The small types that every folder uses.
#pragma once

#include <Eigen/Core>
#include <filesystem>

#include "kernels/runtime/portable.hpp"

namespace voxfit {

using kernels::Index;
using kernels::Triple;
using Point = Triple<double>;
using Path = std::filesystem::path;

/// A value in [0, 1] for each fitted parameter, from the lower end of its range to the upper.
using Genes = Eigen::VectorXd;

inline Eigen::Vector3d to_vector(const Point& point) { return Eigen::Vector3d(point.data()); }
inline Point to_point(const Eigen::Vector3d& vector) {
  return {vector.x(), vector.y(), vector.z()};
}

}  // namespace voxfit
