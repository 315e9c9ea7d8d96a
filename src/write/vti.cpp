#include "src/write/vti.hpp"

#include <fmt/format.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <span>

#include "kernels/runtime/threads.hpp"
#include "src/base/files.hpp"

namespace voxfit {
namespace {

/// Points or cells for each compressed block: enough for zlib's window, and within the cache.
constexpr Index block_items = 16384;

/// The sorted cells of a box, as they lie in a dense array over it.
struct Sparse : DenseBox {
  const std::vector<fem::Cell>* cells;

  Sparse(const Specimen& specimen, Kind kind)
      : DenseBox(specimen, kind),
        cells(kind == nodes ? &specimen.mesh.nodes : &specimen.mesh.cells) {}

  Index block_count() const { return (count() + block_items - 1) / block_items; }
  Index first_from(Index dense) const {
    return std::partition_point(cells->begin(), cells->end(),
                                [&](const fem::Cell& cell) { return place(cell) < dense; }) -
           cells->begin();
  }
};

struct Array : Quantity {
  std::vector<std::string> blocks = {};   ///< this rank's even share of them
  std::vector<std::uint64_t> sizes = {};  ///< of all
};

/// A point or a cell with every array's components.
struct Item {
  Index place;
  Fields::Values values;
};

using Values = std::function<Fields::Values(Index item)>;

/// To zlib's format, several times as fast as zlib itself. Each thread has one.
class Compressor {
 public:
  std::string operator()(std::span<const float> values) {
    // Data that do not shrink are stored, with a few bytes for each 64 KiB.
    packed_.resize(values.size_bytes() + values.size_bytes() / 1024 + 64);
    isal_deflate_stateless_init(stream_.get());
    stream_->gzip_flag = IGZIP_ZLIB;
    stream_->level = 1;
    stream_->level_buf = tables_.data();
    stream_->level_buf_size = tables_.size();
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): ISA-L only reads it.
    stream_->next_in = reinterpret_cast<std::uint8_t*>(const_cast<float*>(values.data()));
    stream_->avail_in = values.size_bytes();
    stream_->next_out = packed_.data();
    stream_->avail_out = packed_.size();
    if (isal_deflate_stateless(stream_.get()) != COMP_OK)
      throw std::logic_error("a block of a field could not be compressed");
    return {reinterpret_cast<const char*>(packed_.data()), stream_->total_out};
  }

