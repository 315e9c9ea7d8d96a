#include "src/model/model.hpp"

#include <algorithm>

#include "fem/parts.hpp"
#include "src/errors.hpp"
#include "src/io/measured.hpp"
#include "src/model/phases.hpp"
#include "src/model/segmentation.hpp"

namespace voxfit {
namespace {

fem::Region select_region(const BoundarySpec& spec, const fem::Mesh& mesh, const Frame& frame) {
  const double margin = fem::inside_tolerance * to_vector(mesh.spacing).minCoeff();
  const auto in_box = [&](Index node) {
    if (!spec.box) return true;
    const Eigen::Array3d position = frame.to_physical(mesh.position(node));
    return (position >= to_vector((*spec.box)[0]).array() - margin).all() &&
           (position <= to_vector((*spec.box)[1]).array() + margin).all();
  };
  fem::Region region;
  if (spec.face) region = face_region(mesh, *spec.face, spec.depth);
  if (!spec.box) return region;

  for (fem::Id node = 0; node < mesh.node_count() && !spec.face; ++node) {
    if (in_box(node)) region.nodes.push_back(node);
  }
  std::erase_if(region.nodes, [&](fem::Id node) { return !in_box(node); });
  if (region.nodes.empty()) {
    throw InputError("{}: no node lies in its box; the specimen spans {}", spec.where,
                     describe_extent(mesh, frame));
  }
  return node_region(mesh, std::move(region.nodes));
}

std::vector<bool> spanning_parts(const Case& spec, const fem::Solid& solid, const fem::Parts& parts,
                                 const Frame& frame) {
  const fem::Mesh mesh(solid);
  std::vector<bool> spanning(parts.sizes.size(), true);
  for (const LoadSpec& load : spec.loads) {
    for (const BoundarySpec& boundary : load.boundaries) {
      std::vector<bool> in_region(mesh.node_count());
      for (const fem::Id node : select_region(boundary, mesh, frame).nodes) in_region[node] = true;
      std::vector<bool> reaching(spanning.size());
      for (Index i = 0; i < 8 * mesh.element_count(); ++i) {
        const fem::Id part = parts.of_element[i / 8];
        if (in_region[mesh.corner(i / 8, i % 8)] && spanning[part]) reaching[part] = true;
      }
      spanning = reaching;
      if (std::count(spanning.begin(), spanning.end(), true) == 0) {
        throw InputError(
            "{}: no connected part reaches both this boundary and the others, as parts = "
            "\"spanning\" asks; a 'depth' gets past loose voxels",
            boundary.where);
      }
    }
  }
  return spanning;
}

void remove_loose_parts(const Case& spec, const Frame& frame, fem::Solid& solid) {
  const fem::Parts parts = find_parts(solid);
  if (parts.sizes.size() == 1) return;
  std::vector<bool> kept(parts.sizes.size());
  if (spec.image.parts == KeptParts::spanning) {
    kept = spanning_parts(spec, solid, parts, frame);
  } else {
    kept[std::max_element(parts.sizes.begin(), parts.sizes.end()) - parts.sizes.begin()] = true;
  }
  keep_parts(solid, parts, kept);
}

/// `displacement = "measured"` drives the components that the measurement has.
void follow_measurement(const BoundarySpec& spec, const Cloud& cloud, fem::Boundary& boundary) {
  if (spec.measured == Triple<bool>{}) return;
  if (cloud.components.empty())
    throw InputError("{}: its displacement is \"measured\", and the load has no measurements",
                     spec.where);
  for (Index axis = 0; axis < 3; ++axis) {
    boundary.varying[axis] = spec.measured[axis] && cloud.covers(axis);
    if (!spec.measured[axis] || boundary.varying[axis]) continue;
    if (!spec.whatever_is_measured || spec.reaction[axis]) {
      throw InputError("{}: the measurement has no displacement along {}", spec.where,
                       column_keys[axis]);
    }
    boundary.displacement[axis].reset();
  }
  if (!boundary.varies())
    throw InputError("{}: the measured components run along none of the image's axes", spec.where);
}

/// On a rough end, the outermost plane holds only the highest tips.
void warn_of_tips(const BoundarySpec& spec, const fem::Region& region, Model& model) {
  if (!spec.face || spec.box) return;
  const Index axis = spec.face->axis;
  const Index usual =
      model.nodes / std::lround(model.box.sizes()(axis) / model.mesh.spacing[axis] + 1);
  if (usual < 100 || 10 * region.nodes.size() > usual) return;
  model.warnings.push_back(
      fmt::format("{} holds only {} nodes, and a layer of the specimen has about {}. If that end "
                  "is rough, give "
                  "it a larger 'depth', in voxels",
                  spec.where, region.nodes.size(), usual));
}

Load build_load(const LoadSpec& spec, const Table& table, Model& model) {
  const fem::Mesh& mesh = model.mesh;
  const Cloud cloud = spec.measured ? place_points(*spec.measured, table, model.frame) : Cloud{};
  std::vector<fem::Boundary> boundaries;
  for (const BoundarySpec& boundary : spec.boundaries) {
    boundaries.push_back({boundary.name, select_region(boundary, mesh, model.frame),
                          boundary.displacement, boundary.force});
    follow_measurement(boundary, cloud, boundaries.back());
    warn_of_tips(boundary, boundaries.back().region, model);
  }
  try {
    fem::Loading loading(mesh, boundaries,
                         spec.time ? fem::Regime::dynamics : fem::Regime::statics);
    Comparison comparison(spec,
                          spec.measured ? place_measurement(spec, boundaries, table, mesh,
                                                            model.frame, model.warnings)
                                        : Measurement{},
                          mesh, loading, model.parameters.size());
    MeasuredSupports supports(spec, boundaries, mesh, comparison, loading, model.warnings);
    return {spec.name, std::move(boundaries), std::move(loading), std::move(comparison),
            std::move(supports)};
  } catch (const fem::ModelError& error) {
    throw InputError("{}: {}", spec.where, error.what());
  }
}

void warn_of_losses(Model& model) {
  if (20 * model.removed_voxels > model.mesh.element_count()) {
    model.warnings.push_back(
        fmt::format("{} of {} solid voxels lie in parts that were removed; check the thresholds, "
                    "or image.parts",
                    model.removed_voxels, model.removed_voxels + model.mesh.element_count()));
  }
  for (Index l = 0; l < model.loads.size(); ++l) {
    const Measurement& measurement = model.loads[l].comparison.measurement();
    const auto& measured = model.spec.loads[l].measured;
    if (!measured) continue;
    const Index astray = measurement.dropped.outside - measurement.beyond_crop.size();
    if (astray > measurement.size()) {
      model.warnings.push_back(
          fmt::format("{} of the {} points of {} miss the specimen; check their unit and frame, "
                      "and give a 'window' if they are subvolumes",
                      measurement.dropped.outside, measurement.dropped.outside + measurement.size(),
                      measured->file.string()));
    }
    const Index components = measurement.used.components.size();
    if (components < 3 && !measured->surface && !measured->names_components()) {
      model.warnings.push_back(fmt::format("{} has only {} of the columns ux, uy and uz",
                                           measured->file.string(), components));
    }
  }
}

std::vector<Source> sources_of(const Case& spec, const Inputs& inputs) {
  const auto of_image = [](const Image& image) {
    return std::visit([](const auto& voxels) { return checksum(voxels); }, image.voxels);
  };
  std::vector<Source> sources{{spec.image.file, of_image(inputs.scan)}};
  if (spec.image.labels) sources.push_back({*spec.image.labels, of_image(inputs.labels.value())});
  for (Index l = 0; l < spec.loads.size(); ++l) {
    if (!spec.loads[l].measured) continue;
    Checksum sum = 0;
    for (const auto& column : inputs.tables.at(l).columns)
      sum = extend_checksum(sum, bytes_of(column));
    sources.push_back({spec.loads[l].measured->file, sum});
  }
  return sources;
}

}  // namespace

Inputs read_inputs(const Case& spec, const Arrays& arrays) {
  Inputs inputs{read_image(spec.image.file, spec.image.raw, arrays), {}, {}};
  if (spec.image.labels) inputs.labels = read_image(*spec.image.labels, spec.image.raw, arrays);
  for (const LoadSpec& load : spec.loads) {
    inputs.tables.push_back(load.measured ? read_measured(*load.measured, inputs.warnings, arrays)
                                          : Table{});
  }
  return inputs;
}

double Load::force_error(const fem::Mesh& mesh, const std::vector<fem::Lame>& materials,
                         const fem::Field& displacements, const std::vector<Point>& reactions,
                         double residual_norm) const {
  if (loading.only_shifts()) return 0;
  // A torque has no net force.
  double largest = 1e-3 * loading.support_forces(mesh, materials, displacements).lpNorm<1>();
  Eigen::Vector3d net = Eigen::Vector3d::Zero();
  for (Index b = 0; b < boundaries.size(); ++b) {
    for (const Point& force : {reactions[b], boundaries[b].force}) {
      net += to_vector(force);
      largest = std::max(largest, to_vector(force).norm());
    }
  }
  const double error = std::max(net.norm(), residual_norm);
  return error == 0 ? 0 : error / largest;
}

bool Model::has_measurements() const {
  return std::ranges::any_of(loads, [](const Load& load) { return !load.comparison.empty(); });
}

bool Model::has_measured_force() const {
  return std::any_of(loads.begin(), loads.end(), [](const Load& load) {
    return !load.comparison.reactions().empty() ||
           (!load.comparison.empty() && !load.loading.whole_forces().entries.empty());
  });
}

bool Model::scale_is_open() const {
  const auto fitted = [](const MaterialSpec& material) {
    return material[Constant::modulus].fitted();
  };
  return std::ranges::all_of(spec.materials, fitted) && !has_measured_force();
}

void Model::confine(std::span<const fem::Id> own, const fem::Team& team) {
  fem::Piece share(mesh, own, team);
  const std::vector<bool> owned = share.mesh.halo.owned(share.nodes.size());
  for (Load& load : loads) {
    load.loading.confine(share);
    load.comparison.confine(share);
    for (fem::Boundary& boundary : load.boundaries) {
      const fem::Region whole = std::exchange(boundary.region, {});
      for (Index i = 0; i < whole.nodes.size(); ++i) {
        const fem::Id node = share.node_of(whole.nodes[i]);
        if (node == fem::no_id || !owned[node]) continue;
        boundary.region.nodes.push_back(node);
        boundary.region.areas.push_back(whole.areas[i]);
      }
    }
  }
  mesh = std::move(share.mesh);
}

std::vector<Index> Model::count_elements() const {
  std::vector<Index> counts(spec.materials.size());
  for (Index e = 0; e < mesh.element_count(); ++e) ++counts[material_of(e)];
  return counts;
}

Model build_model(const Case& spec, const Inputs& inputs) {
  const UprightImage scan(inputs.scan, spec.image);
  fem::Solid solid = segment(
      spec, scan, inputs.labels ? upright_labels(*inputs.labels, inputs.scan, spec.image) : scan);
  const Index claimed = solid.element_count();
  remove_loose_parts(spec, scan.frame(), solid);
  const Index removed = claimed - solid.element_count();

  std::vector<Phase> phases = split_into_phases(spec, scan, solid);
  Model model{spec,
              Parameters(spec.materials),
              scan.frame(),
              fem::Mesh(std::move(solid)),
              std::move(phases),
              removed,
              {},
              spec.warnings,
              sources_of(spec, inputs)};
  model.warnings.insert(model.warnings.end(), inputs.warnings.begin(), inputs.warnings.end());
  const std::vector<Index>& counts = model.element_counts;
  for (Index m = 0; m < counts.size(); ++m) {
    if (counts[m] > 0) continue;
    throw InputError("{}: claims no voxel of the specimen: all of its voxels lie in removed parts",
                     spec.materials[m].where);
  }
  for (Index l = 0; l < spec.loads.size(); ++l) {
    model.loads.push_back(build_load(spec.loads[l], inputs.tables.at(l), model));
  }
  warn_of_losses(model);
  return model;
}

}  // namespace voxfit
