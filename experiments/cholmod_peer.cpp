// The direct solver's time against its panel width, ordering and threads, beside Eigen's and
// CHOLMOD's on the same matrix.
#include <cholmod.h>
#include <fmt/format.h>
#include <omp.h>

#include <Eigen/CholmodSupport>
#include <Eigen/SparseCholesky>

#include "experiments/models.hpp"
#include "experiments/program.hpp"
#include "fem/solvers/direct/cholesky.hpp"
#include "src/base/progress.hpp"

namespace voxfit::experiments {
namespace {

using Sparse = Eigen::SparseMatrix<double>;

Sparse as_sparse(const fem::BlockMatrix& matrix) {
  const fem::Groups& pattern = matrix.pattern();
  Sparse sparse(3 * pattern.size(), 3 * pattern.size());
  sparse.reserve(9 * std::ssize(pattern.items));
  for (Index column = 0; column < 3 * pattern.size(); ++column) {
    sparse.startVec(column);
    for (Index item = pattern.start[column / 3]; item < pattern.start[column / 3 + 1]; ++item) {
      for (Index c = 0; c < 3; ++c)
        sparse.insertBack(3 * Index{pattern.items[item]} + c, column) =
            matrix.block(item)(column % 3, c);
    }
  }
  sparse.finalize();
  return sparse;
}

/// Prints a row for each solver, and remembers whether all solved the system.
class Contest {
 public:
  explicit Contest(const fem::BlockMatrix& matrix)
      : matrix_(&matrix),
        sparse_(as_sparse(matrix)),
        truth_(Eigen::VectorXd::LinSpaced(sparse_.rows(), 0, 1e4).array().sin()),
        forces_(sparse_ * truth_) {
    fmt::print("{:<34}{:>8}{:>9}{:>9}{:>9}{:>9}{:>9}{:>9}\n", "solver", "threads", "order",
               "factor", "solve", "total", "/ first", "error");
  }

  void ours(const char* name, fem::Ordering ordering, Index width, int threads) {
    const auto device = kernels::open_cpu(threads);
    Stopwatch watch;
    fem::Supernodes supernodes = find_supernodes(matrix_->pattern(), ordering);
    const Index chosen = width > 0 ? width : best_panel_width(supernodes);
    const std::string cost =
        fmt::format("  {:.0f} GFLOP, cost {:.0f}", supernodes.operations() / 1e9,
                    predicted_cost(supernodes, chosen) / 1e9);
    fem::Cholesky factor(*device, std::move(supernodes), width);
    const double order = watch.lap();
    factor.factor(*matrix_);
    const double numeric = watch.lap();
    const Eigen::VectorXd u = factor.solve(forces_);
    report(fmt::format("voxfit, {}, {} columns", name, 3 * chosen), threads,
           {order, numeric, watch.lap()}, u, fmt::format("{}, {} MiB", cost, factor.bytes() >> 20));
  }

  template <class Peer>
  void peer(const char* name, int threads) {
    omp_set_num_threads(threads);
    Stopwatch watch;
    Peer factor;
    factor.analyzePattern(sparse_);
    const double order = watch.lap();
    factor.factorize(sparse_);
    const double numeric = watch.lap();
    const Eigen::VectorXd u = factor.solve(forces_);
    report(name, threads, {order, numeric, watch.lap()}, u, "");
  }

  bool all_solved() const { return all_solved_; }

 private:
  void report(const std::string& name, int threads, const Eigen::Vector3d& seconds,
              const Eigen::VectorXd& u, const std::string& remark) {
    if (first_ == 0) first_ = seconds.sum();
    const double error = (u - truth_).norm() / truth_.norm();
    all_solved_ &= error < 1e-6;
    fmt::print("{:<34}{:>8}{:>9.3f}{:>9.3f}{:>9.3f}{:>9.3f}{:>9.2f}{:>9.0e}{}\n", name, threads,
               seconds(0), seconds(1), seconds(2), seconds.sum(), seconds.sum() / first_, error,
               remark);
    std::fflush(stdout);
  }

  const fem::BlockMatrix* matrix_;
  Sparse sparse_;
  Eigen::VectorXd truth_;
  Eigen::VectorXd forces_;
  double first_ = 0;
  bool all_solved_ = true;
};

bool compare(const std::string& name, bool with_eigen) {
  const Scenario scenario = scenario_named(name);
  const Analysis analysis = set_up(scenario.spec, scenario.inputs);
  const fem::Groups pattern = couple(analysis.problem.mesh());
  fem::BlockMatrix matrix =
      assemble(analysis.problem.mesh(), pattern,
               {analysis.problem.specimen->elasticity(given_materials(analysis.spec, {}))});
  for (const fem::Id entry : analysis.problem.experiments[0].loading.held().entries)
    matrix.hold(entry);
  fmt::print("\n{}: {} unknowns\n", name, 3 * analysis.problem.mesh().node_count());

  Contest contest(matrix);
  for (int threads = 1; threads <= omp_get_num_procs(); threads *= 2) {
    contest.ours("its choice", fem::Ordering::cheapest, 0, threads);
    contest.peer<Eigen::CholmodSupernodalLLT<Sparse>>("CHOLMOD, supernodal", threads);
  }
  contest.ours("minimum degree", fem::Ordering::minimum_degree, 0, 1);
  for (const Index width : {8, 16, 32, 64, 128, 256})
    contest.ours("dissection", fem::Ordering::nested_dissection, width, 1);
  if (with_eigen) contest.peer<Eigen::SimplicialLLT<Sparse>>("Eigen's SimplicialLLT", 1);
  return contest.all_solved();
}

bool run(int argc, char** argv) {
  CLI::App app("The direct solver beside Eigen's and CHOLMOD's.");
  std::vector<std::string> models{"bone:48"};
  bool with_eigen = true;
  app.add_option("MODEL", models, "Case files, cube:N, bone:N or tibia:K");
  app.add_flag("--no-eigen{false}", with_eigen, "Leave out Eigen's, which takes minutes");
  if (!parse(app, argc, argv)) return true;
  return std::ranges::all_of(models, [&](const auto& name) { return compare(name, with_eigen); });
}

}  // namespace
}  // namespace voxfit::experiments

int main(int argc, char** argv) {
  return voxfit::experiments::exit_status(voxfit::experiments::run, argc, argv);
}
