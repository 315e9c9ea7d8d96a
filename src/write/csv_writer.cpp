#include "src/write/csv_writer.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

namespace voxfit {
namespace {

/// Quotes a heading, and keeps a spreadsheet from taking it for a formula.
std::string as_text(std::string heading) {
  if (heading.find_first_of("=+-@\t\r") == 0) heading.insert(0, "'");
  if (heading.find_first_of(",;\t\"\n\r") == std::string::npos) return heading;
  return '"' + boost::replace_all_copy(heading, "\"", "\"\"") + '"';
}

}  // namespace

CsvWriter::CsvWriter(const std::filesystem::path& file, const std::vector<std::string>& headings,
                     Columns* copy)
    : stream_(std::make_unique<OutputFile>(file)), copy_(copy) {
  std::vector<std::string> cells(headings.size());
  std::ranges::transform(headings, cells.begin(), as_text);
  *stream_ << fmt::format("{}\n", fmt::join(cells, ","));
  if (copy_ != nullptr) *copy_ = {headings, std::vector<std::vector<double>>(headings.size())};
}

void CsvWriter::add_row(const std::vector<double>& values) {
  *stream_ << fmt::format("{}\n", fmt::join(values, ","));
  for (std::size_t c = 0; copy_ != nullptr && c < values.size(); ++c)
    copy_->values[c].push_back(values[c]);
}

}  // namespace voxfit
