// A problem's misfit and reactions as reduced models give them, at no cost per node or measured
// value.
#pragma once

#include "fem/reduced/reduced_model.hpp"
#include "src/optimise/surrogate.hpp"
#include "src/problem/full_problem.hpp"
#include "src/problem/linearisation.hpp"

namespace voxfit {

/// A column for each set of genes. Each of a reduced problem's loads has a row for its deviance,
/// followed by one for each component of each boundary's reaction.
using Responses = Eigen::MatrixXd;

class ReducedProblem : public Surrogate {
 public:
  enum class Scope { measured_loads, all_loads };

  /// Starts with an empty basis. Keeps a reference to the full problem.
  explicit ReducedProblem(FullProblem& full, Scope scope = Scope::measured_loads);

  Eigen::VectorXd spans() const override { return problem().parameters.spans(); }
  Index objective_count() const override { return problem().measured().size(); }
  Linearisation linearise(const Genes& genes, bool with_jacobian,
                          const Genes& reference) const override;
  ea::Objective objective() const override;
  /// Renews the rigid motions and any robust weights.
  void reweigh(const Genes& genes) override;
  Checksum state() const override;
  Index full_solves() const override { return full_->solves(); }

  FullProblem& full() const { return *full_; }
  const Problem& problem() const { return full_->problem(); }
  const fem::Projector& projector() const { return projector_; }
  /// The numbers of the experiments in its scope.
  const std::vector<Index>& loads() const { return loads_; }
  const fem::ReducedModel& model(Index load) const { return parts_.at(load)->model; }
  const Whitening& whitening(Index load) const { return whitenings_[load]; }
  /// As Whitening::triangle, for the model's coordinates.
  const Eigen::MatrixXd& triangle(Index load) const { return parts_.at(load)->triangle; }

  /// As fem::ReducedModel::enrich.
  void enrich(Index load, fem::DoubleVector& u, const Eigen::VectorXd& coordinates,
              const Genes& genes);
  /// Forgets all solves, and takes up the loads' present displacements.
  void restart();
  /// As `reweigh`, and holds any unknown sigma at its estimate there. The deviance is then chi2.
  void fix_noise(const Genes& genes);

  /// What the stiffness's terms are multiplied by.
  Eigen::VectorXd constants(const Genes& genes) const;
  /// Their derivatives, with a column for each gene.
  Eigen::MatrixXd rates(const Genes& genes) const;

  using Surrogate::deviance;
  /// That of full solutions, whitened in the same way.
  double deviance(const std::vector<LoadSolution>& solutions) const;
  /// With a row for every measured value, for each of `loads`.
  Linearisations linearise_loads(const Genes& genes) const;

  /// A load's first row in `Responses`. For a load past the last, the number of rows.
  Index first_row(Index load) const;
  Index response_rows() const { return first_row(parts_.size()); }
  Eigen::VectorXd response(const Genes& genes) const;
  /// The same of full solutions, for one load and for all.
  Eigen::VectorXd response(Index load, const Eigen::VectorXd& samples,
                           const std::vector<Point>& reactions) const;
  Eigen::VectorXd response(const std::vector<LoadSolution>& solutions) const;
  /// A row for each of `loads`.
  Eigen::MatrixXd deviances(const Responses& responses) const;

 private:
  struct Part {
    fem::ReducedModel model;
    Eigen::MatrixXd triangle;
  };

  /// In units of sigma, with the derivatives along `moves` of the coordinates and `changes` of the
  /// constants.
  Linearisation reactions(Index load, const Eigen::VectorXd& constants,
                          const Eigen::VectorXd& coordinates, const Eigen::MatrixXd& moves,
                          const Eigen::MatrixXd& changes) const;
  Eigen::VectorXd samples(Index load, const Genes& genes) const;
  void compress(Index load);

  FullProblem* full_;
  fem::Projector projector_;
  std::vector<Index> loads_;
  std::vector<std::optional<Part>> parts_;
  std::vector<Whitening> whitenings_;
};

}  // namespace voxfit
