// A warning that a program can act on.
#pragma once

#include <string>

namespace voxfit {

struct Diagnostic {
  /// Stays the same in every release, as in "at-bound". The manual lists them all.
  std::string code;
  std::string text;  ///< for people, and may be reworded

  bool operator==(const Diagnostic&) const = default;
};

}  // namespace voxfit
