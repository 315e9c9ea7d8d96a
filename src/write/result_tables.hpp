// The CSV files of a result.
#pragma once

#include "src/inference/posterior.hpp"
#include "src/write/csv_writer.hpp"

namespace voxfit {

/// A row for each point used, in physical space and millimetres.
void write_residuals(const OpenTable& open, const Experiment& load, const Misfit& misfit);

/// A row for each generation, with the parameters that its round ended on.
void write_history(const OpenTable& open, const Parameters& parameters, const SearchLog& log);

/// A row for each draw.
void write_posterior(const OpenTable& open, const Parameters& parameters,
                     const Posterior& posterior);

/// The parameters' names, and then those of the loads that have measurements, each with the suffix.
std::vector<std::string> front_headings(const Problem& problem, const std::string& suffix);
std::vector<double> front_row(const Parameters& parameters, const ea::Individual& point);

/// A row for each point of the front, with the chi2 of each load that has measurements.
void write_front(const OpenTable& open, const Problem& problem,
                 const std::vector<ea::Individual>& front);

}  // namespace voxfit
