// The slices in one DICOM file. GDCM decodes the pixels. The geometry is read from the tags, since
// GDCM takes a missing spacing for 1.
#pragma once

#include <Eigen/Core>

#include "src/read/images/pixels.hpp"

namespace voxfit::images {

struct DicomSlice {
  Path file;
  long frame;
  Image::Size size;  ///< of all frames of the file
  std::string series;
  Eigen::VectorXd number, position, orientation, spacing, slope, intercept;  ///< empty where absent
};

/// Appends a slice for each of the file's frames, and reads no pixel.
void read_dicom_header(const Path& file, std::vector<DicomSlice>& slices);

/// The file's frames in single precision, before their slope and intercept.
ImageSource open_dicom_frames(const Path& file);

}  // namespace voxfit::images
