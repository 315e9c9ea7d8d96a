// Tables of numbers in text files, as people and spreadsheets save them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "src/base/files.hpp"

namespace voxfit {

struct WantedColumn {
  std::string heading;
  bool required = true;
  /// Whether the user spelled the heading, so that its letter case may settle a tie.
  bool spelled = false;
  std::string alias = {};  ///< another heading for the same column
};

struct Table {
  /// In the order asked for, and empty for an absent one. A blank or "nan" is NaN.
  std::vector<std::vector<double>> columns;
  /// The line of the file for each row.
  std::vector<std::size_t> lines;
  /// Whether the file said which of its rows are valid.
  bool marks_failures = false;
  /// For each column, what its heading has in brackets, or else a row of units below that. The
  /// whole list may be empty.
  std::vector<std::string> units = {};
};

/// The header is the line with most of the wanted headings, in any order and letter case. It
/// fixes the separator: commas, semicolons, tabs or spaces. Empty rows and # comments are skipped.
/// A heading may end in a unit, as "ux [mm]" does.
class TableFile {
 public:
  /// Keeps a reference to the array that stands in for the file, if any does.
  explicit TableFile(const std::filesystem::path& file, const Arrays& arrays = {});

  bool has(const std::vector<WantedColumn>& wanted) const;
  /// `hint` ends the message where there is no such header.
  Table read(const std::vector<WantedColumn>& wanted, const std::string& hint = "") const;

 private:
  /// One way to split one of the first lines.
  struct Header {
    std::size_t line;
    std::string text;
    char separator;
    std::vector<std::string> headings;
  };

  Table pick(const std::vector<std::size_t>& places) const;
  const Header* find_header(const std::vector<WantedColumn>& wanted) const;
  [[noreturn]] void refuse_header(const std::vector<WantedColumn>& wanted,
                                  const std::string& hint) const;

  std::string file_;
  const Columns* array_;
  std::string text_;
  std::vector<Header> candidates_;
};

inline Table read_table(const std::filesystem::path& file,
                        const std::vector<WantedColumn>& wanted) {
  return TableFile(file).read(wanted);
}

}  // namespace voxfit
