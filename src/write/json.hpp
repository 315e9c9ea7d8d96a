// JSON whose keys keep their order.
#pragma once

#include <nlohmann/json.hpp>

#include "src/base/warnings.hpp"

namespace voxfit {

using Json = nlohmann::ordered_json;

/// Of result.json. Raise it when a reader of the last one would misread the file.
inline constexpr int result_format = 1;

inline std::string text_of(const Json& json) {
  // A path in a warning need not be UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

inline Json diagnostics_json(const Warnings& warnings) {
  Json list = Json::array();
  for (const auto& [code, text] : warnings) list.push_back({{"code", code}, {"text", text}});
  return list;
}

/// Appends to a result's `warnings` and its `diagnostics` alike.
inline void add_warnings(const Warnings& warnings, Json& result) {
  for (const char* key : {"warnings", "diagnostics"}) result.emplace(key, Json::array());
  for (const Json& diagnostic : diagnostics_json(warnings)) {
    result["warnings"].push_back(diagnostic["text"]);
    result["diagnostics"].push_back(diagnostic);
  }
}

}  // namespace voxfit
