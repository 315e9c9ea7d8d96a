// A problem's misfit and reactions as reduced models give them, at no cost per node or measured
// value.
//
// The residuals are linear in the amounts of a load's boundary modes. So each set of genes gets the
// amounts that fit it best, and the search never sees them (variable projection).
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
  Genes middle() const override { return problem().parameters.middle(); }
  Index objective_count() const override { return problem().measured().size(); }
  Linearisation linearise(const Genes& genes, bool with_jacobian,
                          const Genes& reference) const override;
  ea::Objective objective() const override;
  /// Renews the rigid motions and any robust weights.
  void reweigh(const Genes& genes) override;
  Checksum state() const override;
  Index full_solves() const override { return full_->solves(); }
  const Job& job() const override { return full_->job(); }

  FullProblem& full() const { return *full_; }
  const Problem& problem() const { return full_->problem(); }
  const fem::Projector& projector() const { return projector_; }
  /// The numbers of the experiments in its scope.
  const std::vector<Index>& loads() const { return loads_; }
  const fem::ReducedModel& model(Index load) const { return parts_.at(load)->model; }
  const Whitening& whitening(Index load) const { return whitenings_[load]; }
  /// As Whitening::triangle, for the model's coordinates.
  const Eigen::MatrixXd& triangle(Index load) const;

  /// As fem::ReducedModel::enrich.
  void enrich(Index load, fem::DoubleVector& u, const Eigen::VectorXd& coordinates,
              const Genes& genes);
  /// Lets a load's held entries move by a fitted multiple of `shape`. That amount is taken to be 0
  /// within `deviation`.
  void add_mode(Index load, const Eigen::VectorXd& shape, double deviation);
  /// For each mode, 1 over that deviation.
  const std::vector<double>& priors(Index load) const { return parts_.at(load)->priors; }
  /// What the modes' amounts among these coordinates add to chi2.
  double prior_chi2(Index load, const Eigen::VectorXd& coordinates) const;
  /// The unknown sigma by which the modes weigh displacements against reactions and priors, as it
  /// was at the last `reweigh`. 1 for a given sigma.
  double noise_for_modes(Index load) const { return parts_.at(load)->noise; }
  /// Of the reduced solution, with the amounts of the modes that fit best.
  Eigen::VectorXd coordinates(Index load, const Eigen::VectorXd& constants) const;
  /// Forgets all solves and modes, and takes up the loads' present displacements.
  void restart();
  /// The same, and takes up the loads' present observations too.
  void start_afresh();
  /// As `reweigh`, and holds any unknown sigma at its estimate there. The deviance is then chi2.
  void fix_noise(const Genes& genes);

  /// What the stiffness's terms are multiplied by.
  Eigen::VectorXd constants(const Genes& genes) const;
  /// Their derivatives, with a column for each gene.
  Eigen::MatrixXd rates(const Genes& genes) const;
  /// The modelled values at a load's points.
  Eigen::VectorXd samples(Index load, const Genes& genes) const;
  /// The move of the genes that would add the whole stiffness to itself, where there is one.
  std::optional<Eigen::VectorXd> scaling(const Genes& genes) const;

  using Surrogate::deviance;
  /// That of full solutions, whitened in the same way.
  double deviance(const std::vector<LoadSolution>& solutions) const;
  /// With a row for every measured value, for each of `loads`.
  Linearisations linearise_loads(const Genes& genes) const;

  /// Some of a load's measured values, in a few rows that have the same sums of squares.
  struct KeptValues {
    Eigen::MatrixXd motions;    ///< as Whitening::motions
    Eigen::MatrixXd residuals;  ///< a column for each coordinate
  };
  /// `kept` is 1 for each value that counts, and 0 for the others.
  KeptValues keep(Index load, const Eigen::VectorXd& kept) const;
  /// With those rows in place of the values. The basis and the weights must be as they were.
  LoadLinearisation linearise_kept(Index load, const Genes& genes, const KeptValues& kept) const;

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
    /// Empty until it is asked for, since the basis often grows by many vectors in a row.
    mutable Eigen::MatrixXd triangle;
    std::vector<double> priors = {};
    double noise = 1;
  };

  /// A solution, and how it moves with each gene and then with each mode.
  struct Tangents {
    Eigen::VectorXd constants, coordinates;
    Eigen::MatrixXd changes;  ///< of the constants
    Eigen::MatrixXd moves;    ///< of the coordinates
  };

  /// `rates` has a column for each gene that is wanted.
  Tangents tangents(Index load, const Eigen::VectorXd& constants, Eigen::VectorXd coordinates,
                    const Eigen::MatrixXd& rates) const;
  /// The residuals of the reactions and then of the priors, in units of their sigmas.
  Linearisation reactions_and_priors(Index load, const Tangents& at) const;
  /// Those below the triangle's, which are divided by `noise`.
  Linearisation residuals(Index load, const Tangents& at, double noise) const;
  void settle_noise(Index load, const Genes& genes);
  void outdate_triangle(Index load) { parts_[load]->triangle = {}; }
  LoadLinearisation with_reactions(Index load, const Tangents& at, Linearisation values,
                                   const Eigen::MatrixXd& motions, double noise) const;

  FullProblem* full_;
  fem::Projector projector_;
  std::vector<Index> loads_;
  std::vector<std::optional<Part>> parts_;
  std::vector<Whitening> whitenings_;
};

}  // namespace voxfit
