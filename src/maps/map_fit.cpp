#include "src/maps/map_fit.hpp"

#include "src/maps/noise_probes.hpp"
#include "src/maps/resolution.hpp"
#include "src/maps/subspace.hpp"

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

const Index most_map_rounds = knob("ROUNDS", 20);
/// As TotalVariation takes it. The first rounds' is larger, which lets features form quickly.
const double first_rounding = knob("R0", 1);
const double last_rounding = knob("R1", 0.02);
const double rounding_factor = knob("RF", 0.3);
constexpr Index weight_probes = 6;
constexpr Index error_probes = 32;
constexpr Roughness for_probes{.reduction = 0.03};
/// A weight that would change by less than this factor is kept from then on.
constexpr double settled_weight = 1.15;
/// No cell's logarithm moves further in one step, since the model is far from linear beyond.
constexpr double longest_step = 1.5;
constexpr int most_halvings = 4;
/// A map has settled when a round gains less than this in chi2, or moves the logarithms of its
/// cells by less than this in the root mean square.
constexpr double settled_map_gain = 1;
const double settled_change = knob("SET", 0.005);

/// What a round starts from, and what a checkpoint stores of it.
struct Progression {
  MapState state;
  fem::Field fields;
  VectorXd weights = {};
  struct Status {
    double rounding = first_rounding;
    Index solves = 0, iterations = 0;  ///< of the last round
    bool keeps_weights = false, settled = false, solved = true;
  } status = {};
};

Job job_saying(const Job& job, std::string start) {
  Job own = job;
  own.progress = [&job, start = std::move(start)](const std::string& line) {
    job.progress(start + line);
  };
  return own;
}

/// The case's where it gives them.
VectorXd weights_for(MappedProblem& problem, const Subspace& subspace) {
  const MapSetting& setting = problem.setting();
  const auto given = [&](const MapCells::Region& region) {
    return setting.problem().specimen->materials[region.material].map->weight;
  };
  const std::vector<MapCells::Region>& regions = setting.cells().regions;
  VectorXd weights(regions.size());
  if (!std::ranges::all_of(regions, [&](const auto& own) { return given(own).has_value(); })) {
    const MatrixXd probes = residual_probes(setting, subspace.residuals(), weight_probes);
    weights = knob("W", 1) *
              balancing_weights(setting.cells(),
                                problem.transposed_times(subspace.unexplained(probes), for_probes));
  }
  // Data that feel no cell leave the map uniform at any weight.
  for (Index r = 0; r < regions.size(); ++r)
    weights(r) = given(regions[r]).value_or(std::max(weights(r), 1e-6));
  return weights;
}

void count_solves(MappedProblem& problem, Progression::Status& status) {
  status.solves += problem.full().solves();
  status.iterations += problem.full().iterations();
}

void take_round(const MapSetting& setting, const Job& job, Progression& now) {
  Progression::Status& status = now.status;
  status.solves = status.iterations = 0;
  auto here = std::make_unique<MappedProblem>(setting, now.state, now.fields, job);
  Subspace subspace(*here);
  if (!status.keeps_weights) {
    const VectorXd earlier = std::exchange(now.weights, weights_for(*here, subspace));
    status.keeps_weights =
        earlier.size() > 0 &&
        (now.weights.array() / earlier.array()).log().abs().maxCoeff() < std::log(settled_weight);
  }
  const TotalVariation penalty(setting.cells(), now.weights, status.rounding);
  const auto [change, promised] = subspace.descend(penalty);
  const double before = subspace.residuals().squaredNorm() + penalty.of(now.state.deviations);
  const std::vector<LoadWeights> weights = here->weights();
  count_solves(*here, status);
  status.solved = here->converged();
  here.reset();

  double gain = 0;
  double moved = 0;
  double length = std::min(1.0, longest_step / change.deviations.lpNorm<Eigen::Infinity>());
  for (int halving = 0; halving <= most_halvings && status.solved; ++halving, length /= 2) {
    MapState state = setting.within_ranges({now.state.genes + length * change.genes,
                                            now.state.deviations + length * change.deviations,
                                            now.state.amounts + length * change.amounts});
    if (!setting.problem().parameters.admits(state.genes)) continue;
    MappedProblem there(setting, state, now.fields, job);
    count_solves(there, status);
    status.solved = there.converged();
    const double after = there.residuals(weights).squaredNorm() + penalty.of(state.deviations);
    if (!status.solved || !(after < before)) continue;
    gain = before - after;
    moved = (state.deviations - now.state.deviations).norm() / std::sqrt(state.deviations.size());
    now.state = std::move(state);
    now.fields = there.fields();
    break;
  }
  if (knob("DBG", 0) > 0)
    fmt::print(stderr,
               "weight {:.4g} rounding {:.3f} before {:.1f} tv {:.1f} promised {:.1f} gain {:.1f} "
               "length {:.2f} moved {:.4f} range {:.3f} {:.3f} solves {} its {}\n",
               now.weights(0), status.rounding, before, penalty.of(now.state.deviations), promised,
               gain, length, moved, now.state.deviations.minCoeff(),
               now.state.deviations.maxCoeff(), status.solves, status.iterations);
  status.settled = status.solved && status.keeps_weights && status.rounding == last_rounding &&
                   (gain < settled_map_gain || (moved < settled_change && length == 1));
  status.rounding = std::max(last_rounding, rounding_factor * status.rounding);
}

