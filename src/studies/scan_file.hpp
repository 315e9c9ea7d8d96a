// A case's scan, with the doubts about its header settled and its values in the wanted unit.
#pragma once

#include "src/case/case.hpp"
#include "src/specimen/upright_image.hpp"

namespace voxfit {

/// Throws InputError where the case leaves a doubt open, or wants values that the file cannot give.
ImageSource open_scan(const Case& spec, const Arrays& arrays, Warnings& warnings);

/// Another scan of the specimen, whole, and with the corrections that the case makes to the
/// `first`.
UprightImage open_later_scan(Case spec, const Path& file, const ImageHeader& first,
                             const Arrays& arrays);

}  // namespace voxfit
