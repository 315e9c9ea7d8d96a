#include "src/read/tables/number_reader.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string.hpp>
#include <charconv>
#include <cmath>

#include "src/base/errors.hpp"

namespace voxfit {
namespace {

std::optional<double> as_number(std::string_view field) {
  double value = 0;
  const auto [end, error] = std::from_chars(field.begin(), field.end(), value);
  return error == std::errc{} && end == field.end() ? std::optional(value) : std::nullopt;
}

/// As in 12,000.
bool may_group_thousands(std::string_view field) {
  if (field.starts_with('-')) field.remove_prefix(1);
  const std::size_t comma = field.find(',');
  return comma >= 1 && comma <= 3 && field.size() == comma + 4 && field[0] != '0';
}

}  // namespace

std::optional<double> NumberReader::read(std::string_view field) {
  if (const auto value = as_number(field)) {
    saw_point_ = saw_point_ || field.find('.') != std::string::npos;
    return value;
  }
  return read_unusual(std::string(field));
}

std::optional<double> NumberReader::read_unusual(std::string field) {
  constexpr std::array blanks{"", "na", "n/a", "#n/a", "null", "none", "-"};
  boost::replace_first(field, "\u2212", "-");
  if (field.starts_with('+')) field.erase(0, 1);
  saw_point_ |= field.find('.') != std::string::npos;
  if (field.find(',') != std::string::npos) {
    saw_comma_ = true;
    saw_decimal_comma_ |= !may_group_thousands(field);
  }
  std::replace(field.begin(), field.end(), ',', '.');
  if (const auto value = as_number(field)) return value;
  const auto is_field = [&](const char* blank) { return boost::iequals(field, blank); };
  if (std::any_of(blanks.begin(), blanks.end(), is_field)) return std::nan("");
  if (is_field("true") || is_field("false")) return is_field("true") ? 1 : 0;
  return std::nullopt;
}

void NumberReader::require_ungrouped(const std::string& file, char separator) const {
  // Spreadsheets separate by semicolons where the comma is the decimal mark.
  if (!saw_comma_ || saw_decimal_comma_ || separator == ';') return;
  throw InputError(
      "{}: its commas may be decimal marks or group thousands, as in 1,500; save it with decimal "
      "points and no grouping",
      file);
}

}  // namespace voxfit
