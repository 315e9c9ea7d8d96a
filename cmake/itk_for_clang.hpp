// For clang-tidy only. Debian generates ITK's compiler detection for g++ alone, and it stops any
// other compiler, so it is read here once in disguise.
#pragma once

#if __has_include(<itk_compiler_detection.h>)
#pragma clang system_header
#pragma push_macro("__clang__")
#pragma push_macro("__GNUC__")
#undef __clang__
#undef __GNUC__
#define __GNUC__ 12
#include <itk_compiler_detection.h>
#include <vcl_compiler_detection.h>
#pragma pop_macro("__GNUC__")
#pragma pop_macro("__clang__")
#endif
