#include "src/diagnostics/face_checks.hpp"

#include "src/base/errors.hpp"

namespace voxfit {
namespace {

/// Even in a periodic image, opposite faces differ as any two neighbouring layers do. They may
/// differ this many times as much as most of those.
constexpr double most_face_excess = 1.5;
/// Beyond this share of solid that faces void, struts are cut however rough the image is.
constexpr double most_unmatched_solid = 0.3;

/// Of a layer and the next, which for the last layer is the first.
struct LayerMatch {
  double solid = 0;      ///< places where either has any
  double unmatched = 0;  ///< where only one has
  double different = 0;  ///< the same, or where they have two materials
};

std::vector<LayerMatch> match_layers(const Specimen& specimen, Index axis) {
  const fem::Mesh& mesh = specimen.mesh;
  const auto count = static_cast<long>(mesh.size[axis]);
  std::vector<LayerMatch> layers(count);
  for (Index e = 0; e < mesh.element_count(); ++e) {
    const auto beside = [&](long step) {
      Triple<long> place{mesh.cells[e][0], mesh.cells[e][1], mesh.cells[e][2]};
      place[axis] = (place[axis] + count + step) % count;
      return mesh.find(place);
    };
    const auto add = [&](long layer, const std::optional<fem::Id>& other) {
      LayerMatch& match = layers[(layer + count) % count];
      ++match.solid;
      if (!other) ++match.unmatched;
      if (!other || specimen.material_of(*other) != specimen.material_of(e)) ++match.different;
    };
    add(mesh.cells[e][axis], beside(1));
    if (!beside(-1)) add(mesh.cells[e][axis] - 1, std::nullopt);
  }
  return layers;
}

void check_periodicity(const Specimen& specimen, Warnings& warnings) {
  std::vector<std::string> found;
  for (Index axis = 0; axis < 3; ++axis) {
    std::vector<LayerMatch> layers = match_layers(specimen, axis);
    const LayerMatch faces = layers.back();
    layers.pop_back();
    // Where every place changes its material, the faces lie between two layers of a laminate.
    if (faces.different == 0 || (faces.unmatched == 0 && faces.different == faces.solid)) continue;
    std::ranges::sort(layers, {}, &LayerMatch::different);
    if (faces.different > most_face_excess * layers[3 * layers.size() / 4].different ||
        faces.unmatched > most_unmatched_solid * faces.solid)
      found.push_back(fmt::format("{:.2g}% along {}",
                                  std::min(100 * faces.different / faces.solid, 99.0),
                                  column_keys[axis]));
  }
  if (found.empty()) return;
  warn(warnings, code::faces_differ,
       "the image is not periodic: opposite faces do not match in {} of their solid. Struts that "
       "end "
       "there carry nothing, so the stiffness is too low; use mixed conditions",
       fmt::join(found, ", "));
}

}  // namespace

void check_faces(const Problem& problem, Conditions conditions, Warnings& warnings) {
  const fem::Mesh& mesh = problem.mesh();
  std::vector<std::string> open;
  for (Index axis = 0; axis < 3; ++axis) {
    if (mesh.ends[0][axis] > 0 || mesh.ends[1][axis] < mesh.size[axis])
      open.emplace_back(column_keys[axis]);
  }
  if (open.size() == 3) {
    throw InputError(
        "{}: the solid reaches no two opposite faces of the image, so its box has no stiffness; "
        "use "
        "image.crop to keep a box inside the specimen",
        problem.where);
  }
  if (!open.empty()) {
    warn(warnings, code::open_face,
         "the solid does not reach both faces of the image along {}, so the box has next to no "
         "stiffness "
         "that way. If that is air around the specimen, use image.crop to keep a box inside it",
         fmt::join(open, " and "));
  }
  if (conditions == Conditions::periodic) check_periodicity(*problem.specimen, warnings);
}

}  // namespace voxfit
