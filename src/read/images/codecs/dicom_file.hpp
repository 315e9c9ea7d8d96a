// The slices in one DICOM file. GDCM decodes the pixels. The geometry is read from the tags, since
// GDCM takes a missing spacing for 1.
#pragma once

#include <Eigen/Core>

#include "src/base/errors.hpp"
#include "src/read/images/pixels.hpp"

namespace voxfit::images {

struct DicomSlice {
  Path file;
  Image pixels;
  std::string series;
  Eigen::VectorXd position, orientation, spacing, slope, intercept;  ///< empty where absent
};

/// Appends a slice for each of the file's frames.
void read_dicom_file(const Path& file, std::vector<DicomSlice>& slices);

/// The error for a file that GDCM cannot parse.
InputError damaged_dicom(const Path& file);

}  // namespace voxfit::images
