// A case's scan, with the doubts about its header settled and its values in the wanted unit.
#pragma once

#include "src/case/case.hpp"

namespace voxfit {

/// Throws InputError where the case leaves a doubt open, or wants values that the file cannot give.
ImageSource open_scan(const Case& spec, const Arrays& arrays, Warnings& warnings);

}  // namespace voxfit
