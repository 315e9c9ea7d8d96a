// Eigen's dense products on the panels. This file is compiled for each instruction set, each time
// with Eigen's namespace renamed, so that the linker never picks a copy that a CPU cannot run. For
// the same reason it uses no template of the standard library.
#include "kernels/launch/tuned_panels.hpp"

#include <Eigen/Cholesky>

namespace voxfit::kernels {
namespace {

using Dense = Eigen::Map<Eigen::MatrixXd, 0, Eigen::OuterStride<>>;

Dense rows_of(const PanelTasks& tasks, const Panel& panel, Index first, Index count) {
  return {&tasks.at(panel, 3 * first, 0),
          static_cast<Eigen::Index>(3 * count),
          3 * Eigen::Index{panel.width},
          {3 * Eigen::Index{panel.height}}};
}

double* scratch(Index size) {
  thread_local Eigen::VectorXd values;
  if (static_cast<Index>(values.size()) < size) values.resize(size);
  return values.data();
}

void update(const PanelTasks& tasks, const Panel& panel, const Strip& strip) {
  const Id* own = tasks.rows + panel.rows + strip.first;
  Dense target = rows_of(tasks, panel, strip.first, strip.count);
  Eigen::VectorX<Index> places(strip.count);
  for (Index s = panel.first_source; s < panel.source_end; ++s) {
    const Source& source = tasks.sources[s];
    const Panel& from = tasks.panels[source.panel];
    const Id* rows = tasks.rows + from.rows;
    const Index first = first_from(rows, source.first, from.height, own[0]);
    const Index count = first_from(rows, first, from.height, own[strip.count - 1] + 1) - first;
    if (count == 0) continue;
    const Dense left = rows_of(tasks, from, first, count);
    const Dense right = rows_of(tasks, from, source.first, source.count);
    const bool in_place = count == strip.count && source.count == panel.width;
    Dense product = in_place ? target
                             : Dense(scratch(9 * count * source.count), left.rows(), right.rows(),
                                     {left.rows()});
    if (!in_place) product.setZero();
    product.noalias() -= left * right.transpose();
    if (in_place) continue;

    for (Index i = 0, place = 0; i < count; places(i++) = place) {
      while (own[place] != rows[first + i]) ++place;
    }
    for (Index j = 0; j < 3 * Index{source.count}; ++j) {
      double* to = &target(0, 3 * Index{rows[source.first + j / 3] - panel.first} + j % 3);
      const double* values = &product(0, j);
      for (Index i = 0; i < count; ++i)
        Eigen::Vector3d::Map(to + 3 * places(i)) += Eigen::Vector3d::Map(values + 3 * i);
    }
  }
}

/// `Sides` has a column for each unknown. As a single row it takes Eigen's faster way for vectors.
template <class Sides>
void solve_step(PanelStep step, const PanelTasks& tasks, const Panel& panel, const Strip& strip) {
  const auto sides = [&](double* first, Index nodes) {
    return Sides::Map(first, tasks.columns, 3 * nodes);
  };
  const Dense block = rows_of(tasks, panel, strip.first, strip.count);
  auto x = sides(tasks.x_of(panel.first), panel.width);
  if (step == PanelStep::forward_diagonal) {
    for (Index s = panel.first_source; s < panel.source_end; ++s) {
      const Source& source = tasks.sources[s];
      const Panel& from = tasks.panels[source.panel];
      for (Index i = source.first; i < source.first + source.count; ++i)
        sides(tasks.x_of(tasks.rows[from.rows + i]), 1) -= sides(tasks.sums_of(from, i), 1);
    }
    block.transpose().triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(x);
  } else if (step == PanelStep::forward_strip) {
    sides(tasks.sums_of(panel, strip.first), strip.count).noalias() = x * block.transpose();
  } else if (step == PanelStep::backward_strip) {
    auto gathered = sides(scratch(3 * tasks.columns * strip.count), strip.count);
    for (Index i = 0; i < strip.count; ++i) {
      gathered.middleCols(3 * i, 3) =
          sides(tasks.x_of(tasks.rows[panel.rows + strip.first + i]), 1);
    }
    sides(tasks.sums_of(panel, Index{strip.number} * panel.width), panel.width).noalias() =
        gathered * block;
  } else {
    for (Index s = 0; s < panel.strips; ++s)
      x -= sides(tasks.sums_of(panel, s * panel.width), panel.width);
    block.triangularView<Eigen::Lower>().solveInPlace<Eigen::OnTheRight>(x);
  }
}

}  // namespace

template <InstructionSet Set>
void run_panel_task(PanelStep step, const PanelTasks& tasks, Index task) {
  const Strip& strip = tasks.strips[task];
  const Panel& panel = tasks.panels[strip.panel];
  Dense diagonal = rows_of(tasks, panel, 0, panel.width);
  if (step == PanelStep::update) {
    update(tasks, panel, strip);
  } else if (step == PanelStep::factor) {
    // As on a GPU, a pivot that rounding has made negative spoils the solution, and is seen there.
    if (Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>>(diagonal).info() != Eigen::Success)
      diagonal(0, 0) = __builtin_nan("");
  } else if (step == PanelStep::divide) {
    diagonal.transpose().triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(
        rows_of(tasks, panel, strip.first, strip.count));
  } else if (tasks.columns == 1) {
    solve_step<Eigen::RowVectorXd>(step, tasks, panel, strip);
  } else {
    solve_step<Eigen::MatrixXd>(step, tasks, panel, strip);
  }
}

template void run_panel_task<InstructionSet::VOXFIT_INSTRUCTIONS>(PanelStep, const PanelTasks&,
                                                                  Index);

}  // namespace voxfit::kernels
