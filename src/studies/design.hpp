// The parameter sets of a sweep.
#pragma once

#include "src/base/checksum.hpp"
#include "src/problem/problem.hpp"

namespace voxfit {

class Design {
 public:
  static constexpr Index most_rows = 100'000'000;

  // Each throws InputError, and keeps a reference to the problem's parameters.
  /// `levels` values of each parameter, with the ends. The last parameter changes fastest.
  static Design grid(const Problem& problem, Index levels);
  static Design sobol(const Problem& problem, Index rows);
  /// A column for each parameter, by its name.
  static Design table(const Problem& problem, const Path& file, const Arrays& arrays = {});

  Index size() const { return rows_; }
  /// A column for each row of the sweep.
  Eigen::MatrixXd genes(Index first, Index count) const;
  /// The values of those genes. A table's are the user's own, to the digit.
  Eigen::MatrixXd values(Index first, Index count) const;
  /// The genes of up to `count` rows from all over the design; other rows in each `round`.
  Eigen::MatrixXd sample(Index count, Index round) const;

  Checksum identity() const { return checksum(rows_, levels_, table_); }

 private:
  explicit Design(const Problem& problem);

  const Parameters* parameters_;
  Index rows_ = 0;
  Index levels_ = 0;
  Eigen::MatrixXd table_;
};

}  // namespace voxfit
