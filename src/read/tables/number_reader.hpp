// The numbers in a table's cells, with a decimal point or a decimal comma.
#pragma once

#include <optional>
#include <string>

namespace voxfit {

/// Keeps track of a file's marks, since either may group thousands instead.
class NumberReader {
 public:
  /// NaN for a blank, and nothing for a word.
  std::optional<double> read(std::string_view field);

  bool mixed() const { return saw_point_ && saw_comma_; }
  /// Throws InputError where every comma so far could group thousands.
  void require_ungrouped(const std::string& file, char separator) const;

 private:
  std::optional<double> read_unusual(std::string field);

  bool saw_point_ = false;
  bool saw_comma_ = false;
  bool saw_decimal_comma_ = false;
};

}  // namespace voxfit
