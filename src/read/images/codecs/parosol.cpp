// The image in an input file of ParOSol, which is HDF5.
#include <H5Cpp.h>

#include <cstdlib>

#include "src/read/images/codecs/serve.hpp"
#include "src/read/images/promise.hpp"

namespace voxfit::images {
namespace {

InputError not_parosol(const Path& file, const H5::Exception& error) {
  return InputError("{}: is not a whole ParOSol input with Image_Data/Image ({})", file.string(),
                    error.getDetailMsg());
}

ImageHeader read_header(const H5::Group& group, const H5::DataSet& moduli, const Path& file) {
  if (moduli.getSpace().getSimpleExtentNdims() != 3)
    throw InputError("{}: Image_Data/Image is not a volume", file.string());
  std::array<hsize_t, 3> zyx{};
  moduli.getSpace().getSimpleExtentDims(zyx.data());
  const bool single =
      moduli.getDataType().getSize() <= (moduli.getTypeClass() == H5T_FLOAT ? 4U : 2U);
  ImageHeader header;
  header.size = {zyx[2], zyx[1], zyx[0]};
  header.type = single ? PixelType::float32 : PixelType::float64;
  require_size(file, header);
  require_plausible(file, static_cast<double>(promised_bytes(header)));

  if (!group.nameExists("Voxelsize")) return header;
  const H5::DataSet voxel_size = group.openDataSet("Voxelsize");
  double edge = 0;
  if (voxel_size.getSpace().getSimpleExtentNpoints() == 1)
    voxel_size.read(&edge, H5::PredType::NATIVE_DOUBLE);
  if (edge > 0) header.spacing = {edge, edge, edge};
  return header;
}

Image::Voxels read_box(const H5::DataSet& moduli, PixelType type, const VoxelBox& box) {
  const std::array<hsize_t, 3> size{box.size[2], box.size[1], box.size[0]};
  std::array<hsize_t, 3> first{};
  std::ranges::reverse_copy(box.first, first.begin());
  const H5::DataSpace chosen = moduli.getSpace();
  chosen.selectHyperslab(H5S_SELECT_SET, size.data(), first.data());
  Image::Voxels voxels = zeros(type, box.count());
  moduli.read(bytes_of(voxels).data(),
              type == PixelType::float32 ? H5::PredType::NATIVE_FLOAT : H5::PredType::NATIVE_DOUBLE,
              H5::DataSpace(3, size.data()), chosen);
  return voxels;
}

}  // namespace

ImageSource open_files(const std::vector<Path>& files, bool /*as_slice*/) {
  const Path& file = files.at(0);
  // A viewer may hold the lock, and the file systems of clusters may have none.
  setenv("HDF5_USE_FILE_LOCKING", "FALSE", 1);
  try {
    const H5::Group group = H5::H5File(file.string(), H5F_ACC_RDONLY).openGroup("Image_Data");
    const H5::DataSet moduli = group.openDataSet("Image");
    const ImageHeader header = read_header(group, moduli, file);
    return {header, [=, type = header.type](const VoxelBox& box) {
              try {
                return read_box(moduli, type, box);
              } catch (const H5::Exception& error) {
                throw not_parosol(file, error);
              }
            }};
  } catch (const H5::Exception& error) {
    throw not_parosol(file, error);
  }
}

}  // namespace voxfit::images
