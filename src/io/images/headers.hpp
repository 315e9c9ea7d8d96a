// What ITK passes over in a header: missing or foreign voxel sizes, and files of the wrong length.
#pragma once

#include "src/io/images/readers.hpp"

namespace voxfit::images {

struct HeaderFacts {
  bool has_spacing = false;  ///< ITK takes a missing voxel size for 1
  std::string contradiction = {};
  bool ras_vectors = false;
  bool rescaled = false;
  double origin_unit = 1;  ///< in mm; ITK converts only the spacing
};

/// A file's first bytes and its length, both after any gzip.
struct Contents {
  std::string head;
  std::size_t bytes = 0;
};

Contents inspect(const Path& file, bool to_the_end);

/// The voxels that a header describes.
struct Promise {
  Image::Size size;
  double voxel_bytes;

  double bytes() const {
    return voxel_bytes * static_cast<double>(size[0]) * static_cast<double>(size[1]) *
           static_cast<double>(size[2]);
  }
};

/// ITK reads half a file without a word, and a file that is too long as other voxels than it holds.
void require_length(const Path& file, double data_bytes, const Promise& promise);

/// For data that may be compressed: refuses what no compression could hold.
void require_plausible(const Path& file, const Promise& promise);

/// ITK aborts at a damaged PNG header, and takes minutes over a MetaImage's billion dimensions.
void require_safe_header(const Path& file);

/// MetaImage and NRRD.
HeaderFacts examine_text_header(const Path& file, const Promise& promise);

}  // namespace voxfit::images
