#include "tests/support/cases.hpp"

#include <cstdlib>

namespace voxfit::test {

Scratch::Scratch() {
  std::string pattern = (std::filesystem::temp_directory_path() / "voxfit-test-XXXXXX").string();
  folder_ = mkdtemp(pattern.data());
}

Scratch::~Scratch() {
  std::error_code ignored;
  remove_all(folder_, ignored);
}

Path Scratch::write(const std::string& name, const std::string& text) const {
  write_file(folder_ / name, text);
  return folder_ / name;
}

std::string Scratch::read(const std::string& name) const {
  return read_file(folder_ / name, std::size_t{1} << 30);
}

Image make_image(const Triple<Index>& size, const Point& spacing, const Labeller& label_at) {
  std::vector<std::uint8_t> labels(size[0] * size[1] * size[2]);
  for (Index i = 0; i < labels.size(); ++i) {
    labels[i] = label_at(i % size[0], i / size[0] % size[1], i / size[0] / size[1]);
  }
  return {.size = size, .spacing = spacing, .voxels = std::move(labels)};
}

Image lopsided_block() {
  Image image = make_image({10, 8, 12}, {0.5, 0.75, 0.625}, [](Index x, Index y, Index z) {
    if (x >= 2 && x < 5 && y < 3 && z >= 4 && z < 7) return 0;
    return x + 2 * y + z > 17 ? 2 : 1;
  });
  image.origin = {1, -2, 3};
  return image;
}

Example block_example() {
  return {"block",
          "",
          lopsided_block,
          R"([image]
file = "specimen.mha"

[material.hard]
label = 1
E = { min = 1000, max = 30000 }
nu = { min = 0.1, max = 0.45 }

[material.soft]
label = 2
E = { min = 100, max = 30000 }
nu = { min = 0.1, max = 0.45 }

[load.push.boundary.bottom]
face = "z-"
displacement = { x = 0, y = 0, z = 0 }

[load.push.boundary.top]
face = "z+"
displacement = { z = -0.05 }
reaction = { z = $reaction, sigma = 2 }

[load.push.measured]
file = "measured.csv"
sigma = 0.0001
)",
          {{"hard.E", 9000}, {"hard.nu", 0.25}, {"soft.E", 1500}, {"soft.nu", 0.35}},
          0.8};
}

Model block_model(const std::vector<std::string>& overrides, std::uint64_t noise_seed) {
  VirtualExperiment experiment = run_experiment(block_example(), *kernels::open_cpu(1), noise_seed);
  const Case spec = parse_case(experiment.text, "case.toml", overrides);
  experiment.inputs.tables.resize(spec.loads.size(), Table(experiment.inputs.tables[0]));
  return build_model(spec, experiment.inputs);
}

Model plain_model(const Image& image, const std::string& toml,
                  const std::vector<std::string>& overrides, const Table& table) {
  const Case spec = parse_case(
      "image.file = 'scan.mha'\nmaterial.m = { grey = [1, 255], E = 1000, nu = 0.3 }\n" + toml,
      "case.toml", overrides);
  return build_model(spec, {image, {}, std::vector(spec.loads.size(), table)});
}

}  // namespace voxfit::test
