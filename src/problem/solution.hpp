// What full solves have found.
#pragma once

#include "fem/mechanics/stiffness.hpp"
#include "fem/solvers/iteration/convergence.hpp"
#include "src/experiment/specimen_measures.hpp"

namespace voxfit {

struct LoadSolution {
  fem::Field displacements;  ///< in the mesh's frame; empty until FullProblem::fetch
  std::shared_ptr<const fem::DoubleVector> on_device;  ///< what that takes them from
  std::vector<Point> reactions;  ///< as fem::Loading gives them: forces, and then moments
  fem::Convergence convergence;
  double relative_residual = 0;
  double force_error = 0;  ///< estimated, of the reactions, relative to the largest force
  Misfit misfit;
  /// To the model-free field of two scans, once the solution is final.
  std::optional<Misfit> model_free;
  /// To the single points where they were pooled, likewise. `misfit` then has its chi2 and sigma.
  std::optional<Misfit> unpooled;
  /// Where boundaries were fitted: the displacement of each held entry, and what the priors of
  /// their modes add to chi2.
  Eigen::VectorXd held;
  double prior_chi2 = 0;
  std::optional<SpecimenMeasures> measures;
  double working_strain = 0;  ///< of a measured load
  Index steps = 0;            ///< that a time history has taken; the other members are of its last
  Columns history;            ///< some rows of its reactions and energies

  /// That goes with Experiment::as_shown.
  const Misfit& shown_misfit() const { return model_free ? *model_free : misfit; }
  /// That goes with its Observation::single_points.
  const Misfit& point_misfit() const { return unpooled ? *unpooled : shown_misfit(); }
};

/// Of every load, for one set of materials.
struct Solution {
  std::vector<Material> materials;
  std::vector<LoadSolution> loads;

  /// Null where nothing was solved.
  const LoadSolution* of_load(Index load) const { return loads.empty() ? nullptr : &loads[load]; }
};

/// Over all loads.
struct MisfitTotals {
  double chi2 = 0;
  double rms = 0;  ///< of the displacement components, in mm
  Index values = 0;
  Index points_used = 0;
  Index points_dropped = 0;
};

MisfitTotals total_misfit(const std::vector<Experiment>& experiments, const Solution& solution);

}  // namespace voxfit
