// The CSV files of a result.
#pragma once

#include "src/studies/result.hpp"
#include "src/write/csv_writer.hpp"

namespace voxfit {

/// A row for each point used, in physical space and millimetres.
void write_residuals(const OpenTable& open, const Model& model, const Load& load,
                     const Misfit& misfit);

/// A row for each generation, with the parameters that its round ended on.
void write_history(const OpenTable& open, const Model& model, const Result& result);

/// A row for each draw.
void write_posterior(const OpenTable& open, const Model& model, const Posterior& posterior);

/// A row for each point of the front, with the chi2 of each load that has measurements.
void write_front(const OpenTable& open, const Model& model,
                 const std::vector<ea::Individual>& front);

}  // namespace voxfit
