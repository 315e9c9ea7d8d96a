#include "src/io/vti.hpp"

#include <fmt/format.h>
#include <libdeflate.h>

#include <algorithm>
#include <functional>
#include <span>

namespace voxfit {
namespace {

/// Points or cells for each compressed block: enough for zlib's window, and within the cache.
constexpr Index block_items = 16384;

/// The sorted cells of a box, as they lie in a dense array over it.
struct Sparse {
  const std::vector<fem::Cell>* cells;
  fem::Cell low;
  Triple<Index> size;

  explicit Sparse(const std::vector<fem::Cell>& all) : cells(&all), low(), size() {
    const auto ends = fem::extent(all);
    low = ends[0];
    for (Index axis = 0; axis < 3; ++axis) size[axis] = ends[1][axis] - low[axis] + Index{1};
  }

  Index dense_count() const { return size[0] * size[1] * size[2]; }
  Index place(const fem::Cell& cell) const {
    return ((cell[2] - low[2]) * size[1] + (cell[1] - low[1])) * size[0] + (cell[0] - low[0]);
  }
  Index first_from(Index dense) const {
    return std::partition_point(cells->begin(), cells->end(),
                                [&](const fem::Cell& cell) { return place(cell) < dense; }) -
           cells->begin();
  }
};

struct Array {
  const char* name;
  Index components;
  std::vector<std::string> blocks = {};
};

/// Writes every array's components for one point or cell, one after the other.
using Values = std::function<void(Index item, std::span<float> values)>;

std::string compress(libdeflate_compressor* compressor, const std::vector<float>& values) {
  const Index bytes = values.size() * sizeof(float);
  std::string packed(libdeflate_zlib_compress_bound(compressor, bytes), '\0');
  packed.resize(
      libdeflate_zlib_compress(compressor, values.data(), bytes, packed.data(), packed.size()));
  packed.shrink_to_fit();
  return packed;
}

/// Fills and compresses one block of the dense arrays at a time, so memory follows the solid.
void encode(const Sparse& sparse, const Values& values_of, std::vector<Array>& arrays) {
  const Index blocks = (sparse.dense_count() + block_items - 1) / block_items;
  for (Array& array : arrays) array.blocks.resize(blocks);
#pragma omp parallel
  {
    const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
        libdeflate_alloc_compressor(1), libdeflate_free_compressor);
    std::vector<std::vector<float>> dense(arrays.size());
#pragma omp for schedule(dynamic)
    for (Index block = 0; block < blocks; ++block) {
      const Index first = block * block_items;
      const Index count = std::min(block_items, sparse.dense_count() - first);
      for (Index a = 0; a < arrays.size(); ++a) dense[a].assign(count * arrays[a].components, 0);
      for (Index item = sparse.first_from(first), end = sparse.first_from(first + count);
           item < end; ++item) {
        std::array<float, 16> values{};
        values_of(item, values);
        const float* next = values.data();
        for (Index a = 0; a < arrays.size(); ++a) {
          const Index components = arrays[a].components;
          std::copy_n(next, components,
                      &dense[a][(sparse.place((*sparse.cells)[item]) - first) * components]);
          next += components;
        }
      }
      for (Index a = 0; a < arrays.size(); ++a)
        arrays[a].blocks[block] = compress(compressor.get(), dense[a]);
    }
  }
}

/// The count of blocks, their full size, the size of a shorter last one, and each packed size.
std::vector<std::uint64_t> block_table(const Array& array, Index items) {
  const Index item_bytes = array.components * sizeof(float);
  std::vector<std::uint64_t> table{array.blocks.size(), block_items * item_bytes,
                                   items % block_items * item_bytes};
  for (const std::string& block : array.blocks) table.push_back(block.size());
  return table;
}

std::string declare(const std::vector<Array>& arrays, std::uint64_t& offset) {
  std::string xml;
  for (const Array& array : arrays) {
    xml += fmt::format(
        "<DataArray type=\"Float32\" Name=\"{}\" NumberOfComponents=\"{}\" format=\"appended\" "
        "offset=\"{}\"/>\n",
        array.name, array.components, offset);
    offset += sizeof(std::uint64_t) * (3 + array.blocks.size());
    for (const std::string& block : array.blocks) offset += block.size();
  }
  return xml;
}

void append(std::ostream& stream, const std::vector<Array>& arrays, Index items) {
  for (const Array& array : arrays) {
    const std::vector<std::uint64_t> table = block_table(array, items);
    stream.write(reinterpret_cast<const char*>(table.data()), std::ssize(table) * 8);
    for (const std::string& block : array.blocks) stream << block;
  }
}

void put_tensor(const std::array<double, 6>& t, const Eigen::Matrix3d& axes, std::span<float> to) {
  const Eigen::Matrix3d own{{t[0], t[3], t[5]}, {t[3], t[1], t[4]}, {t[5], t[4], t[2]}};
  const Eigen::Matrix3f turned = (axes * own * axes.transpose()).cast<float>();
  for (Index c = 0; c < 3; ++c) {
    to[c] = turned(c, c);
    to[3 + c] = turned(c, (c + 1) % 3);
  }
}

}  // namespace

