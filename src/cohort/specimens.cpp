#include "src/cohort/specimens.hpp"

#include <boost/algorithm/string.hpp>
#include <boost/tokenizer.hpp>
#include <map>
#include <set>

#include "src/base/checksum.hpp"
#include "src/base/names.hpp"
#include "src/case/entry.hpp"
#include "src/read/tables/number_reader.hpp"
#include "src/read/tables/text_table.hpp"
#include "src/read/tables/units.hpp"

namespace voxfit {
namespace {

using Words = std::vector<std::string>;

constexpr Index most_specimens = 100'000;
constexpr Index most_columns = 1000;
constexpr Index longest_folder = 100;

bool is_among(const std::string& word, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words, [&](const char* own) { return boost::iequals(word, own); });
}

bool is_name(const std::string& heading) { return boost::iequals(heading, "name"); }

Words parts_of(const std::string& heading) {
  using Dots = boost::escaped_list_separator<char>;
  const std::string dotted = split_heading(heading).name;
  Words parts;
  for (const std::string& part : boost::tokenizer<Dots>(dotted, Dots("", ".", "\"'")))
    parts.push_back(boost::trim_copy(part));
  return parts;
}

bool is_key(const std::string& heading) {
  const Words parts = parts_of(heading);
  return parts.size() > 1 && is_among(parts[0], {"image", "material", "load", "search", "solver"});
}

Index header_score(const Words& cells, char separator) {
  const Index keys = std::ranges::count_if(cells, is_key);
  // A title may hold the word too.
  if (std::ranges::none_of(cells, is_name) || (separator == ' ' && keys == 0)) return 0;
  return most_columns * keys + (separator == ' ' ? 0 : std::min(cells.size(), most_columns));
}

/// As the case spells it. Keys that it lacks are in lower case, but for moduli and users' names.
SpecimenColumn key_column(const toml::table& document, const std::string& heading) {
  const toml::table* table = &document;
  const toml::node* value = nullptr;
  Words key;
  for (std::string part : parts_of(heading)) {
    const auto matches = [&](const auto& member) {
      return boost::iequals(member.first.str(), part);
    };
    const bool exact = table != nullptr && table->contains(part);
    if (!exact && table != nullptr && std::any_of(table->begin(), table->end(), matches)) {
      part = (*std::find_if(table->begin(), table->end(), matches)).first.str();
    } else if (!exact && (key.empty() || !is_among(key.back(), {"material", "load", "boundary"}))) {
      const bool modulus = is_among(part, {"E", "E1", "E2", "E3", "G12", "G13", "G23"});
      part = modulus ? boost::to_upper_copy(part) : boost::to_lower_copy(part);
    }
    value = table == nullptr ? nullptr : table->get(part);
    table = value == nullptr ? nullptr : value->as_table();
    key.push_back(toml_key(part));
  }
  return {heading, boost::join(key, "."), value != nullptr};
}

SpecimenColumn column_of(const std::string& heading, const toml::table& document,
                         const std::string& name, Warnings& warnings) {
  if (!is_key(heading)) {
    const std::string dotted = boost::trim_copy(split_heading(heading).name);
    if (parts_of(heading).size() > 1 && dotted.find(' ') == std::string::npos &&
        dotted.back() != '.') {
      warn(warnings, code::carried_column,
           "{}: the column '{}' sets nothing, and is only carried along. A key starts with image, "
           "material, load, search or solver",
           name, heading);
    }
    return {heading};
  }
  const std::string unit =
      boost::trim_copy_if(split_heading(heading).unit, boost::is_any_of("[]() "));
  if (!unit.empty() && !is_among(unit, {"mm", "N", "MPa", "N mm", "Nmm", "-"})) {
    throw InputError("{}: the column '{}' is in {}, and a case takes mm, N and MPa; convert it",
                     name, heading, unit);
  }
  return key_column(document, heading);
}

/// The name itself where that is safe, and otherwise its safe letters and its checksum.
std::string folder_for(const std::string& name) {
  std::string folder = name.substr(0, longest_folder);
  const auto is_unsafe = [](unsigned char c) {
    return c > 127 || (std::isalnum(c) == 0 && c != '_' && c != '-' && c != '.');
  };
  std::ranges::replace_if(folder, is_unsafe, '_');
  if (folder.find_first_of(".-") == 0) folder[0] = '_';
  if (folder == name && !is_among(name, {study_table_file, study_file, report_file, result_file}))
    return name;
  return fmt::format("{}+{:08x}", folder, checksum(name));
}

std::string with_decimal_point(std::string cell) {
  boost::replace_first(cell, "\u2212", "-");
  std::ranges::replace(cell, ',', '.');
  return cell;
}

/// The case's own scan or force is probably another specimen's, and would give a wrong modulus.
void leave_default(const std::string& key, bool is_path, const std::string& where,
                   SpecimenRow& row) {
  const auto is_load = [](const std::string& part) {
    return is_among(part, {"measured", "reaction", "force", "moment"});
  };
  const Words parts = parts_of(key);
  if (is_path || is_load(parts.back()) ||
      (parts.back().size() == 1 && is_load(parts[parts.size() - 2]))) {
    row.fault =
        fmt::format("{}: {} is empty, and the case's own would be another specimen's", where, key);
  } else {
    warn(row.warnings, code::empty_cell, "{}: {} is empty, so the case's own value holds", where,
         key);
  }
}

class RowParser {
 public:
  RowParser(const TextTable& table, std::string name) : table_(&table), name_(std::move(name)) {}

