// The CSV file of displacements at chosen points.
#pragma once

#include "src/case/case.hpp"
#include "src/write/csv_writer.hpp"

namespace voxfit {

/// Each row gets the values of `start` first.
void add_probe_rows(CsvWriter& writer, const Table& table, const std::vector<double>& start = {});
inline std::vector<std::string> probe_headings() {
  return {column_keys.begin(), column_keys.end()};
}
void write_probes(CsvWriter writer, const Table& table);

}  // namespace voxfit
