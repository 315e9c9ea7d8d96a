#include "src/write/probe_table.hpp"

namespace voxfit {

void add_probe_rows(CsvWriter& writer, const Table& table, const std::vector<double>& start) {
  for (Index row = 0; row < table.lines.size(); ++row) {
    std::vector<double> values = start;
    for (const auto& column : table.columns) values.push_back(column[row]);
    writer.add_row(values);
  }
}

void write_probes(CsvWriter writer, const Table& table) {
  add_probe_rows(writer, table);
  writer.finish();
}

}  // namespace voxfit
