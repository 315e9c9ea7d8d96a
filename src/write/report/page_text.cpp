#include "src/write/report/page_text.hpp"

// The assembler takes in megabytes at once, where a compiler would parse each byte.
asm(R"(.pushsection .rodata
.hidden voxfit_page_start, voxfit_page_end
voxfit_page_start: .incbin ")" VOXFIT_PAGE R"("
voxfit_page_end:
.popsection)");

extern "C" [[gnu::visibility("hidden")]] const char voxfit_page_start;
extern "C" [[gnu::visibility("hidden")]] const char voxfit_page_end;

namespace voxfit::report {

std::string_view page_text() { return {&voxfit_page_start, &voxfit_page_end}; }

}  // namespace voxfit::report
