// What the outputs say of a load's two scans. Vectors and tensors are in physical space.
#pragma once

#include "src/base/files.hpp"
#include "src/problem/solution.hpp"
#include "src/write/csv_writer.hpp"
#include "src/write/json.hpp"

namespace voxfit {

/// <load>.dvc.csv
void write_dvc_table(const OpenTable& open, const Experiment& load);

/// <load>.dvc.vti over the grid of windows, and <load>.residual.vti over the voxels.
void write_dvc_fields(OutputFolder& output, const Experiment& load);

/// `solution` may be null.
Json describe_dvc(const Experiment& load, const LoadSolution* solution);
std::string summarise_dvc(const Experiment& load, const LoadSolution* solution);

}  // namespace voxfit
