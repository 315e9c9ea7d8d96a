// Error bars at the optimum, and what to say about them.
#pragma once

#include "src/fit/evidence.hpp"
#include "src/result.hpp"

namespace voxfit {

/// Fills in the parameters, their correlations, combinations and refits on parts, and the warnings
/// about them. Needs the result's loads. `leak` is as SupportFit gives it.
void estimate_parameters(const Model& model, const Genes& genes, const EvidenceAt& evidence_at,
                         const Eigen::MatrixXd& leak, Result& result);

/// Warns where the model misses the data by more than their noise.
void judge_misfit(const Model& model, Result& result);

}  // namespace voxfit
