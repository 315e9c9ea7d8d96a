// The cells of the modulus maps: cubes on a lattice that starts at the crop's corner, each with one
// material's elements in it. Every rank has all of them.
#pragma once

#include "src/specimen/prepared_scan.hpp"
#include "src/specimen/specimen.hpp"

namespace voxfit {

/// Every so many voxels of a scan, for pictures. x runs fastest.
struct GreySample {
  Triple<Index> size{};
  Eigen::Vector3d first;  ///< the centre of the first, in the mesh's frame
  Eigen::Vector3d step;
  std::vector<float> greys = {};
};

struct MapCells {
  struct Cell {
    Index material;
    fem::Cell place;
    double volume = 0;                                 ///< of its elements, in mm^3
    Eigen::Vector3d centre = Eigen::Vector3d::Zero();  ///< their centroid, in the mesh's frame
    double grey = 0;                                   ///< their mean
  };
  /// Between two cells of one material.
  struct Contact {
    fem::Id first, second;
    double area;  ///< in mm^2
  };
  /// The cells of one material, and the contacts that join them all.
  struct Region {
    Index material;
    Index first, count;
    double edge;  ///< in mm
  };

  /// The solid is one of phases, and its cells were moved by `moved` since it was scanned. Throws
  /// InputError where there are too many cells, or a map has only one.
  MapCells(const Case& spec, const PreparedScan& prepared, const WholeSpecimen& whole,
           const fem::Solid& solid, Eigen::Vector3i moved, const Slab& slab);

  Index size() const { return cells.size(); }
  /// fem::no_id for a material without a map.
  fem::Id cell_of(Index material, const fem::Cell& voxel) const;
  /// The same for each element.
  std::vector<fem::Id> of_elements(const WholeSpecimen& whole, const fem::Solid& solid) const;
  Eigen::VectorXd volumes(const Region& region) const;

  std::vector<Cell> cells;  ///< sorted by material, and then as voxels are
  std::vector<Contact> contacts;
  std::vector<Region> regions;
  GreySample greys;

 private:
  fem::Cell place_of(Index material, const fem::Cell& voxel) const;
  fem::Id find(Index material, const fem::Cell& place) const;
  void add_cells(const Case& spec, const Scan& scan, const WholeSpecimen& whole,
                 const fem::Solid& solid, const fem::Communicator& comm);
  void add_contacts(const WholeSpecimen& whole, const fem::Solid& solid,
                    const fem::Communicator& comm);
  void join_loose_cells();

  Eigen::Vector3i shift_;
  /// For each material, the cells along an element's edges. 0 without a map.
  std::vector<Eigen::Array3d> scales_;
  std::vector<std::uint64_t> keys_;  ///< of the cells
};

/// A fitted map. Each vector has a value for each cell.
struct MapEstimate {
  struct Region {
    double uniform;     ///< the modulus that fits best without a map
    double weight;      ///< of the total variation
    double resolution;  ///< in mm; infinite where no feature is resolved
  };

  Eigen::VectorXd moduli;
  Eigen::VectorXd errors;  ///< relative
  std::vector<bool> resolved = {};
  std::vector<Region> regions = {};
  /// For each material, the relative error of the modulus that all its elements share.
  std::vector<double> common_errors = {};

  /// With that. `cell` may be fem::no_id.
  double total_error(Index material, fem::Id cell) const {
    return std::hypot(std::min(common_errors[material], 1.0),
                      cell == fem::no_id ? 0 : errors(cell));
  }
};

}  // namespace voxfit
