// The units of a table of measurements, from the case, the table's own header, and its program.
#pragma once

#include "src/case/case.hpp"
#include "src/specimen/frame.hpp"

namespace voxfit {

/// Sets those that the case leaves open. A header may be wrong itself, so a key that says otherwise
/// is believed, with a warning. Throws InputError where the header names no single unit of length.
void settle_units(MeasuredSpec& spec, const Table& table, const Frame& frame, Warnings& warnings);

}  // namespace voxfit
