// The cropped part of an image, seen along the mesh's axes.
#pragma once

#include <memory>
#include <span>

#include "src/case/case.hpp"
#include "src/read/images/image.hpp"
#include "src/specimen/frame.hpp"

namespace voxfit {

struct RecoveredSolid;

class UprightImage {
 public:
  /// Keeps a reference to the image.
  UprightImage(const Image& image, const ImageSpec& spec);

  const Triple<Index>& size() const { return size_; }
  const Point& spacing() const { return spacing_; }
  const Frame& frame() const { return frame_; }
  bool has_integers() const;

  void read_row(Index y, Index z, std::span<double> row) const;

  /// The voxels of the layer just outside the crop, where the image goes on.
  std::optional<UprightImage> beyond(fem::Side side) const;
  /// Another box of the image, which may reach beyond the crop. It keeps the crop's frame.
  UprightImage part(const Triple<long>& first, const Triple<Index>& size) const;
  /// With each voxel repeated n x n x n times. It has no `part`, and nothing `beyond`.
  UprightImage split(Index n) const;
  /// As many zeros as it has voxels, of the image's type.
  Image::Voxels blank_voxels() const;
  /// With other values, in which x runs fastest.
  UprightImage with_voxels(Image::Voxels voxels) const;

 private:
  const Image* image_;
  std::shared_ptr<const Image> own_image_;  ///< where `image_` is no input
  Index split_ = 1;
  Triple<Index> size_{};
  Point spacing_{};
  Frame frame_;
  std::ptrdiff_t first_ = 0;
  Triple<std::ptrdiff_t> strides_{};
};

/// A scan and its labels, seen alike. Without a file of labels, the scan is its own.
struct Scan {
  UprightImage greys;
  UprightImage labels;
  std::optional<UprightImage> mask = {};
  /// Where a material is the brighter of two phases.
  std::shared_ptr<const RecoveredSolid> recovered = {};
};

/// Throws InputError unless the labels and the mask are on the scan's grid.
Scan upright_scan(const Image& scan, const std::optional<Image>& labels, const ImageSpec& spec,
                  const std::optional<Image>& mask = {});

}  // namespace voxfit
