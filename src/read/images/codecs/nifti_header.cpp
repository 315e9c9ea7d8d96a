#include <nifti1_io.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "src/base/errors.hpp"
#include "src/read/images/codecs/headers.hpp"

namespace voxfit::images {

HeaderFacts examine_nifti(const Path& file) {
  const Contents contents = inspect(file, true);
  nifti_1_header header{};
  if (contents.head.size() < sizeof header)
    throw InputError("{}: the file is cut off in its header", file.string());
  std::memcpy(&header, contents.head.data(), sizeof header);
  if (header.sizeof_hdr != sizeof header) swap_nifti_header(&header, 1);
  if (header.sizeof_hdr != sizeof header) throw InputError("{}: is no NIfTI-1 file", file.string());
  // ITK takes a voxel's bytes from `datatype`, and ignores `bitpix`.
  int voxel_bytes = 0;
  nifti_datatype_sizes(header.datatype, &voxel_bytes, nullptr);
  if (voxel_bytes == 0 || header.dim[0] < 1 || header.dim[0] > 7)
    throw InputError("{}: its header is damaged, or its pixel type is not supported",
                     file.string());
  Promise promise{{1, 1, 1}, static_cast<double>(voxel_bytes)};
  for (int axis = 0; axis < header.dim[0]; ++axis)
    promise.size[std::min(axis, 2)] *= std::max<int>(header.dim[axis + 1], 1);
  require_length(file, static_cast<double>(contents.bytes) - std::max(header.vox_offset, 348.0F),
                 promise);

  HeaderFacts facts{.has_spacing = true,
                    .ras_vectors = header.intent_code == NIFTI_INTENT_DISPVECT};
  facts.rescaled =
      std::isnormal(header.scl_slope) && (header.scl_slope != 1 || header.scl_inter != 0);
  if (XYZT_TO_SPACE(header.xyzt_units) == NIFTI_UNITS_METER) facts.origin_unit = 1e3;
  if (XYZT_TO_SPACE(header.xyzt_units) == NIFTI_UNITS_MICRON) facts.origin_unit = 1e-3;
  Image::Vector pixdim{};
  Image::Vector sform{};
  bool differ = false;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    pixdim[axis] = std::abs(header.pixdim[axis + 1]);
    sform[axis] = std::hypot(header.srow_x[axis], header.srow_y[axis], header.srow_z[axis]);
    facts.has_spacing &= pixdim[axis] > 0;
    differ |= std::abs(sform[axis] - pixdim[axis]) > 1e-3 * pixdim[axis];
  }
  if (header.sform_code > 0 && differ) {
    facts.has_spacing = false;
    facts.contradiction =
        fmt::format("has two voxel sizes, {:g} by its sform and {:g} by its pixdim",
                    fmt::join(sform, " x "), fmt::join(pixdim, " x "));
    // Where the two differ, ITK takes the axes from the qform, and fails if there is none.
    if (header.qform_code <= 0)
      throw InputError("{}: {}; correct its header", file.string(), facts.contradiction);
  }
  return facts;
}

}  // namespace voxfit::images
