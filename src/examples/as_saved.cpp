#include "src/examples/as_saved.hpp"

#include "fem/mesh/sampler.hpp"

namespace voxfit {

Table subvolume_means(const Specimen& specimen, const fem::Field& displacements, double window,
                      double spacing, Noise& noise) {
  const fem::Mesh& mesh = specimen.mesh;
  const double voxel = mesh.spacing[0];
  const auto step = static_cast<Index>(std::lround(spacing / voxel));
  Table table{std::vector<std::vector<double>>(column_keys.size()), {}};
  std::vector<fem::Window> windows;
  const Triple<Index> counts{mesh.size[0] / step - 1, mesh.size[1] / step - 1,
                             mesh.size[2] / step - 1};
  for (Index i = 0; i < counts[0] * counts[1] * counts[2]; ++i) {
    const Eigen::Vector3d centre =
        (Eigen::Array<Index, 3, 1>(i % counts[0], i / counts[0] % counts[1],
                                   i / counts[0] / counts[1]) *
             step +
         step)
            .cast<double>();
    windows.push_back(window_around(mesh, to_point((centre.array() + 0.5) * voxel), window));
    for (Index c = 0; c < 3; ++c) table.columns[c].push_back(centre(c));
    table.lines.push_back(i + 2);
  }

  const Eigen::Matrix4Xd moments = window_moments(mesh, windows);
  for (Index i = 0; i < windows.size(); ++i) {
    Eigen::Vector3d mean = Eigen::Vector3d::Constant(std::nan(""));
    if (moments(3, i) > 0.05 * moments.row(3).maxCoeff())
      mean = fem::Sampler(mesh, std::vector{windows[i]}).sample(mesh, displacements);
    for (Index c = 0; c < 3; ++c) table.columns[3 + c].push_back((mean(c) + noise.draw()) / voxel);
  }
  return table;
}

void write_spam(const Path& file, const Table& table) {
  std::string text = "NodeNumber\tZpos\tYpos\tXpos\tZdisp\tYdisp\tXdisp\treturnStatus\n";
  for (Index row = 0; row < table.lines.size(); ++row) {
    const bool failed = std::isnan(table.columns[3][row]);
    text += std::to_string(row);
    for (const Index key : {2, 1, 0, 5, 4, 3})
      text += fmt::format("\t{:.7f}", failed && key >= 3 ? 0 : table.columns[key][row]);
    text += failed ? "\t-5\n" : "\t2\n";
  }
  write_file(file, text);
}

void write_slices(const Path& folder, const Image& image) {
  create_directory(folder);
  const auto& voxels = std::get<std::vector<std::uint8_t>>(image.voxels);
  const Index pixels = image.size[0] * image.size[1];
  for (Index z = 0; z < image.size[2]; ++z) {
    const auto slice = std::span(voxels).subspan(z * pixels, pixels);
    write_image(folder / fmt::format("slice{:03}.png", z),
                {.size = {image.size[0], image.size[1], 1},
                 .spacing = image.spacing,
                 .voxels = std::vector(slice.begin(), slice.end())});
  }
}

}  // namespace voxfit
