#include "src/case/sections.hpp"

namespace voxfit {

Cylinder read_cylinder(const Entry& entry) {
  entry.allow({"axis", "diameter", "centre"});
  Cylinder cylinder{.diameter = entry["diameter"].positive()};
  if (const auto axis = entry.find("axis")) cylinder.axis = axis->choice({"x", "y", "z"});
  if (const auto centre = entry.find("centre"))
    cylinder.centre = read_point(*centre, &Entry::quantity);
  return cylinder;
}

FixtureShape read_fixture_shape(const Entry& entry) {
  entry.allow({"face", "thickness", "embedding", "outline", "width", "centre"});
  FixtureShape shape;
  const Entry faces = entry["face"];
  for (const Entry& face : faces.is_array() ? faces.items(R"(["z-", "z+"])") : std::vector{faces})
    shape.faces.push_back(read_side(face));
  shape.thickness = entry["thickness"].within(0, 1e15);
  if (const auto embedding = entry.find("embedding")) shape.embedding = embedding->within(0, 1e15);
  if (shape.thickness == 0 && shape.embedding == 0)
    entry.fail("is empty, since both 'thickness' and 'embedding' are 0");
  if (const auto outline = entry.find("outline"))
    shape.round = outline->choice({"box", "round"}) == 1;
  if (const auto width = entry.find("width")) shape.width = width->positive();
  if (const auto centre = entry.find("centre"))
    shape.centre = read_point(*centre, &Entry::quantity);
  return shape;
}

}  // namespace voxfit
