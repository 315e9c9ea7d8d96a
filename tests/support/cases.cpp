#include "tests/support/cases.hpp"

#include <cstdlib>

#include "src/experiment/probes.hpp"
#include "src/studies/solve.hpp"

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

Image stored_otherwise(const Image& upright, const Triple<Index>& order,
                       const Triple<bool>& flipped) {
  const auto& labels = std::get<std::vector<std::uint8_t>>(upright.voxels);
  const auto& size = upright.size;
  const Point spacing = *upright.spacing;
  Image image = make_image({size[order[0]], size[order[1]], size[order[2]]},
                           {spacing[order[0]], spacing[order[1]], spacing[order[2]]},
                           [&](Index i, Index j, Index k) {
                             Triple<Index> at{};
                             for (Index a = 0; a < 3; ++a) {
                               const Index index = Triple<Index>{i, j, k}[a];
                               at[order[a]] = flipped[a] ? size[order[a]] - 1 - index : index;
                             }
                             return labels[(at[2] * size[1] + at[1]) * size[0] + at[0]];
                           });
  image.origin = upright.origin;
  for (Index a = 0; a < 3; ++a) {
    image.axes[a] = {};
    image.axes[a][order[a]] = flipped[a] ? -1 : 1;
    if (flipped[a])
      image.origin[order[a]] += static_cast<double>(size[order[a]] - 1) * spacing[order[a]];
  }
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

Analysis block_analysis(const std::vector<std::string>& overrides, std::uint64_t noise_seed) {
  VirtualExperiment experiment = run_experiment(block_example(), *kernels::open_cpu(1), noise_seed);
  const Case spec = parse_case(experiment.text, "case.toml", overrides);
  experiment.inputs.tables.resize(spec.loads.size(), Table(experiment.inputs.tables[0]));
  return set_up(spec, experiment.inputs);
}

const BlockTruth& block_truth() {
  static const BlockTruth truth = [] {
    const Analysis analysis = block_analysis({"solver.tolerance=1e-10"});
    const SolveResult result = solve(
        analysis, given_materials(analysis.spec, block_example().truth), *kernels::open_cpu(1));
    Noise none(0, 0);
    return BlockTruth{probe(*analysis.problem.specimen, result.loads[0].displacements,
                            grid_probes(*analysis.problem.specimen, 0.8), none),
                      result.loads[0].reactions[1][2]};
  }();
  return truth;
}

Analysis block_with(const Table& table, const std::vector<std::string>& overrides) {
  std::string text = block_example().text;
  text.replace(text.find("$reaction"), 9, fmt::format("{}", block_truth().reaction));
  return set_up(parse_case(text, "case.toml", overrides), {lopsided_block(), {}, {table}});
}

Table with_noise(Table table, double sigma, std::uint64_t seed) {
  Noise noise(sigma, seed);
  for (Index c = 3; c < 6; ++c) {
    for (double& value : table.columns[c]) value += noise.draw();
  }
  return table;
}

Eigen::Vector3d triple_at(const Table& table, Index row, Index first_column) {
  return Eigen::Vector3d::NullaryExpr(
      [&](Index c) { return table.columns[first_column + c][row]; });
}

void set_triple(Table& table, Index row, Index first_column, const Eigen::Vector3d& values) {
  for (Index c = 0; c < 3; ++c) table.columns[first_column + c][row] = values(c);
}

Analysis two_bars(const std::vector<std::string>& overrides, const Table& table) {
  const Case spec = parse_case(R"(image.file = "bars.mha"
material.a = { label = 1, E = { min = 1000, max = 10000 }, nu = 0 }
material.b = { label = 2, E = { min = 1000, max = 10000 }, nu = 0 }
load.push.boundary.bottom = { face = "z-", displacement = { x = 0, y = 0, z = 0 } }
load.push.boundary.top = { face = "z+", displacement = { z = -0.01 } })",
                               "case.toml", overrides);
  const Image image =
      make_image({2, 2, 10}, {1, 1, 1}, [](Index, Index, Index z) { return z < 6 ? 1 : 2; });
  return set_up(spec, {image, {}, std::vector(spec.loads.size(), table)});
}

std::vector<std::string> with_rival_load(std::vector<std::string> overrides) {
  overrides.emplace_back("load.shear.boundary.a={face='x-',displacement={x=0,y=0,z=0}}");
  overrides.emplace_back(
      "load.shear.boundary.b={face='x+',displacement={z=0.01},reaction={z=70,sigma=1}}");
  return overrides;
}

Eigen::MatrixXd rows_of(const Analysis& analysis, const Design& design, kernels::Device& device,
                        SweepResult& result, const Job& job) {
  Eigen::MatrixXd all(sweep_headings(analysis.problem).size(), 0);
  const auto keep = [&](const Eigen::MatrixXd& rows) {
    all.conservativeResize(Eigen::NoChange, all.cols() + rows.cols());
    all.rightCols(rows.cols()) = rows;
  };
  result = sweep(analysis, design, keep, device, job);
  return all;
}

Analysis plain_analysis(const Image& image, const std::string& toml,
                        const std::vector<std::string>& overrides, const Table& table) {
  const Case spec = parse_case(
      "image.file = 'scan.mha'\nmaterial.m = { grey = [1, 255], E = 1000, nu = 0.3 }\n" + toml,
      "case.toml", overrides);
  return set_up(spec, {image, {}, std::vector(spec.loads.size(), table)});
}

}  // namespace voxfit::test
