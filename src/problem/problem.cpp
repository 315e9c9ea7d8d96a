#include "src/problem/problem.hpp"

#include <algorithm>

#include "fem/mesh/components.hpp"
#include "src/base/errors.hpp"
#include "src/diagnostics/experiment_checks.hpp"
#include "src/experiment/measured_file.hpp"
#include "src/specimen/phases.hpp"
#include "src/specimen/segmentation.hpp"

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

std::vector<bool> spanning_parts(const Case& spec, const fem::Solid& solid,
                                 const fem::Components& parts, const Frame& frame) {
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

void remove_loose_parts(const Case& spec, const Frame& frame, fem::Solid& solid,
                        std::vector<std::string>& warnings) {
  const fem::Components parts = find_components(solid);
  if (parts.sizes.size() == 1) return;
  std::vector<bool> kept(parts.sizes.size());
  if (spec.image.parts == KeptParts::spanning) {
    kept = spanning_parts(spec, solid, parts, frame);
  } else {
    kept[std::max_element(parts.sizes.begin(), parts.sizes.end()) - parts.sizes.begin()] = true;
  }
  doubt_removal(spec, solid, parts, kept, warnings);
  keep_components(solid, parts, kept);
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

Load build_load(const LoadSpec& spec, const Table& table, Model& model) {
  const fem::Mesh& mesh = model.mesh;
  const Cloud cloud = spec.measured ? place_points(*spec.measured, table, model.frame) : Cloud{};
  std::vector<fem::Boundary> boundaries;
  for (const BoundarySpec& boundary : spec.boundaries) {
    boundaries.push_back({boundary.name, select_region(boundary, mesh, model.frame),
                          boundary.displacement, boundary.force});
    follow_measurement(boundary, cloud, boundaries.back());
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
  const ImageSpec& image = spec.image;
  Inputs inputs{read_image(image.file, image.raw, arrays, {.spacing = !image.spacing}), {}, {}};
  if (image.raw && image.raw->shape != inputs.scan.size) {
    throw InputError("{}: its 'shape' is for a raw volume, and {} has [{}] voxels", image.where,
                     image.file.string(), fmt::join(inputs.scan.size, ", "));
  }
  if (image.labels) inputs.labels = read_image(*image.labels, image.raw, arrays);
  for (const LoadSpec& load : spec.loads) {
    inputs.tables.push_back(load.measured ? read_measured(*load.measured, inputs.warnings, arrays)
                                          : Table{});
  }
  return inputs;
}

double Load::force_error(const fem::Mesh& mesh, const fem::Elasticity& materials,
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

void Model::confine(std::span<const fem::Id> own, const fem::Communicator& comm) {
  fem::Submesh share(mesh, own, comm);
  for (Load& load : loads) {
    load.loading.confine(share);
    load.comparison.confine(share);
    for (fem::Boundary& boundary : load.boundaries) {
      const fem::Region whole = std::exchange(boundary.region, {});
      for (Index i = 0; i < whole.nodes.size(); ++i) {
        const fem::Id node = share.owned_node_of(whole.nodes[i]);
        if (node == fem::no_id) continue;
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
  std::vector<std::string> warnings = spec.warnings;
  warnings.insert(warnings.end(), inputs.warnings.begin(), inputs.warnings.end());
  const Scan scan = upright_scan(inputs.scan, inputs.labels, spec.image);
  Frame frame = scan.greys.frame();
  fem::Solid solid = segment(spec, scan, warnings);
  const Index claimed = solid.element_count();
  remove_loose_parts(spec, frame, solid, warnings);
  const Index removed = claimed - solid.element_count();
  frame.cuts = find_cuts(spec, scan, solid);

  std::vector<Phase> phases = split_into_phases(spec, scan, solid);
  Model model{spec,
              Parameters(spec.materials),
              std::move(frame),
              fem::Mesh(std::move(solid)),
              std::move(phases),
              removed,
              {},
              std::move(warnings),
              sources_of(spec, inputs)};
  const std::vector<Index>& counts = model.element_counts;
  for (Index m = 0; m < counts.size(); ++m) {
    if (counts[m] > 0) continue;
    throw InputError("{}: claims no voxel of the specimen: all of its voxels lie in removed parts",
                     spec.materials[m].where);
  }
  for (Index l = 0; l < spec.loads.size(); ++l) {
    model.loads.push_back(build_load(spec.loads[l], inputs.tables.at(l), model));
  }
  doubt_loads(model);
  return model;
}

}  // namespace voxfit
