// A case with its files read: everything that a solve or a fit works on.
#pragma once

#include "src/base/checksum.hpp"
#include "src/experiment/measured_supports.hpp"
#include "src/parameters/parameters.hpp"
#include "src/read/images/image.hpp"

namespace voxfit {

/// The data that a case names.
struct Inputs {
  Image scan;
  std::optional<Image> labels;
  std::vector<Table> tables;  ///< for each load; empty without measurements
  std::vector<std::string> warnings = {};
};

Inputs read_inputs(const Case& spec, const Arrays& arrays = {});

/// An input, by the values that were read from it.
struct Source {
  Path file;
  Checksum checksum;
};

struct Load {
  std::string name;
  std::vector<fem::Boundary> boundaries;
  fem::Loading loading;
  Comparison comparison;
  MeasuredSupports supports;

  /// Right displacements do not make right forces: next to a stiff material or in a slender beam, a
  /// reaction is a small difference of large terms. A residual adds to one about its sum, or its
  /// norm where its signs are random. This is that, over the largest force.
  double force_error(const fem::Mesh& mesh, const fem::Elasticity& materials,
                     const fem::Field& displacements, const std::vector<Point>& reactions,
                     double residual_norm) const;
};

struct Model {
  Case spec;
  Parameters parameters;
  Frame frame;
  fem::Mesh mesh;  ///< whose materials are the phases; after `confine`, this rank's share
  std::vector<Phase> phases;
  Index removed_voxels;
  std::vector<Load> loads;
  std::vector<std::string> warnings;
  std::vector<Source> sources;
  // Of the whole mesh.
  Eigen::AlignedBox3d box = box_of(mesh);
  Index elements = mesh.element_count();
  Index nodes = mesh.node_count();
  std::vector<Index> element_counts = count_elements();  ///< for each material

  /// Keeps only these elements, this rank's share. All ranks of the team call it.
  void confine(std::span<const fem::Id> own, const fem::Communicator& comm);

  bool has_measurements() const;
  /// Whether any measurement comes with a force, which is what sets the scale of the moduli.
  bool has_measured_force() const;
  /// Whether only ratios of the moduli can be found.
  bool scale_is_open() const;
  Index material_of(Index element) const { return phases[mesh.materials[element]].material; }
  std::vector<Index> count_elements() const;
};

Model build_model(const Case& spec, const Inputs& inputs);

inline Model read_model(const Case& spec, const Arrays& arrays = {}) {
  return build_model(spec, read_inputs(spec, arrays));
}

}  // namespace voxfit
