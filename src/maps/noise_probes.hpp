// Random residuals, whose gradients show what noise alone would do to a map.
#pragma once

#include "src/maps/map_setting.hpp"

namespace voxfit {

/// Independent, of variance 1, and the same in every call. A column for each.
Eigen::MatrixXd white_probes(const MapSetting& setting, Index count);

/// The residuals themselves, with a random sign for each block of neighbouring points. That keeps
/// their size and their correlation, and spoils any pattern that a map could explain. Independent
/// noise makes up for a variance below 1.
Eigen::MatrixXd residual_probes(const MapSetting& setting, const Eigen::VectorXd& residuals,
                                Index count);

}  // namespace voxfit
