// The part of a specimen that a paper calls bone: no embedding, cap or implant.
#pragma once

#include "src/specimen/interest.hpp"
#include "src/specimen/phases.hpp"

namespace voxfit {

struct Tissue {
  std::vector<bool> materials;  ///< whether each is tissue
  Index elements = 0;
  Eigen::AlignedBox3i cells = {};  ///< their box, with its ends included
  Index total_cells = 0;           ///< those of the box that lie in the region of interest

  bool is_all() const { return std::ranges::count(materials, false) == 0; }
  /// BV/TV.
  double volume_fraction() const {
    return static_cast<double>(elements) / static_cast<double>(total_cells);
  }
};

/// A material is tissue where its key `tissue` says so. Without that key, it is unless it is a
/// fixture, or loads name their `failure.materials` and none names it. The solid is one of phases,
/// and its cells were moved by `shift` since it was scanned. Throws InputError where none is.
Tissue find_tissue(const Case& spec, const std::vector<Phase>& phases, const fem::Solid& solid,
                   const RegionOfInterest& region, const Eigen::Vector3i& shift, const Slab& slab);

}  // namespace voxfit
