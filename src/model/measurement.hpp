// Measured displacements, placed on the mesh.
#pragma once

#include "fem/sampling.hpp"
#include "src/case/case.hpp"
#include "src/io/table.hpp"
#include "src/model/frame.hpp"

namespace voxfit {

struct Measurement {
  std::vector<fem::Location> locations;
  std::vector<Index> components;  ///< those of ux, uy and uz that the table has
  Eigen::Matrix3Xd directions;    ///< of those components, in the mesh's frame
  Eigen::VectorXd values;         ///< in mm; the components of a point follow each other
  Index failed = 0;               ///< rows with a blank or NaN
  Index outside = 0;              ///< rows with no solid at them

  /// What a field would give for `values`.
  Eigen::VectorXd sample(const fem::Mesh& mesh, const fem::Field& field) const;
};

/// The columns come in the order of `column_keys`.
Table read_measured_table(const MeasuredSpec& spec);

/// Throws InputError where no point is left.
Measurement place_measurement(const MeasuredSpec& spec, const Table& table, const fem::Mesh& mesh,
                              const Frame& frame);

/// As in "x 0 to 3.9, y 0 to 3.9, z 0 to 2 mm".
std::string describe_extent(const fem::Mesh& mesh, const Frame& frame);

}  // namespace voxfit
