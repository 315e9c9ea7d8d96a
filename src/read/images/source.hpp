// An image that is read a box at a time, so that its size does not set the memory needed.
#pragma once

#include <functional>

#include "src/base/voxel_box.hpp"
#include "src/read/images/header.hpp"

namespace voxfit {

/// Copies share an open file, and only one thread at a time may read from them.
class ImageSource {
 public:
  /// Gives the voxels of a box that lies within the image, and has some.
  using Reader = std::function<Image::Voxels(const VoxelBox&)>;

  ImageSource() = default;
  ImageSource(ImageHeader header, Reader reader)
      : header_(std::move(header)), reader_(std::move(reader)) {}
  // NOLINTNEXTLINE(google-explicit-constructor): an image in memory serves wherever a file does.
  ImageSource(Image image);
  /// Keeps a reference to the image.
  static ImageSource viewing(const Image& image);

  ImageHeader& header() { return header_; }
  const ImageHeader& header() const { return header_; }
  VoxelBox box() const { return {{}, header_.size}; }

  /// Voxels beyond the image are 0. Throws InputError where the file is damaged.
  Image::Voxels read(const VoxelBox& wanted) const;
  Image whole() const;

  /// With each value replaced by a function of it. `type` is float32 or float64.
  ImageSource converted(std::function<double(double)> convert,
                        PixelType type = PixelType::float32) const;
  ImageSource rescaled(const Rescaling& rescaling) const;

 private:
  ImageHeader header_;
  Reader reader_;
};

}  // namespace voxfit
