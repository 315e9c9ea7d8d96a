// Tables of numbers in text files, as people and spreadsheets save them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "src/io/files.hpp"

namespace voxfit {

struct WantedColumn {
  std::string heading;
  bool required = true;
  /// Whether the user spelled the heading, so that its letter case may settle a tie.
  bool spelled = false;
};

struct Table {
  /// In the order asked for, and empty for an absent one. A blank or "nan" is NaN.
  std::vector<std::vector<double>> columns;
  /// The line of the file for each row.
  std::vector<std::size_t> lines;
};

/// The header is the first line that has the required headings, in any order and letter case. It
/// fixes the separator: commas, semicolons, tabs or spaces. Empty rows and # comments are skipped.
Table read_table(const std::filesystem::path& file, const std::vector<WantedColumn>& wanted);

class CsvWriter {
 public:
  CsvWriter(const std::filesystem::path& file, const std::vector<std::string>& headings);

  /// With the fewest digits that read back exactly.
  void add_row(const std::vector<double>& values);
  void finish() { stream_.finish(); }

 private:
  OutputFile stream_;
};

}  // namespace voxfit
