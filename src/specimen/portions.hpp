// The parts of an image that are in memory. They are few and bounded, so that the size of a scan
// does not set the memory needed.
#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "src/base/checksum.hpp"
#include "src/read/images/source.hpp"

namespace voxfit {

struct Portion {
  VoxelBox box;
  Image::Voxels voxels;
};

/// Boxes count from the crop's first voxel. Any number of threads may call at once.
class Portions {
 public:
  /// `read` gives any box within `image`.
  Portions(ImageSource::Reader read, PixelType type, const VoxelBox& crop, const VoxelBox& image)
      : read_(std::move(read)), type_(type), crop_(crop), image_(image), digests_(crop.size[2]) {}

  PixelType type() const { return type_; }

  /// One that holds `needed`. Where none is in memory, it reads `wanted`, which holds that too, and
  /// some of what is likely to be asked for next.
  std::shared_ptr<const Portion> holding(const VoxelBox& needed, const VoxelBox& wanted);

  /// Of the bytes of a slice of the crop, if it has been read.
  std::optional<Digest> digest(long z);

 private:
  VoxelBox widened(const VoxelBox& box) const;
  void take_digests(const Portion& portion);

  ImageSource::Reader read_;
  PixelType type_;
  VoxelBox crop_;
  VoxelBox image_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<const Portion>> kept_;  ///< the latest used first
  std::vector<std::optional<Digest>> digests_;
};

}  // namespace voxfit
