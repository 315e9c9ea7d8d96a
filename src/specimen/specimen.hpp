// The body that was scanned, as a mesh of phases in its place in physical space.
#pragma once

#include <memory>

#include "fem/mechanics/terms.hpp"
#include "src/specimen/phases.hpp"
#include "src/specimen/tissue.hpp"
#include "src/specimen/unclaimed.hpp"

namespace voxfit {

struct MapCells;
struct MapEstimate;
struct ScanSurface;

/// A connected component of the solid that is not in the mesh.
struct RemovedPart {
  Index voxels;
  Eigen::AlignedBox3i cells;
};

/// What each rank knows of the whole specimen, however the mesh is split.
struct WholeSpecimen {
  Frame frame;
  std::vector<MaterialSpec> materials;
  std::vector<Phase> phases;
  Eigen::AlignedBox3d box;  ///< of the solid, in the mesh's frame
  Index elements = 0;
  Index nodes = 0;
  Tissue tissue = {};
  std::vector<fem::Cell> region_cut = {};  ///< beside solid that the region of interest left out
  std::vector<Index> element_counts = {};  ///< for each material
  /// For each material, its volume after coarsening over that before. Empty without coarsening.
  std::vector<double> volume_ratios = {};
  std::vector<RemovedPart> removed = {};
  Unclaimed unclaimed = {};  ///< in voxels of the scan, after `refine`
  Digest digest = {};        ///< of the elements' cells, and then of their phases
  /// For each material, the standard error of its free surface's position, in mm.
  std::vector<double> surface_errors = {};
  /// Where two phases were looked for in the scan's greys, and found.
  std::shared_ptr<const ScanSurface> surface = {};
  /// For each anisotropic material, the directions of each of its phases in the mesh's frame.
  std::vector<std::vector<Eigen::Matrix3d>> axes = {};
  fem::Terms terms = {};
  std::shared_ptr<const MapCells> map_cells = {};  ///< where a material has a map
  std::shared_ptr<const MapEstimate> map = {};  ///< where that was fitted, and the phases follow it

  Index removed_voxels() const;
  /// Whether a density law or a map gives some material more than one modulus.
  bool modulus_varies() const { return map || terms.groups().size() > materials.size(); }
  /// For the fields: the labels, if each material has its own above 0, and otherwise 1, 2 and so
  /// on.
  std::vector<Index> material_numbers() const;
  /// What the terms are multiplied by, for these values of each material's constants.
  Eigen::VectorXd constants(const std::vector<Material>& values) const;
  /// Of each phase.
  fem::Elasticity elasticity(const std::vector<Material>& values) const {
    return terms.materials(constants(values));
  }
};

/// Never changes once it is built, so all that work on it share one.
struct Specimen : WholeSpecimen {
  fem::Mesh mesh;  ///< whose materials are the phases; with several ranks, this one's share

  Index material_of(Index element) const { return phases[mesh.materials[element]].material; }
  bool is_tissue(Index element) const { return tissue.materials[material_of(element)]; }
  /// The share of the bounding box that this many elements fill.
  double volume_fraction(Index count) const {
    return static_cast<double>(count) * to_vector(mesh.spacing).prod() / box.volume();
  }
};

using SharedSpecimen = std::shared_ptr<const Specimen>;

/// A specimen before it is meshed, at a fortieth of the memory that a solve needs.
struct SegmentedSpecimen {
  WholeSpecimen whole;  ///< without its `nodes`
  fem::Solid solid;     ///< of the slab
};

/// Segments the scan, removes loose parts, and adds fixtures. Throws InputError.
SegmentedSpecimen segment_specimen(const Case& spec, const Scan& as_read, const Slab& slab);

/// The solid is this rank's share of what `comm` splits.
SharedSpecimen mesh_specimen(SegmentedSpecimen segmented, const fem::Communicator& comm = {});

}  // namespace voxfit
