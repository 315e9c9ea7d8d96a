#pragma once

#include <string_view>

namespace voxfit::report {

/// page/index.html, with the style, the scripts and Plotly in it.
std::string_view page_text();

}  // namespace voxfit::report
