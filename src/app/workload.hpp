// Whether a job is large enough for a GPU.
#pragma once

#include "src/studies/findings.hpp"

namespace voxfit {

/// Roughly what the host's threads would take.
double solving_seconds(const Analysis& analysis, Command command);
double correlation_seconds(const Case& spec, Index elements);

/// A value of --device, but "cpu" for "auto" where CUDA would hardly have started in that time.
std::string device_for(const std::string& choice, double host_seconds);

}  // namespace voxfit
