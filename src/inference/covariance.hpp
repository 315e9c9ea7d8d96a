// Error bars at the optimum, and what to say about them.
#pragma once

#include "src/problem/residuals.hpp"
#include "src/studies/result.hpp"

namespace voxfit {

/// Fills in the parameters, their correlations, combinations and refits on parts. Returns the
/// warnings about them and about the misfit. Needs the result's loads. `leak` is as SupportFit
/// gives it.
std::vector<std::string> estimate_parameters(const Model& model, const Genes& genes,
                                             const EvidenceAt& evidence_at,
                                             const Eigen::MatrixXd& leak, Result& result);

}  // namespace voxfit
