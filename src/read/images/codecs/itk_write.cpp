#include "src/read/images/codecs/itk.hpp"
#include "src/read/images/codecs/serve.hpp"

namespace voxfit::images {

void write_file(const Path& file, const Image& image) {
  const auto io = io_for(file);
  io->SetNumberOfDimensions(3);
  for (unsigned axis = 0; axis < 3; ++axis) {
    io->SetDimensions(axis, image.size[axis]);
    io->SetSpacing(axis, image.spacing.value()[axis]);
    io->SetOrigin(axis, image.origin[axis]);
    io->SetDirection(axis, std::vector(image.axes[axis].begin(), image.axes[axis].end()));
  }
  io->SetUseCompression(true);
  select_everything(*io);
  std::visit(
      [&](const auto& voxels) {
        io->SetPixelTypeInfo(voxels.data());
        io->SetNumberOfComponents(image.channels);
        if (image.channels > 1) io->SetPixelType(itk::IOPixelEnum::VECTOR);
        io->Write(voxels.data());
      },
      image.voxels);
}

}  // namespace voxfit::images
