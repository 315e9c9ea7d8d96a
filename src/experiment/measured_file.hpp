// A load's measured displacements, from a table or from a vector image.
#pragma once

#include "src/case/case.hpp"

namespace voxfit {

/// The columns come in the order of `column_keys`, in the file's own units. A point that the file
/// marks as failed is all NaN.
Table read_measured(const MeasuredSpec& spec, Warnings& warnings, const Arrays& arrays = {});

/// The same of the table that `noise` names. Empty where there is none.
Table read_noise(const MeasuredSpec& spec, Warnings& warnings, const Arrays& arrays = {});

}  // namespace voxfit
