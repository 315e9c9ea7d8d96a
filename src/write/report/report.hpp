// report.html: one file with the page's code, Plotly and the data. The code is in page/.
#pragma once

#include "src/base/files.hpp"
#include "src/studies/findings.hpp"
#include "src/write/report/views.hpp"

namespace voxfit {

// Where the model is split, all ranks call these, and only the first needs the views.
std::string report_page(const Findings& findings, const SpecimenViews& views);

inline void write_report(const Path& file, const Findings& findings, const SpecimenViews& views) {
  write_file(file, report_page(findings, views));
}

}  // namespace voxfit
