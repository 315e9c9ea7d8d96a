#include "src/maps/map_fit.hpp"

#include "src/maps/noise_probes.hpp"
#include "src/maps/penalty_weights.hpp"
#include "src/maps/resolution.hpp"
#include "src/maps/subspace.hpp"

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr Index most_map_rounds = 20;
/// As TotalVariation takes it. The first rounds' is larger, which lets features form quickly.
constexpr double first_rounding = 1;
constexpr double last_rounding = 0.02;
constexpr double rounding_factor = 0.3;
constexpr Index area_probes = 8;
constexpr Index weight_probes = 4;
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
constexpr double settled_change = 0.005;

/// What a round starts from, and what a checkpoint stores of it.
struct Progression {
  MapState state;
  fem::Field fields;
  VectorXd weights = {};           ///< for each region
  VectorXd areas = {}, ties = {};  ///< for each contact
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

void choose_penalty(MappedProblem& problem, const Subspace& subspace, Progression& now) {
  const MapSetting& setting = problem.setting();
  const MapCells& cells = setting.cells();
  const MatrixXd probes =
      residual_probes(setting, subspace.residuals(), area_probes + weight_probes);
  const MatrixXd gradients = problem.transposed_times(subspace.unexplained(probes), for_probes);
  now.areas = holding_areas(cells, gradients.leftCols(area_probes));
  // From other draws, since the areas suit their own too well.
  VectorXd weights = holding_weights(cells, now.areas, gradients.rightCols(weight_probes));
  for (Index r = 0; const MapCells::Region& region : cells.regions) {
    // Data that feel no cell leave the map uniform at any weight.
    weights(r) = setting.problem().specimen->materials[region.material].map->weight.value_or(
        std::max(weights(r), 1e-6));
    ++r;
  }
  now.status.keeps_weights =
      now.weights.size() > 0 &&
      (weights.array() / now.weights.array()).log().abs().maxCoeff() < std::log(settled_weight);
  now.weights = std::move(weights);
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
  const bool adapts = !status.keeps_weights || status.rounding > last_rounding;
  if (!status.keeps_weights) choose_penalty(*here, subspace, now);
  if (adapts) {
    now.ties = now.areas.cwiseProduct(now.weights(regions_of_contacts(setting.cells())))
                   .cwiseProduct(outline_reliefs(setting.cells(), now.state.deviations));
  }
  const TotalVariation penalty(setting.cells(), now.ties, status.rounding);
  const MapState change = subspace.descend(penalty);
  const double before = subspace.residuals().squaredNorm() + penalty.of(now.state.deviations);
  const std::vector<LoadWeights> weights = here->weights();
  count_solves(*here, status);
  status.solved = here->converged();
  here.reset();

  double gain = 0;
  double moved = 0;
  const VectorXd step = change.deviations.cwiseMin(longest_step).cwiseMax(-longest_step);
  double length = 1;
  for (int halving = 0; halving <= most_halvings && status.solved; ++halving, length /= 2) {
    MapState state = setting.within_ranges({now.state.genes + length * change.genes,
                                            now.state.deviations + length * step,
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
        state.genes, state.deviations, state.amounts, now.fields, now.weights, now.areas, now.ties,
        now.status);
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
                           const Progression& last) {
  const MapSetting& setting = problem.setting();
  const MapCells& cells = setting.cells();
  const auto gradients_of = [&](const MatrixXd& probes) {
    return problem.transposed_times(subspace.unexplained(probes), for_probes);
  };
  const MatrixXd gradients = gradients_of(white_probes(setting, error_probes));
  const VectorXd noise_factors =
      typical_pulls(cells,
                    gradients_of(residual_probes(setting, subspace.residuals(), area_probes)))
          .cwiseQuotient(typical_pulls(cells, gradients));
  MapEstimate estimate{setting.moduli(problem.state()), VectorXd(cells.size())};
  for (Index r = 0; r < cells.regions.size(); ++r) {
    const MapCells::Region& region = cells.regions[r];
    const Parameter& modulus = setting.modulus_of(region);
    const auto [resolution, errors, resolved] =
        region_errors(cells, region, gradients, std::fmax(noise_factors(r), 1), last.ties,
                      problem.state().deviations);
    // Without any data, a cell may lie anywhere in the range.
    estimate.errors.segment(region.first, region.count) =
        errors.cwiseMin(std::max(modulus.span() / std::sqrt(12), 1.0));
    estimate.resolved.insert(estimate.resolved.end(), resolved.begin(), resolved.end());
    estimate.regions.push_back({modulus.value(setting.start().genes), last.weights(r), resolution});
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
             estimate_cells(problem, subspace, last),
             linearise(problem, subspace),
             subspace.gene_covariance({setting.cells(), last.ties, last_rounding})};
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
