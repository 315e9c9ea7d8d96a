// The terms of a stiffness between one field and a basis of others. All loads share it.
#pragma once

#include "fem/mechanics/stiffness.hpp"
#include "fem/mechanics/terms.hpp"

namespace voxfit::fem {

class Projector {
 public:
  using Basis = Buffer<const kernels::Node<float>*>;

  /// Keeps references to both.
  Projector(const Stiffness& stiffness, const Terms& terms);

  const Terms& terms() const { return *terms_; }

  /// v' (term) b, with a row for each basis vector b and a column for each term. `exact` spares a
  /// copy where the caller has `v` in double precision too.
  Eigen::MatrixXd project(const SingleVector& v, const Basis& basis,
                          const DoubleVector* exact = nullptr) const;

 private:
  /// Each takes this rank's elements. The first takes a product for each term, and then little for
  /// each vector. The second passes over the elements once, however many terms there are.
  Eigen::MatrixXd by_nodes(const DoubleVector& v, const Basis& basis) const;
  Eigen::MatrixXd by_elements(const SingleVector& v, const Basis& basis) const;

  const Stiffness* stiffness_;
  const Terms* terms_;
  /// Elements of one material, in `corners_`.
  struct Piece {
    Index material, first, count;
  };
  std::vector<Piece> pieces_;
  Buffer<NodeRef> corners_;
  mutable DoubleVector forces_;  ///< scratch, which costs more to get anew than to fill
};

}  // namespace voxfit::fem
