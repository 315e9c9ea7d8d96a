// What is written and printed of the modulus maps of a fitted specimen.
#pragma once

#include "src/specimen/specimen.hpp"
#include "src/write/csv_writer.hpp"
#include "src/write/json.hpp"

namespace voxfit {

/// By material.
Json describe_maps(const Specimen& specimen);
std::string summarise_maps(const Specimen& specimen);
/// A row for each cell.
void write_map_table(const OpenTable& open, const Specimen& specimen);

}  // namespace voxfit
