// Constants that are multiples of others, as in E2 = { of = "E3", ratio = 0.5 }.
#include "src/case/sections.hpp"

namespace voxfit {
namespace {

/// By its key in the material `own`, or by its whole name.
Tie find_constant(const Entry& name, const std::vector<MaterialSpec>& materials, Index own) {
  const std::string text = name.text();
  for (const Index c : materials[own].own_constants()) {
    if (text == materials[own].key(c)) return {own, c, 1};
  }
  for (Index m = 0; m < materials.size(); ++m) {
    if (!text.starts_with(materials[m].name)) continue;
    for (const Index c : materials[m].own_constants()) {
      if (text == materials[m].parameter_name(c)) return {m, c, 1};
    }
  }
  name.fail(R"(there is no constant '{}'; name one of this material, or another's as "bone.E")",
            text);
}

Tie read_tie(const Entry& entry, const std::vector<MaterialSpec>& materials, Index own,
             Index constant) {
  entry.allow({"of", "ratio"});
  Tie tie = find_constant(entry["of"], materials, own);
  if (const auto ratio = entry.find("ratio")) tie.ratio = ratio->positive();
  const MaterialSpec& other = materials[tie.material];
  const std::string name = other.parameter_name(tie.constant);
  const kernels::Constant& declared = kernels::material_constants[constant];
  const kernels::Constant& leader = kernels::material_constants[tie.constant];
  if (other.ties.contains(tie.constant))
    entry["of"].fail("cannot be tied to {}, which is tied itself", name);
  if (other.map && leader.is_modulus)
    entry["of"].fail("cannot be tied to {}, which is a map", name);
  if (leader.is_modulus != declared.is_modulus || leader.large_change != declared.large_change)
    entry["of"].fail("cannot be tied to {}, which is another kind of constant", name);
  const auto [low, high] = other.constants[tie.constant];
  if (tie.ratio * low < declared.least || tie.ratio * high > declared.most) {
    entry.fail("cannot be tied so, since it would run from {:g} to {:g}, which no material allows",
               tie.ratio * low, tie.ratio * high);
  }
  return tie;
}

}  // namespace

void read_ties(const Entry& entry, std::vector<MaterialSpec>& materials) {
  for (Index m = 0; m < materials.size(); ++m) {
    for (auto& [constant, tie] : materials[m].ties) {
      tie = read_tie(entry[materials[m].name][materials[m].key(constant)], materials, m, constant);
      const auto [low, high] = materials[tie.material].constants[tie.constant];
      materials[m].constants[constant] = {tie.ratio * low, tie.ratio * high};
    }
  }
}

}  // namespace voxfit
