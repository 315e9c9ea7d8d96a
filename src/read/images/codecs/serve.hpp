// What makes a codec: a program that defines `answer`, and takes its main function from serve.cpp.
// It has its process to itself, so it may print, set limits, change global state, or crash.
#pragma once

#include <functional>

#include "src/base/errors.hpp"
#include "src/read/images/pixels.hpp"

namespace voxfit::images {

struct Request {
  std::vector<Path> files = {};
  HeaderUse use = {};
  std::optional<Image> to_write = {};  ///< none where the files are to be read
  /// Chooses the error that the user gets if the codec crashes from now on.
  std::function<void(const InputError&)> report_a_crash_as = {};
};

/// The image that was read, or an empty one after a write. What this throws, the library throws.
Image answer(const Request& request);

}  // namespace voxfit::images