 private:
  std::unique_ptr<isal_zstream> stream_ = std::make_unique<isal_zstream>();
  std::vector<std::uint8_t> tables_ = std::vector<std::uint8_t>(ISAL_DEF_LVL1_DEFAULT);
  std::vector<std::uint8_t> packed_;
};

template <class Visit>
void for_items(const Sparse& sparse, const Values& values_of, Index first_block, Index end_block,
               const Visit& visit) {
  const Index end = sparse.first_from(end_block * block_items);
  for (Index i = sparse.first_from(first_block * block_items); i < end; ++i)
    visit(Item{sparse.place((*sparse.cells)[i]), values_of(i)});
}

/// Fills and compresses one block of the dense arrays at a time, so memory follows the solid.
/// `received` has what other ranks hold of these blocks.
void encode_blocks(const Sparse& sparse, const Values& values_of, Index first_block,
                   Index end_block, const std::vector<std::vector<Item>>& received,
                   std::vector<Array>& arrays) {
  const Index done = arrays[0].blocks.size();
  for (Array& array : arrays) array.blocks.resize(done + end_block - first_block);
  std::atomic<Index> next_block = first_block;
  kernels::on_threads(kernels::host_threads(), [&](Index) {
    Compressor compress;
    std::vector<std::vector<float>> dense(arrays.size());
    for (Index block = 0; (block = next_block++) < end_block;) {
      const Index first = block * block_items;
      const Index count = std::min(block_items, sparse.count() - first);
      for (Index a = 0; a < arrays.size(); ++a) dense[a].assign(count * arrays[a].components, 0);
      const auto put = [&](const Item& item) {
        const float* next = item.values.data();
        for (Index a = 0; a < arrays.size(); next += arrays[a++].components)
          std::copy_n(next, arrays[a].components,
                      &dense[a][(item.place - first) * arrays[a].components]);
      };
      for_items(sparse, values_of, block, block + 1, put);
      for (const std::vector<Item>& items : received) {
        std::for_each(std::ranges::lower_bound(items, first, {}, &Item::place),
                      std::ranges::lower_bound(items, first + count, {}, &Item::place), put);
      }
      for (Index a = 0; a < arrays.size(); ++a)
        arrays[a].blocks[done + block - first_block] = compress(dense[a]);
    }
  });
}

/// Each rank compresses a range of blocks, and gets the others' items for a few of them at a time.
void encode(const fem::Communicator& comm, const Sparse& sparse, const Values& values_of,
            std::vector<Array>& arrays) {
  const Index blocks = sparse.block_count();
  const Index at_a_time = comm.alone() ? blocks : 32;
  for (Index done = 0; done * comm.size() < blocks; done += at_a_time) {
    const auto block = [&](Index rank, Index offset) {
      return std::min(comm.first_of(rank, blocks) + done + offset, comm.first_of(rank + 1, blocks));
    };
    std::vector<std::vector<Item>> theirs(comm.size());
    for (Index rank = 0; rank < comm.size(); ++rank) {
      if (rank == comm.rank()) continue;
      for_items(sparse, values_of, block(rank, 0), block(rank, at_a_time),
                [&](const Item& item) { theirs[rank].push_back(item); });
    }
    encode_blocks(sparse, values_of, block(comm.rank(), 0), block(comm.rank(), at_a_time),
                  comm.exchange(std::move(theirs)), arrays);
  }
  for (Array& array : arrays) {
    for (const std::string& packed : array.blocks) array.sizes.push_back(packed.size());
    array.sizes = comm.gather(std::move(array.sizes));
  }
}

/// The count of blocks, their full size, the size of a shorter last one, and each packed size.
std::vector<std::uint64_t> block_table(const Array& array, Index items) {
  const Index item_bytes = array.components * sizeof(float);
  std::vector<std::uint64_t> table{array.sizes.size(), block_items * item_bytes,
                                   items % block_items * item_bytes};
  table.insert(table.end(), array.sizes.begin(), array.sizes.end());
  return table;
}

std::string declare(const std::vector<Array>& arrays, std::uint64_t& offset) {
  std::string xml;
  for (const Array& array : arrays) {
    // Without names, ParaView labels them by an order of its own.
    std::string names;
    for (Index c = 0; c < array.components && array.components == tensor_components.size(); ++c)
      names += fmt::format(" ComponentName{}=\"{}\"", c, tensor_components[c]);
    xml += fmt::format(
        "<DataArray type=\"Float32\" Name=\"{}\" NumberOfComponents=\"{}\"{} format=\"appended\" "
        "offset=\"{}\"/>\n",
        array.name, array.components, names, offset);
    offset += sizeof(std::uint64_t) * (3 + array.sizes.size());
    for (const std::uint64_t size : array.sizes) offset += size;
  }
  return xml;
}

/// The first rank writes the others' blocks as they come.
void append(const fem::Communicator& comm, std::ostream& stream, const Array& array, Index items) {
  if (!comm.leads()) {
    for (const std::string& block : array.blocks)
      fem::trade(std::array{fem::Parcel{0, std::as_bytes(std::span(block)), {}}});
    return;
  }
  const std::vector<std::uint64_t> table = block_table(array, items);
  stream.write(reinterpret_cast<const char*>(table.data()), std::ssize(table) * 8);
  for (const std::string& block : array.blocks) stream << block;
  for (Index b = array.blocks.size(), rank = 1; b < array.sizes.size(); ++b) {
    while (b >= comm.first_of(rank + 1, array.sizes.size())) ++rank;
    std::string block(array.sizes[b], '\0');
    fem::trade(std::array{fem::Parcel{rank, {}, std::as_writable_bytes(std::span(block))}});
    stream << block;
  }
}

void write_arrays(const Path& file, const fem::Communicator& comm, const Frame& frame,
                  const PointGrid& grid, const std::vector<Array>& point_arrays,
                  const std::vector<Array>& cell_arrays) {
  const auto [x, y, z] = grid.size;
  const Eigen::Vector3d origin = frame.to_physical(to_point(grid.first));
  const Eigen::Vector<double, 9> direction = frame.axes.reshaped<Eigen::RowMajor>();
  const std::string extent = fmt::format("0 {} 0 {} 0 {}", x - 1, y - 1, z - 1);
  std::uint64_t offset = 0;
  OutputFile stream(file);
  stream << "<?xml version=\"1.0\"?>\n<VTKFile type=\"ImageData\" version=\"1.0\" "
            "byte_order=\"LittleEndian\" header_type=\"UInt64\" "
            "compressor=\"vtkZLibDataCompressor\">\n"
         << fmt::format(
                "<ImageData WholeExtent=\"{}\" Origin=\"{}\" Spacing=\"{}\" Direction=\"{}\">\n",
                extent, fmt::join(origin, " "), fmt::join(to_point(grid.spacing), " "),
                fmt::join(direction, " "))
         << fmt::format("<Piece Extent=\"{}\">\n<PointData {}=\"{}\">\n", extent,
                        point_arrays[0].components == 3 ? "Vectors" : "Scalars",
                        point_arrays[0].name)
         << declare(point_arrays, offset) << "</PointData>\n";
  if (!cell_arrays.empty())
    stream << "<CellData Scalars=\"material\">\n"
           << declare(cell_arrays, offset) << "</CellData>\n";
  stream << "</Piece>\n</ImageData>\n<AppendedData encoding=\"raw\">\n_";
  for (const Array& array : point_arrays) append(comm, stream, array, x * y * z);
  for (const Array& array : cell_arrays) append(comm, stream, array, (x - 1) * (y - 1) * (z - 1));
  stream << "\n</AppendedData>\n</VTKFile>\n";
  stream.finish();
}

}  // namespace

