// A problem whose mapped materials have a modulus in each cell, solved in full at one state.
#pragma once

#include "fem/mechanics/sensitivity.hpp"
#include "src/maps/map_setting.hpp"

namespace voxfit {

/// What turns a load's samples into residuals in units of sigma.
struct LoadWeights {
  Whitening whitening;
  double noise_scale;
};

class MappedProblem {
 public:
  /// `guesses` has a field for each of the setting's loads, one after the other. Keeps a reference
  /// to the setting.
  MappedProblem(const MapSetting& setting, MapState state, const fem::Field& guesses,
                const Job& job);

  const MapSetting& setting() const { return *setting_; }
  const MapState& state() const { return state_; }
  FullProblem& full() { return full_; }
  bool converged() const { return converged_; }
  /// As `guesses`.
  fem::Field fields() const;
  /// Those that suit its own solutions.
  const std::vector<LoadWeights>& weights() const { return weights_; }
  /// Of the setting's load k, with the displacements on the device.
  const LoadSolution& solution(Index k) const { return solutions_[k]; }

  /// In the setting's rows.
  Eigen::VectorXd residuals(const std::vector<LoadWeights>& weights) const;

  // The derivatives J of its own residuals. Each costs a solve for each load and column.

  /// By the genes, and then by the amounts.
  Eigen::MatrixXd by_genes_and_amounts();
  /// J times a change of the deviations.
  Eigen::VectorXd times(const Eigen::VectorXd& change, Roughness roughness);
  /// J' times each column, by adjoint solves.
  Eigen::MatrixXd transposed_times(const Eigen::MatrixXd& weights, Roughness roughness);

 private:
  void prepare(Index k);
  /// The change of a load's residuals for each right side: where its supports move by `held`, and
  /// the stiffness changes so that its solution feels `forces`.
  Eigen::MatrixXd responses(Index k, Index count, const std::function<RightSide(Index)>& side_of,
                            Roughness roughness);
  /// That change, from the field of such a right side.
  Eigen::VectorXd rows_of(Index k, const fem::DoubleVector& field, const fem::Field& forces);

  const MapSetting* setting_;
  MapState state_;
  std::vector<Material> materials_;
  FullProblem full_;
  fem::Elasticity elasticity_;
  std::vector<LoadSolution> solutions_;
  std::vector<LoadWeights> weights_;
  std::vector<std::optional<fem::EnergyProbe>> probes_;  ///< made when they are needed
  bool converged_ = true;
};

}  // namespace voxfit
