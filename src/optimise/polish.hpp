// Gauss-Newton within bounds, damped as by Levenberg and Marquardt.
#pragma once

#include "src/optimise/surrogate.hpp"

namespace voxfit {

/// The local minimum of the deviance within [0, 1], and within `reach` of the start in every gene.
/// It does not move along directions that the data leave open.
/// The job's deadline cuts it short.
Genes polish(const Surrogate& surrogate, const Genes& start, double reach = 1);

/// The same for residuals that are linear in the genes.
Genes polish(const Linearisation& at_start, const Genes& start);

}  // namespace voxfit
