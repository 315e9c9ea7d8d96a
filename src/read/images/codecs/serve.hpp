// What makes a codec: a program that defines `open_files`, and takes its main function from
// serve.cpp. It has its process to itself, so it may print, set limits, change global state, or
// crash. What it throws, the library throws.
#pragma once

#include "src/base/errors.hpp"
#include "src/read/images/pixels.hpp"

namespace voxfit::images {

/// `as_slice` is for one picture of a folder, whose header may describe the whole stack.
ImageSource open_files(const std::vector<Path>& files, bool as_slice);

/// Only a codec that writes defines this.
[[gnu::weak]] void write_file(const Path& file, const Image& image);

/// Chooses the error that the user gets if the codec crashes from now on.
void report_a_crash_as(const InputError& error);

}  // namespace voxfit::images
