#pragma once

#include "src/model/model.hpp"

namespace voxfit {

/// An estimate of the peak, in bytes, for a solve or for a fit with a basis of the usual size.
std::size_t memory_needed(const Model& model, bool fitting);

}  // namespace voxfit
