// The report of a study, whose code is page/study.js.
#pragma once

#include "src/write/report/page.hpp"

namespace voxfit {

/// From the text of study.json.
inline std::string study_page(const std::string& json) {
  report::Page page;
  page.add("study", Json::parse(json));
  return std::move(page).finish();
}

}  // namespace voxfit
