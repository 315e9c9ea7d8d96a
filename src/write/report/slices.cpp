#include "kernels/runtime/threads.hpp"
#include "src/specimen/map_cells.hpp"
#include "src/write/fields.hpp"
#include "src/write/report/parts.hpp"

namespace voxfit::report {
namespace {

constexpr Index least_planes = 7;
constexpr Index most_planes = 41;
/// Displacement, and then the elements' quantities after the material.
constexpr Index slice_components = 3 + std::tuple_size_v<Fields::Values> - 1;
/// The share of the values other than displacements, at either end, that lies beyond the colours.
constexpr double clipped_share = 0.005;

/// Evenly spaced layers of voxels along one axis.
struct Layers {
  Layers(const DenseBox& box, Index axis, Index most)
      : count(std::min(box.size[axis], most)), numbers(box.low[axis] + box.size[axis], -1) {
    for (Index n = 0; n < count; ++n) {
      indices.push_back(box.low[axis] + (2 * n + 1) * box.size[axis] / (2 * count));
      numbers[indices.back()] = static_cast<int>(n);
    }
  }

  Index count;
  std::vector<int> numbers;  ///< by the voxel's index, or -1
  std::vector<Index> indices = {};
};

/// An element as a pixel of a slice.
struct Pixel {
  std::uint8_t axis, plane, row, column;
  std::uint32_t element;
};

struct Plan {
  Plan(const DenseBox& box, Index most_pixels, Index planes_an_axis)
      : pixels{{{box, 0, most_pixels}, {box, 1, most_pixels}, {box, 2, most_pixels}}},
        planes{{{box, 0, planes_an_axis}, {box, 1, planes_an_axis}, {box, 2, planes_an_axis}}} {}

  std::vector<Pixel> pick(const fem::Mesh& mesh) const {
    std::vector<Pixel> picked;
    for (std::uint32_t e = 0; e < mesh.element_count(); ++e) {
      const fem::Cell& cell = mesh.cells[e];
      for (std::uint8_t axis = 0; axis < 3; ++axis) {
        const int plane = planes[axis].numbers[cell[axis]];
        if (plane < 0) continue;
        const auto [u, v] = fem::Side{axis, false}.other_axes();
        const int column = pixels[u].numbers[cell[u]];
        const int row = pixels[v].numbers[cell[v]];
        if (column < 0 || row < 0) continue;
        picked.push_back({axis, static_cast<std::uint8_t>(plane), static_cast<std::uint8_t>(row),
                          static_cast<std::uint8_t>(column), e});
      }
    }
    return picked;
  }

  Triple<Layers> pixels, planes;
};

/// Sharp slices count for more than many.
std::pair<Plan, std::vector<Pixel>> plan_slices(const Specimen& specimen, Index most) {
  const DenseBox box(specimen, DenseBox::elements);
  Index pixels = std::min<Index>(256, std::ranges::max(box.size));
  Index planes = most_planes;
  // As if the solid were spread evenly.
  const auto expected = [&] {
    double share = 0;
    const auto part = [&](Index count, Index axis) {
      return std::min(1.0, static_cast<double>(count) / static_cast<double>(box.size[axis % 3]));
    };
    for (Index axis = 0; axis < 3; ++axis)
      share += part(planes, axis) * part(pixels, axis + 1) * part(pixels, axis + 2);
    return share * static_cast<double>(specimen.elements);
  };
  for (;; (planes > least_planes ? planes -= 2 : pixels -= (pixels + 7) / 8)) {
    if (pixels > 1 && expected() > static_cast<double>(most)) continue;
    Plan plan(box, pixels, planes);
    std::vector<Pixel> picked = plan.pick(specimen.mesh);
    if (pixels == 1 || specimen.mesh.comm().count(picked.size()) <= most) return {plan, picked};
  }
}

Json describe_fields(const Specimen& specimen, const Fields& fields,
                     const std::vector<Pixel>& picked, Index count) {
  std::vector<std::vector<float>> components(count);
  for (std::vector<float>& own : components) own.resize(picked.size());
  kernels::in_parallel(picked.size(), [&](Index i) {
    const Eigen::Vector3f moved = fields.displacement_in(picked[i].element).cast<float>();
    const Fields::Values values = fields.in_element(picked[i].element);
    for (Index c = 0; c < count; ++c) components[c][i] = c < 3 ? moved(c) : values[c - 2];
  });
  Json json = Json::array();
  for (Index c = 0; c < count; ++c)
    json.push_back(quantised(components[c], c < 3 ? 0 : clipped_share, specimen.mesh.comm()));
  return json;
}

/// For each pixel: the logarithm of its modulus, its relative error, and 0 outside the maps, 1
/// without data or 2 with.
Json describe_map(const Specimen& specimen, const std::vector<Pixel>& picked) {
  const MapEstimate& map = *specimen.map;
  std::vector<float> logarithms;
  std::vector<float> errors;
  std::vector<std::uint8_t> states;
  for (const Pixel& pixel : picked) {
    const Index material = specimen.material_of(pixel.element);
    const fem::Id cell = specimen.map_cells->cell_of(material, specimen.mesh.cells[pixel.element]);
    states.push_back(cell == fem::no_id ? 0 : map.resolved[cell] ? 2 : 1);
    logarithms.push_back(cell == fem::no_id ? NAN : static_cast<float>(std::log(map.moduli(cell))));
    errors.push_back(cell == fem::no_id ? NAN
                                        : static_cast<float>(map.total_error(material, cell)));
  }
  const fem::Communicator& comm = specimen.mesh.comm();
  return {{"logarithms", quantised(logarithms, 0, comm)},
          {"errors", quantised(errors, 0, comm)},
          {"states", packed(comm.gather(states))}};
}

}  // namespace

Json slices_part(const Specimen& specimen, const Solution& solution, Index room) {
  const fem::Mesh& mesh = specimen.mesh;
  const Index loads = std::min(solution.loads.size(), most_pictured_loads);
  // The last is the modulus, which only a density law or a map makes worth its bytes.
  const Index components = slice_components - (specimen.modulus_varies() ? 0 : 1);
  const auto [plan, picked] = plan_slices(
      specimen, fitting(room, (specimen.map ? 9 : 6) + std::max<Index>(loads, 1) * components));
  std::vector<std::array<std::uint8_t, 4>> places;
  std::vector<std::uint16_t> materials;
  for (const Pixel& pixel : picked) {
    places.push_back({pixel.axis, pixel.plane, pixel.row, pixel.column});
    materials.push_back(specimen.material_of(pixel.element));
  }
  Json json{{"places", packed(mesh.comm().gather(places))},
            {"materials", packed(mesh.comm().gather(materials))},
            {"loads", Json::array()}};
  for (Index axis = 0; axis < 3; ++axis)
    json["axes"].push_back(
        {{"pixels", plan.pixels[axis].count}, {"planes", plan.planes[axis].indices}});
  if (specimen.map) json["map"] = describe_map(specimen, picked);
  for (Index l = 0; l < loads; ++l) {
    json["loads"].push_back(describe_fields(
        specimen, Fields(specimen, solution.materials, solution.loads[l].displacements), picked,
        components));
  }
  return json;
}

}  // namespace voxfit::report