Progression settle(const MapSetting& setting, const Solution& uniform) {
  const Job& job = setting.uniform().job();
  Progression now{setting.start(), {}};
  for (const MapSetting::Load& load : setting.loads())
    std::ranges::copy(uniform.loads[load.number].displacements, std::back_inserter(now.fields));
  for (Index round = 1; round <= most_map_rounds && now.status.solved && !now.status.settled;
       ++round) {
    MapState& state = now.state;
    job.once(
        checksum(round, state.genes, state.deviations, state.amounts),
        [&] {
          take_round(setting, job_saying(job, fmt::format("round {} of the map: ", round)), now);
        },
        state.genes, state.deviations, state.amounts, now.fields, now.weights, now.status);
    setting.uniform().count(now.status.solves, now.status.iterations);
  }
  return now;
}

Linearisations linearise(const MappedProblem& problem, const Subspace& subspace) {
  const Index genes = problem.state().genes.size();
  Linearisations all;
  for (const MapSetting::Load& load : problem.setting().loads()) {
    const auto& [whitening, scale] = problem.weights()[all.size()];
    const auto columns = subspace.by_genes_and_amounts().middleRows(load.first_row, load.rows);
    MatrixXd nuisance = MatrixXd::Zero(load.rows, whitening.motions.cols() + load.priors.size());
    nuisance.topLeftCorner(whitening.motions.rows(), whitening.motions.cols()) = whitening.motions;
    nuisance.rightCols(load.priors.size()) =
        columns.middleCols(genes + load.first_amount, load.priors.size());
    all.push_back({load.number, subspace.residuals().segment(load.first_row, load.rows),
                   columns.leftCols(genes), nuisance, scale});
  }
  return all;
}

MapEstimate estimate_cells(MappedProblem& problem, const Subspace& subspace,
                           const VectorXd& weights) {
  const MapSetting& setting = problem.setting();
  const MapCells& cells = setting.cells();
  const auto gradients_of = [&](const MatrixXd& probes) {
    return problem.transposed_times(subspace.unexplained(probes), for_probes);
  };
  const MatrixXd gradients = gradients_of(white_probes(setting, error_probes));
  const VectorXd noise_factors =
      balancing_weights(cells,
                        gradients_of(residual_probes(setting, subspace.residuals(), weight_probes)))
          .cwiseQuotient(balancing_weights(cells, gradients));
  MapEstimate estimate{setting.moduli(problem.state()), VectorXd(cells.size())};
  for (Index r = 0; r < cells.regions.size(); ++r) {
    const MapCells::Region& region = cells.regions[r];
    const Parameter& modulus = setting.modulus_of(region);
    const auto [resolution, errors, resolved] =
        region_errors(cells, region, gradients, std::fmax(noise_factors(r), 1), weights(r),
                      problem.state().deviations);
    // Without any data, a cell may lie anywhere in the range.
    estimate.errors.segment(region.first, region.count) =
        errors.cwiseMin(std::max(modulus.span() / std::sqrt(12), 1.0));
    estimate.resolved.insert(estimate.resolved.end(), resolved.begin(), resolved.end());
    estimate.regions.push_back({modulus.value(setting.start().genes), weights(r), resolution});
  }
  return estimate;
}

}  // namespace

MapFit fit_map(const ReducedProblem& reduced, const Genes& optimum, const Solution& uniform,
               Verdict& verdict) {
  const MapSetting setting(reduced, optimum);
  const Progression last = settle(setting, uniform);
  const Job& job = reduced.job();
  MappedProblem problem(setting, last.state, last.fields, job_saying(job, "the map's errors: "));
  Subspace subspace(problem);
  MapFit fit{{setting.problem().parameters.materials(last.state.genes), {}},
             last.state.genes,
             setting.specimen_at(last.state),
             estimate_cells(problem, subspace, last.weights),
             linearise(problem, subspace),
             subspace.gene_covariance({setting.cells(), last.weights, last_rounding})};
  fit.loads.resize(uniform.loads.size());
  for (Index k = 0; k < setting.loads().size(); ++k)
    fit.loads[setting.loads()[k].number] = problem.solution(k);
  for (Index l = 0; l < fit.loads.size(); ++l)
    fit.loads[l] = problem.full().post_process(l, fit.materials, std::move(fit.loads[l]));
  setting.uniform().count(problem.full().solves(), problem.full().iterations());

  if (!last.status.solved || !problem.converged()) {
    verdict.fail(code::map_not_converged, "the map did not converge: {}",
                 job.out_of_time() ? "time ran out, and neither it nor its errors are final"
                                   : "a solve failed; narrow the range of its E");
  } else if (!last.status.settled) {
    verdict.fail(
        code::map_not_converged,
        "the map did not converge in {} rounds; give it larger cells, or a larger 'weight'",
        most_map_rounds);
  }
  return fit;
}

}  // namespace voxfit