void write_vti(const Path& file, const Model& model, const std::vector<Material>& materials,
               const fem::Field& displacements) {
  const fem::Mesh& mesh = model.mesh;
  const Eigen::Matrix3d& axes = model.frame.axes;
  const std::vector<fem::Lame> lame = lame_of(materials, model.phases);
  const Sparse points(mesh.nodes);
  const Sparse cells(mesh.cells);
  std::vector<Array> point_arrays{{"displacement", 3}};
  std::vector<Array> cell_arrays{{"material", 1},
                                 {"strain", 6},
                                 {"stress", 6},
                                 {"von_mises", 1},
                                 {"strain_energy_density", 1}};
  if (model.phases.size() > materials.size()) cell_arrays.push_back({"modulus", 1});
  const auto point_values = [&](Index node, std::span<float> values) {
    Eigen::Vector3f::Map(values.data()) =
        (axes * Eigen::Vector3d::Map(&displacements[node][0])).cast<float>();
  };
  const auto cell_values = [&](Index element, std::span<float> values) {
    const auto state = element_state(mesh, displacements, lame[mesh.materials[element]], element);
    values[0] = static_cast<float>(model.material_of(element) + 1);
    put_tensor(state.strain, axes, values.subspan(1));
    put_tensor(state.stress, axes, values.subspan(7));
    values[13] = static_cast<float>(state.von_mises);
    values[14] = static_cast<float>(state.energy_density);
    values[15] = static_cast<float>(lame[mesh.materials[element]].modulus());
  };
  encode(points, point_values, point_arrays);
  encode(cells, cell_values, cell_arrays);

  const Eigen::Vector3d origin =
      model.frame.to_physical({cells.low[0] * mesh.spacing[0], cells.low[1] * mesh.spacing[1],
                               cells.low[2] * mesh.spacing[2]});
  const Eigen::Vector<double, 9> direction = axes.reshaped<Eigen::RowMajor>();
  const std::string extent =
      fmt::format("0 {} 0 {} 0 {}", cells.size[0], cells.size[1], cells.size[2]);
  std::uint64_t offset = 0;
  OutputFile stream(file);
  stream << "<?xml version=\"1.0\"?>\n<VTKFile type=\"ImageData\" version=\"1.0\" "
            "byte_order=\"LittleEndian\" header_type=\"UInt64\" "
            "compressor=\"vtkZLibDataCompressor\">\n"
         << fmt::format(
                "<ImageData WholeExtent=\"{}\" Origin=\"{}\" Spacing=\"{}\" Direction=\"{}\">\n",
                extent, fmt::join(origin, " "), fmt::join(mesh.spacing, " "),
                fmt::join(direction, " "))
         << "<Piece Extent=\"" << extent << "\">\n<PointData Vectors=\"displacement\">\n"
         << declare(point_arrays, offset) << "</PointData>\n<CellData Scalars=\"material\">\n"
         << declare(cell_arrays, offset)
         << "</CellData>\n</Piece>\n</ImageData>\n<AppendedData encoding=\"raw\">\n_";
  append(stream, point_arrays, points.dense_count());
  append(stream, cell_arrays, cells.dense_count());
  stream << "\n</AppendedData>\n</VTKFile>\n";
  stream.finish();
}

}  // namespace voxfit
