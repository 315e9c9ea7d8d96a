// row.json: what a study keeps of one row, between runs and between ranks.
#pragma once

#include <optional>

#include "src/cohort/row_result.hpp"

namespace voxfit {

struct Findings;

/// Of a fit.
RowResult row_result(const Findings& findings);

/// On one line.
std::string row_json(const RowResult& row);
/// Nothing where the text is not whole, or a later voxfit wrote it.
std::optional<RowResult> parse_row(const std::string& text);

}  // namespace voxfit
