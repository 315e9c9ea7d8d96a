// The table of a study: a row for each specimen, whose cells set keys of the case or are carried
// along.
#pragma once

#include <string>
#include <vector>

#include "src/base/types.hpp"
#include "src/base/warnings.hpp"

namespace voxfit {

struct SpecimenColumn {
  std::string heading;
  std::string key = {};  ///< of the case, as --set takes it; empty where it is only carried along
  bool has_default = false;  ///< whether the case has a value for it
};

struct SpecimenRow {
  std::string name;
  std::string folder;                       ///< within the study's, and never a path
  std::vector<std::string> cells = {};      ///< for each column; numbers have a decimal point
  std::vector<std::string> overrides = {};  ///< each is KEY=VALUE
  std::string fault = {};                   ///< why it cannot be fitted, whatever the case says
  Warnings warnings = {};
};

struct Specimens {
  std::vector<SpecimenColumn> columns;  ///< all but the name's
  std::vector<SpecimenRow> rows;
  Warnings warnings;
};

/// `name` stands for the text in messages. The case's text settles the letter case of the keys.
/// Throws InputError for a fault of the whole table.
Specimens parse_specimens(const std::string& text, const std::string& name,
                          const std::string& case_text, const std::string& case_name);

}  // namespace voxfit
