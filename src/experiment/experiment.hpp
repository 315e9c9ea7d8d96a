// One load on a specimen, and what was measured under it.
//
// The held displacements are g = g0 + sum of a_j g_j. g0 is what the case states, or a first guess
// from the measured points. The modes g_j are the motions of platens and that guess's likely
// errors, and a fit finds their amounts a_j.
#pragma once

#include "src/experiment/measured_supports.hpp"
#include "src/experiment/platens.hpp"
#include "src/specimen/specimen.hpp"

namespace voxfit {

struct Dvc;

/// A component of a boundary's force or moment, as a load cell read it.
struct MeasuredReaction {
  Index row;  ///< as fem::Loading numbers them
  double value;
  double sigma;
};

/// A copy shares the specimen and the observation, and has a loading of its own.
struct Experiment {
  /// Applies the boundaries. Of the `table`, only its components count here. All ranks of the
  /// specimen's mesh call it, and `observe`. Throws InputError.
  Experiment(LoadSpec load, const Table& table, SharedSpecimen body);

  /// Compares with these points from now on, and moves the measured boundaries as they moved.
  void observe(Measurement measurement, Index parameter_count);

  /// Compares with the greys of two scans from now on. What `observe` gave becomes `model_free`.
  void observe_greys(Measurement measurement, Index parameter_count);
  /// With the points that people are shown, which for two scans are the model-free ones.
  Experiment as_shown() const;

  const std::string& name() const { return spec.name; }
  const fem::Mesh& mesh() const { return specimen->mesh; }
  bool is_measured() const { return observation->size() > 0 || !reactions.empty(); }
  /// Whether the measurements come with a force, which is what sets the scale of the moduli.
  bool knows_a_force() const;
  /// The boundary that a row of the reactions belongs to.
  const fem::Boundary& boundary_of(Index row) const;
  bool is_moment(Index row) const { return row >= 3 * boundaries.size(); }
  /// As in "top.fz" and "top.mx", for each row of the reactions.
  std::vector<std::string> reaction_names() const;

  /// Model minus measurement for each measured reaction, in units of its sigma.
  Eigen::VectorXd reaction_residuals(const std::vector<Point>& forces) const;
  /// Of the displacements and the reactions together.
  Misfit misfit(Eigen::VectorXd samples, const std::vector<Point>& forces) const;

  LoadSpec spec;
  SharedSpecimen specimen;
  std::vector<fem::Boundary> boundaries;
  fem::Loading loading;
  Platens platens;
  std::vector<Index> plays;  ///< for each boundary, the layers by which its contact is uneven
  MeasuredSupports supports;
  std::shared_ptr<const Observation> observation = std::make_shared<const Observation>();
  std::vector<MeasuredReaction> reactions;
  // Null unless the load has a second scan.
  std::shared_ptr<const Dvc> dvc;
  std::shared_ptr<const Observation> model_free;
};

}  // namespace voxfit