void write_vti(const Path& file, const Fields& fields) {
  const Specimen& specimen = fields.specimen();
  const fem::Mesh& mesh = specimen.mesh;
  const Sparse points(specimen, DenseBox::nodes);
  const Sparse cells(specimen, DenseBox::elements);
  std::vector<Array> point_arrays{{Fields::at_nodes}};
  encode(
      mesh.comm(), points, [&](Index node) { return fields.at_node(node); }, point_arrays);
  std::vector<Fields::Group> groups = fields.groups();
  // Without a density law or a map, the material tells the modulus.
  if (!specimen.modulus_varies()) groups[0].quantities.pop_back();
  std::vector<Array> cell_arrays;
  for (const auto& [quantities, values] : groups) {
    std::vector<Array> arrays;
    arrays.reserve(quantities.size());
    for (const Quantity& quantity : quantities) arrays.push_back({quantity});
    encode(mesh.comm(), cells, values, arrays);
    std::ranges::move(arrays, std::back_inserter(cell_arrays));
  }

  write_arrays(file, mesh.comm(), specimen.frame,
               {points.size, specimen.box.min(), to_vector(mesh.spacing)}, point_arrays,
               cell_arrays);
}

void write_grid_vti(const Path& file, const Frame& frame, const PointGrid& grid,
                    const std::vector<GridArray>& values) {
  std::vector<Array> arrays;
  for (const GridArray& own : values) {
    Array& array = arrays.emplace_back(Array{own});
    const Index count = own.values.cols();
    array.blocks.resize((count + block_items - 1) / block_items);
    kernels::in_parallel(array.blocks.size(), [&](Index b) {
      const float* first = own.values.col(b * block_items).data();
      array.blocks[b] =
          Compressor()({first, std::min(block_items, count - b * block_items) * own.components});
    });
    for (const std::string& packed : array.blocks) array.sizes.push_back(packed.size());
  }
  write_arrays(file, {}, frame, grid, arrays, {});
}

}  // namespace voxfit
