// The misfit as the reduced models give it: for one individual on the host, and for a population on
// the device. Neither costs anything per measured point.
#pragma once

#include "ea/objective.hpp"
#include "fem/reduced_model.hpp"
#include "src/fit/evidence.hpp"
#include "src/result.hpp"

namespace voxfit {

class Surrogate {
 public:
  /// Keeps a reference to the model.
  Surrogate(const Model& model, kernels::Device& device);
  Surrogate(const Surrogate&) = delete;
  Surrogate& operator=(const Surrogate&) = delete;

  /// The loads with something to compare.
  const std::vector<Index>& loads() const { return loads_; }
  const fem::ReducedModel& reduced(Index load) const { return parts_.at(load)->reduced; }

  /// As ReducedModel::enrich.
  void enrich(Index load, fem::ExactVector& u, const Eigen::VectorXd& coordinates,
              const Genes& genes);

  /// Forgets all solves, and takes up the loads' present displacements.
  void restart();

  /// Renews the rigid motions and any robust weights, for the solution at these genes.
  void reweigh(const Genes& genes);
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

  /// The deviance of a batch. It follows the enrichment.
  ea::Objective objective();

 private:
  struct Part {
    fem::ReducedModel reduced;
    /// The triangle R of the whitened residuals' QR: |R coordinates| is their norm.
    Eigen::MatrixXd comparison;
    kernels::Buffer<double> stiffness, forces, rows, reactions;
  };

  Linearisation evaluate(const Genes& genes, bool with_jacobian, const Genes& reference) const;
  /// In units of sigma, with the derivatives along `moves` and `changes`.
  Linearisation reactions(Index load, const Eigen::VectorXd& constants,
                          const Eigen::VectorXd& coordinates, const Eigen::MatrixXd& moves,
                          const Eigen::MatrixXd& changes) const;
  void compress(Index load);
  void upload(Index load);
  void evaluate_batch(const ea::Batch& batch);

  const Model* model_;
  kernels::Device* device_;
  fem::Projector projector_;
  std::vector<Index> loads_;
  std::vector<std::optional<Part>> parts_;
  std::vector<Weighing> weighings_;
  kernels::Buffer<kernels::MaterialMap> maps_;
  kernels::Buffer<Phase> phases_;
  kernels::Buffer<double> constants_;
  kernels::Buffer<double> scratch_;
  kernels::Buffer<double> squares_;
};

}  // namespace voxfit
