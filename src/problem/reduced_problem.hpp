// The misfit as the reduced models give it, at no cost per measured point.
#pragma once

#include "fem/reduced/reduced_model.hpp"
#include "src/base/checksum.hpp"
#include "src/problem/residuals.hpp"
#include "src/studies/result.hpp"

namespace voxfit {

/// A column for each set of genes. Each of a surrogate's loads has a row for its deviance, followed
/// by one for each component of each boundary's reaction.
using Responses = Eigen::MatrixXd;

class Surrogate {
 public:
  enum class Scope { measured_loads, all_loads };

  /// Keeps a reference to the model.
  Surrogate(const Model& model, kernels::Device& device, Scope scope = Scope::measured_loads);
  Surrogate(const Surrogate&) = delete;
  Surrogate& operator=(const Surrogate&) = delete;

  const Model& model() const { return *model_; }
  const fem::Projector& projector() const { return projector_; }
  const std::vector<Index>& loads() const { return loads_; }
  const fem::ReducedModel& reduced(Index load) const { return parts_.at(load)->reduced; }
  /// The triangle R of the whitened residuals' QR: |R coordinates| is their norm.
  const Eigen::MatrixXd& comparison(Index load) const { return parts_.at(load)->comparison; }

  /// As ReducedModel::enrich.
  void enrich(Index load, fem::DoubleVector& u, const Eigen::VectorXd& coordinates,
              const Genes& genes);

  /// Forgets all solves, and takes up the loads' present displacements.
  void restart();

  /// Renews the rigid motions and any robust weights, for the solution at these genes.
  void reweigh(const Genes& genes);
  /// The same, and holds any unknown sigma at its estimate there. The deviance is then chi2.
  void fix_noise(const Genes& genes);
  const Weighing& weighing(Index load) const { return weighings_[load]; }

  Eigen::VectorXd constants(const Genes& genes) const;
  /// A column for each gene.
  Eigen::MatrixXd rates(const Genes& genes) const;

  double deviance(const Genes& genes) const { return evaluate(genes, false, genes).deviance; }
  /// That of full solutions, weighed in the same way.
  double deviance(const std::vector<LoadSolution>& solutions) const;
  LeastSquares least_squares() const {
    return [this](const Genes& genes, bool with_jacobian) {
      return evaluate(genes, with_jacobian, genes);
    };
  }
  /// For each of `loads`.
  std::vector<Evidence> evidence(const Genes& genes) const;
  /// The square root of chi2, with any unknown sigma as it is estimated at `reference`.
  double chi(const Genes& genes, const Genes& reference) const {
    return evaluate(genes, false, reference).residuals.norm();
  }

  /// In `Responses`. For a load past the last, the number of rows.
  Index first_row(Index load) const;
  Eigen::VectorXd response(const Genes& genes) const;
  /// The same of full solutions, for one load and for all.
  Eigen::VectorXd response(Index load, const Eigen::VectorXd& samples,
                           const std::vector<Point>& reactions) const;
  Eigen::VectorXd response(const std::vector<LoadSolution>& solutions) const;
  /// A row for each of `loads`.
  Eigen::MatrixXd deviances(const Responses& responses) const;

  /// Changes whenever the deviance does.
  Checksum state() const;

 private:
  struct Part {
    fem::ReducedModel reduced;
    Eigen::MatrixXd comparison;
  };

  Linearisation evaluate(const Genes& genes, bool with_jacobian, const Genes& reference) const;
  /// In units of sigma, with the derivatives along `moves` and `changes`.
  Linearisation reactions(Index load, const Eigen::VectorXd& constants,
                          const Eigen::VectorXd& coordinates, const Eigen::MatrixXd& moves,
                          const Eigen::MatrixXd& changes) const;
  void compress(Index load);

  const Model* model_;
  kernels::Device* device_;
  fem::Projector projector_;
  std::vector<Index> loads_;
  std::vector<std::optional<Part>> parts_;
  std::vector<Weighing> weighings_;
};

}  // namespace voxfit
