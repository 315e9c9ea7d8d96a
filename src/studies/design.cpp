#include "src/studies/design.hpp"

#include "src/base/errors.hpp"
#include "src/base/statistics.hpp"
#include "src/read/tables/table.hpp"

namespace voxfit {
namespace {

/// The values in a column for a constant that the case fixes would be ignored without a word.
void refuse_fixed_columns(const Specimen& specimen, const TableFile& table, const Path& file) {
  for (const MaterialSpec& material : specimen.materials) {
    for (const Index c : material.own_constants()) {
      const std::string name = material.parameter_name(c);
      if (material.is_parameter(c) || !table.has({{name, true, true}})) continue;
      throw InputError(
          "{}: has a column {}, which the case fixes; give it a range there, or remove the column",
          file.string(), name);
    }
  }
}

}  // namespace

Design::Design(const Problem& problem) : parameters_(&problem.parameters) {
  if (parameters_->size() > 0) return;
  throw InputError("{}: nothing to sweep: give an E or a nu as {{ min = ..., max = ... }}",
                   problem.where);
}

Design Design::grid(const Problem& problem, Index levels) {
  Design design(problem);
  if (levels < 2)
    throw InputError("--grid {}: needs 2 or more, for the two ends of each range", levels);
  const double rows =
      std::pow(static_cast<double>(levels), static_cast<double>(problem.parameters.size()));
  if (rows > static_cast<double>(most_rows)) {
    throw InputError(
        "--grid {}: makes {:.3g} rows for {} parameters, and the limit is {}; try --sobol", levels,
        rows, problem.parameters.size(), most_rows);
  }
  design.rows_ = std::llround(rows);
  design.levels_ = levels;
  return design;
}

Design Design::sobol(const Problem& problem, Index rows) {
  Design design(problem);
  if (rows == 0 || rows > most_rows)
    throw InputError("--sobol {}: must be from 1 to {}", rows, most_rows);
  design.rows_ = rows;
  return design;
}

Design Design::table(const Problem& problem, const Path& file, const Arrays& arrays) {
  Design design(problem);
  std::vector<WantedColumn> wanted;
  for (const Parameter& parameter : problem.parameters)
    wanted.push_back({parameter.name, true, true});
  const TableFile text(file, arrays);
  const Table table = text.read(wanted);
  refuse_fixed_columns(*problem.specimen, text, file);
  design.rows_ = table.lines.size();
  if (design.rows_ > most_rows)
    throw InputError("{}: has more than {} rows", file.string(), most_rows);

  design.table_.resize(std::ssize(wanted), design.rows_);
  for (Index row = 0; row < design.rows_; ++row) {
    for (Index j = 0; j < wanted.size(); ++j) {
      const double value = design.table_(j, row) = table.columns[j][row];
      const kernels::GeneMap& range = problem.parameters[j].map;
      if (std::isnan(value))
        throw InputError("{}:{}: has no value for {}", file.string(), table.lines[row],
                         wanted[j].heading);
      if (!std::isnan(problem.parameters[j].gene_within(value))) continue;
      throw InputError("{}:{}: the value {} for {} is outside its range, {} to {}", file.string(),
                       table.lines[row], value, wanted[j].heading, range.low, range.high);
    }
  }
  return design;
}

Eigen::MatrixXd Design::genes(Index first, Index count) const {
  const Index size = parameters_->size();
  if (levels_ == 0 && table_.size() == 0) return sobol_points(size, first, count);
  return Eigen::MatrixXd::NullaryExpr(size, count, [&](Index j, Index i) {
    if (levels_ == 0) return (*parameters_)[j].gene_within(table_(j, first + i));
    Index digits = first + i;
    for (Index later = j + 1; later < size; ++later) digits /= levels_;
    return static_cast<double>(digits % levels_) / static_cast<double>(levels_ - 1);
  });
}

Eigen::MatrixXd Design::values(Index first, Index count) const {
  if (table_.size() > 0) return table_.middleCols(first, count);
  const Eigen::MatrixXd own = genes(first, count);
  return Eigen::MatrixXd::NullaryExpr(own.rows(), count, [&](Index j, Index i) {
    return (*parameters_)[j].map.value(own.col(i).data(), 1);
  });
}

Eigen::MatrixXd Design::sample(Index count, Index round) const {
  const std::vector<Index> rows = scattered(rows_, count, round);
  Eigen::MatrixXd chosen(parameters_->size(), rows.size());
  for (Index i = 0; const Index row : rows) chosen.col(i++) = genes(row, 1);
  return chosen;
}

}  // namespace voxfit
