// Where an image's faces do not suit the conditions that it is homogenised under.
#pragma once

#include "src/base/warnings.hpp"
#include "src/problem/problem.hpp"

namespace voxfit {

/// Throws InputError where the solid reaches no two opposite faces.
void check_faces(const Problem& problem, Conditions conditions, Warnings& warnings);

}  // namespace voxfit
