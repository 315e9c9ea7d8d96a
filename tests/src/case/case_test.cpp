#include "tests/support/cases.hpp"

namespace voxfit::test {
namespace {

constexpr const char* plain_case = R"([image]
file = "scan.mha"

[material.bone]
grey = [64, 255]
E = { min = 1000, max = 30000 }
nu = 0.3

[load.push.boundary.top]
face = "z+"
displacement = { x = 0, z = -0.1 }
)";

Case parse(const std::vector<std::string>& overrides) {
  return parse_case(plain_case, "lab/case.toml", overrides);
}

TEST(Case, PathsAreRelativeToTheFile) { EXPECT_EQ(parse({}).image.file, "lab/scan.mha"); }

TEST(Case, AnOverrideReplacesTheWholeValueAndCreatesTables) {
  const Case spec =
      parse({"material.bone.E=12000", "load.push.boundary.top.displacement={ y = 2 }",
             "search.seed = 5", "image.parts=Spanning", "material.'a.b'={label=1,E=2,nu=0}"});
  EXPECT_EQ(spec.materials[0].name, "a.b");
  EXPECT_EQ(spec.materials[1].constants[Material::modulus].high, 12000);
  EXPECT_THAT(spec.loads[0].boundaries[0].displacement, testing::ElementsAre(free, 2, free));
  EXPECT_EQ(spec.search.seed, 5);
  EXPECT_EQ(spec.image.parts, KeptParts::spanning);
  EXPECT_EQ(parse_case(spec.text, "x").materials[1].constants[Material::modulus].low, 12000);
  EXPECT_EQ(parse({"material.bone.E.max=2000"}).materials[0].constants[Material::modulus].low,
            1000);
}

TEST(Case, EqualEndsMeanFixed) {
  const Case spec = parse({"material.bone.E={min=5,max=5}", "material.bone.nu={min=0.3,max=0.3}"});
  EXPECT_EQ(Parameters(spec.materials).size(), 0);
  EXPECT_EQ(given_materials(spec, {}), given_materials(parse({"material.bone.E=5"}), {}));
}

TEST(Case, AReactionWithoutSigmaIsWarnedOf) {
  const Case spec = parse({"load.push.boundary.top.reaction={z=-200}"});
  EXPECT_EQ(spec.loads[0].boundaries[0].reaction_sigma, (Point{2, 2, 2}));
  EXPECT_THAT(texts_of(spec.warnings), testing::ElementsAre(testing::HasSubstr("has no sigma")));
}

TEST(Case, MessagesNameTheLineAndTheKey) {
  EXPECT_THAT(
      [] { parse_case(std::string(plain_case) + "dept = 2\n", "c.toml"); },
      refused("c.toml:12: load.push.boundary.top.dept: unknown key; did you mean 'depth'?"));
  EXPECT_THAT([] { parse_case(std::string(plain_case) + "force = [0, 1\n", "c.toml"); },
              refused("c.toml:12: not valid TOML"));
  EXPECT_THAT([] { parse_case("", "c.toml"); }, refused("c.toml: 'image' is missing"));
}

TEST(Case, BadValuesAreRefusedWithTheirCause) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"material.bone.nu=0.5",
       "--set material.bone.nu: a Poisson ratio must be above -1 and below 0.5"},
      {"material.bone.nu={min=0.1,max=0.5}", "below 0.5"},
      {"material.bone.E={min=9,max=1}", "upside down"},
      {"material.bone.E=[1,9]", "write a range as"},
      {"material.bone.E=0", "must be positive"},
      {"material.bone.E=nan", "must be a finite number"},
      {"material.bone.E=12GPa", "must be a finite number"},
      {"material.bone.e=5", "did you mean 'E'"},
      {"material.bone.grey=[9,1]", "upside down"},
      {"material.bone={E=1,nu=0}", "needs a 'label' or a 'grey'"},
      {"material.bone.mass_density=0", "mass_density"},
      {"solver.subdomains=0", "subdomains"},
      {"solver={method='direct', split=true}", "only multigrid and substructuring"},
      {"material.bone.E={b=2}", "'a' is missing"},
      {"material.bone.E={a=1,b=-1}", "must be from 0 to 20"},
      {"material.bone.E={a=1,flor=1}", "did you mean 'floor'"},
      {"image.type=uint8", "'shape' is missing"},
      {"load.push.measured={file='a',format='spamm'}", R"(must be "table" or "spam")"},
      {"load.push.measured={file='a',binning=2}", "is for tables with unit"},
      {"load.push.measured={file='a',window=-1}", "above 0"},
      {"load.push.measured={file='a',transform=[[1,0,0,0],[0,1,0,0],[0,0,1,0],[5,0,0,1]]}",
       "the shift goes in the last column"},
      {"load.push.measured={file='a',transform=[[1,0,0,0],[0,1,0,0],[0,0,0,0],[0,0,0,1]]}",
       "flattens space"},
      {"load.push.failure={fraction=2}", "write 2% as 0.02"},
      {"load.push.failure={materials=['steel']}", "there is no material 'steel'"},
      {"material={}", "needs 1 to 4096 materials"},
      {"image.spacing=[1,1]", "a list of 3"},
      {"image.spacing=[1,0,1]", "above 0"},
      {"image.coarsen=1.5", "whole number"},
      {"image.crop={start=[0,0,0]}", "'size' is missing"},
      {"load.push.boundary.top.face=top", "must be \"x-\""},
      {"load.push.boundary.top.box=[[0,0,1],[1,1,0]]", "upside down in z"},
      {"load.push.boundary.top.force=[0,0,1]", "both a force and a displacement in z"},
      {"load.push.boundary.top.reaction={y=1}", "no reaction in y"},
      {"load.push.boundary.top.displacement=[0,0,1]", "must name its components"},
      {"load.push.boundary.side={face='x-'}", "needs a 'displacement' or a 'force'"},
      {"load.push.measured={file='a',unit='inch'}", "must be \"mm\""},
      {"load.'../up'.boundary.a={face='x-',force=[0,0,0]}", "becomes a file name"},
      {"search.population=1000000000", "from 4 to"},
      {"solver.tolerance=0", "above 0"},
      {"solver", "must be KEY=VALUE"},
      {"image.origin=[1,", "not valid TOML"}};
  for (const auto& fault : faults)
    EXPECT_THAT([&] { parse({fault.first}); }, refused(fault.second)) << fault.first;
}

}  // namespace
}  // namespace voxfit::test