  /// Where the name and then each column stand among the cells.
  SpecimenRow parse(TextRow text, const std::vector<Index>& places,
                    const std::vector<SpecimenColumn>& columns) {
    const std::string where = fmt::format("{}:{}", name_, text.line);
    const Index given = text.cells.size();
    text.cells.resize(std::max(given, table_->headings.size()));
    SpecimenRow row{text.cells[places[0]], folder_for(text.cells[places[0]])};
    for (Index c = 0; c < columns.size(); ++c)
      add_cell(text.cells[places[c + 1]], columns[c], where, row);

    // People leave out a last remark.
    Index width = places[0] + 1;
    for (Index c = 0; c < columns.size(); ++c)
      width = columns[c].key.empty() ? width : std::max(width, places[c + 1] + 1);
    const auto [earlier, is_new] = lines_.try_emplace(row.folder, text.line);
    if (given < width ||
        !std::ranges::all_of(std::span(text.cells).subspan(table_->headings.size()),
                             &std::string::empty)) {
      row.fault = fmt::format("{}: the row has {} fields and the header {}", where, given,
                              std::ranges::max(places) + 1);
    } else if (row.name.empty()) {
      row.fault = where + ": the row has no name";
    } else if (!is_new) {
      row.fault = fmt::format("{}: line {} has the same name", where, earlier->second);
    }
    return row;
  }

  void require_clear_numbers() const {
    if (numbers_.mixed())
      throw InputError("{}: its numbers have both decimal points and commas; use one kind", name_);
    numbers_.require_ungrouped(name_, table_->separator);
  }

 private:
  void add_cell(const std::string& cell, const SpecimenColumn& column, const std::string& where,
                SpecimenRow& row) {
    const bool is_path = is_among(column.key.substr(column.key.rfind('.') + 1),
                                  {"file", "labels", "mask", "repeat", "scan", "noise"});
    // A word reads as infinity, and "NA" or the like as NaN.
    const double number = is_path ? HUGE_VAL : NumberReader().read(cell).value_or(HUGE_VAL);
    const bool is_flag = !is_path && is_among(cell, {"true", "false"});
    const bool is_number = std::isfinite(number) && !is_flag;
    // In a group, "1,2" may be a list.
    const bool reads = is_number && (!column.key.empty() || table_->separator != ',');
    row.cells.push_back(reads ? with_decimal_point(cell) : cell);
    if (cell.empty() && column.has_default) return leave_default(column.key, is_path, where, row);
    if (column.key.empty() || cell.empty()) return;

    std::string value = is_path ? toml_text(cell) : cell;
    if (is_number) {
      const bool whole =
          cell.find_first_not_of("0123456789") == std::string::npos && cell[0] != '0';
      value = whole ? cell : fmt::to_string(numbers_.read(cell).value());
    } else if (is_flag) {
      boost::to_lower(value);
    } else if (std::isnan(number)) {
      row.fault = fmt::format("{}: '{}' is no value for {}", where, cell, column.key);
    }
    row.overrides.push_back(column.key + "=" + value);
  }

  const TextTable* table_;
  std::string name_;
  NumberReader numbers_;
  std::map<std::string, Index> lines_;  ///< by folder
};

/// A remark starts with #, as a name may. A blank after that, or an empty rest, tells them apart.
void drop_remarks(const std::string& name, TextTable& table, Warnings& warnings) {
  std::erase_if(table.rows, [&](const TextRow& row) {
    const bool alone = std::ranges::all_of(std::span(row.cells).subspan(1), &std::string::empty);
    if (!row.cells[0].starts_with(alone ? "#" : "# ")) return false;
    if (!alone && row.cells.size() >= table.headings.size())
      warn(warnings, code::specimen_left_out,
           "{}:{}: starts with '# ', so it is a remark and no specimen", name, row.line);
    return true;
  });
}

}  // namespace

Specimens parse_specimens(const std::string& text, const std::string& name,
                          const std::string& case_text, const std::string& case_name) {
  const toml::table document = parse_toml(case_text, case_name);
  TextTable table = parse_text_table(text, name, header_score);
  const Words& headings = table.headings;
  if (headings.empty()) throw InputError("{}: no header line has the column 'name'", name);
  Specimens specimens;
  drop_remarks(name, table, specimens.warnings);
  if (table.rows.empty()) throw InputError("{}: has a header and no rows", name);
  if (table.rows.size() > most_specimens || headings.size() > most_columns)
    throw InputError("{}: the limits are {} rows and {} columns", name, most_specimens,
                     most_columns);

  std::vector<Index> places(1);
  std::set<std::string> seen;
  for (Index c = 0; c < headings.size(); ++c) {
    if (headings[c].empty()) continue;
    const SpecimenColumn column = column_of(headings[c], document, name, specimens.warnings);
    if (!seen.insert(column.key.empty() ? boost::to_lower_copy(headings[c]) : column.key).second)
      throw InputError("{}: two columns are headed '{}'", name, headings[c]);
    if (is_name(headings[c])) {
      places[0] = c;
    } else {
      places.push_back(c);
      specimens.columns.push_back(column);
    }
  }
  if (table.rows.size() > 1 && std::ranges::none_of(headings, is_key)) {
    warn(specimens.warnings, code::carried_column,
         "{}: no heading is a key of the case, as image.file is, so every row is the same fit",
         name);
  }

  RowParser parser(table, name);
  for (const TextRow& row : table.rows)
    specimens.rows.push_back(parser.parse(row, places, specimens.columns));
  parser.require_clear_numbers();
  return specimens;
}

}  // namespace voxfit
