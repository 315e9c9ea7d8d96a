// The weighted Laplacian L of the graph that the maps' cells and contacts make:
//   x' L x = sum over the contacts of weight (x_first - x_second)^2.
#pragma once

#include "src/specimen/map_cells.hpp"

namespace voxfit {

/// For each contact, x_first - x_second.
Eigen::VectorXd jumps(const MapCells& cells, const Eigen::VectorXd& x);

/// Subtracts each region's mean by volume.
void remove_means(const MapCells& cells, Eigen::VectorXd& x);

class Laplacian {
 public:
  /// `weights` has one for each contact. Keeps a reference to the cells.
  Laplacian(const MapCells& cells, const Eigen::VectorXd& weights);

  Eigen::VectorXd times(const Eigen::VectorXd& x) const { return levels_[0].times(x); }
  /// The x with L x near `source`, to about two digits, and without a mean. What a region's source
  /// sums to is taken out of it first.
  Eigen::VectorXd solve(Eigen::VectorXd source) const;

 private:
  struct Edge {
    fem::Id first, second;
    double weight;
  };
  struct Level {
    std::vector<fem::Cell> places;
    std::vector<Edge> edges;
    Eigen::VectorXd inverse_diagonal = {};
    std::vector<fem::Id> parents = {};  ///< in the next level

    Eigen::VectorXd times(const Eigen::VectorXd& x) const;
  };

  static Level coarsen(Level& fine);
  Eigen::VectorXd cycle(Index level, const Eigen::VectorXd& source) const;

  const MapCells* cells_;
  std::vector<Level> levels_;
  Eigen::MatrixXd coarsest_inverse_;  ///< empty where that level is too large
};

}  // namespace voxfit
