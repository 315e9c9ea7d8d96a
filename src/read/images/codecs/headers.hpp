// What ITK passes over in a header: missing or foreign voxel sizes, and files of the wrong length.
#pragma once

#include "src/read/images/codecs/promise.hpp"

namespace voxfit::images {

struct HeaderFacts {
  bool has_spacing = false;        ///< false where ITK makes up a voxel size of 1
  std::string contradiction = {};  ///< why the voxel size cannot be believed, if it cannot
  bool ras_vectors = false;        ///< the vectors point along RAS, and not along LPS
  bool rescaled = false;           ///< the stored values have a slope or an intercept
  double origin_unit = 1;          ///< in mm; ITK converts only the spacing
};

/// A file's first bytes and its length, both after any gzip.
struct Contents {
  std::string head;
  std::size_t bytes = 0;
};

/// The length of a compressed file is counted only if it is read `to_the_end`.
Contents inspect(const Path& file, bool to_the_end);

/// Refuses a damaged PNG header, at which ITK aborts, and a MetaImage that declares a billion
/// dimensions, over which ITK takes minutes.
void require_safe_header(const Path& file);

/// The facts of a MetaImage or NRRD header. Refuses a file whose data do not keep the promise.
HeaderFacts examine_text_header(const Path& file, const Promise& promise);

/// The facts of a NIfTI-1 header. Refuses a file whose data are not as long as it declares.
HeaderFacts examine_nifti(const Path& file);

}  // namespace voxfit::images
