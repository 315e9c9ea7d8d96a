// report.html: one file with the page's code, Plotly and the data. The code is in page/.
#pragma once

#include "src/io/files.hpp"
#include "src/report/portrait.hpp"
#include "src/result.hpp"

namespace voxfit {

// Where the model is split, all ranks call these, and only the first needs the portrait.
std::string report_page(const Findings& findings, const Portrait& portrait);

inline void write_report(const Path& file, const Findings& findings, const Portrait& portrait) {
  write_file(file, report_page(findings, portrait));
}

}  // namespace voxfit
