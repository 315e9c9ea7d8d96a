// Standard errors from the sensitivities at the optimum, and what to say about them.
#pragma once

#include "src/result.hpp"

namespace voxfit {

/// Fills in the parameters, the combinations and their warnings. `jacobian` is that of the
/// residuals, in units of sigma, by the genes.
void estimate_parameters(const Model& model, const Genes& genes, const Eigen::MatrixXd& jacobian,
                         Result& result);

/// Warns where the fitted model misses the data by more than their noise.
void judge_misfit(const Model& model, Result& result);

}  // namespace voxfit
