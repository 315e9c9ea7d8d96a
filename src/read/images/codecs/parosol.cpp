// The image in an input file of ParOSol, which is HDF5.
#include <H5Cpp.h>

#include "src/base/errors.hpp"
#include "src/read/images/codecs/serve.hpp"

namespace voxfit::images {

Image answer(const Request& request) {
  const Path& file = request.files.at(0);
  try {
    const H5::Group group = H5::H5File(file.string(), H5F_ACC_RDONLY).openGroup("Image_Data");
    const H5::DataSet moduli = group.openDataSet("Image");
    if (moduli.getSpace().getSimpleExtentNdims() != 3) {
      throw InputError("{}: Image_Data/Image is not a volume", file.string());
    }
    std::array<hsize_t, 3> zyx{};
    moduli.getSpace().getSimpleExtentDims(zyx.data());
    const bool single = moduli.getTypeClass() == H5T_FLOAT ? moduli.getDataType().getSize() <= 4
                                                           : moduli.getDataType().getSize() <= 2;
    Image image = blank_image(file, {zyx[2], zyx[1], zyx[0]},
                              single ? PixelType::float32 : PixelType::float64);
    moduli.read(bytes_of(image).data(),
                single ? H5::PredType::NATIVE_FLOAT : H5::PredType::NATIVE_DOUBLE);

    if (!group.nameExists("Voxelsize")) return image;
    const H5::DataSet voxel_size = group.openDataSet("Voxelsize");
    double edge = 0;
    if (voxel_size.getSpace().getSimpleExtentNpoints() == 1)
      voxel_size.read(&edge, H5::PredType::NATIVE_DOUBLE);
    if (edge > 0) image.spacing = {edge, edge, edge};
    return image;
  } catch (const H5::Exception& error) {
    throw InputError("{}: is not a whole ParOSol input with Image_Data/Image ({})", file.string(),
                     error.getDetailMsg());
  }
}

}  // namespace voxfit::images
