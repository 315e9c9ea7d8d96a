// What the experiments' programs share.
#pragma once

#include <CLI/CLI.hpp>
#include <iostream>

namespace voxfit::experiments {

/// False where only the help was asked for.
inline bool parse(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
    return true;
  } catch (const CLI::Success& request) {
    app.exit(request);
    return false;
  }
}

/// `run` returns whether its checks held.
inline int exit_status(bool (*run)(int, char**), int argc, char** argv) {
  try {
    return run(argc, argv) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

}  // namespace voxfit::experiments
