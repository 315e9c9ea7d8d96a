// Reads MetaImage and NRRD through ITK, and writes those and NIfTI, MRC and PNG.
#pragma once

#include <itkImageIOBase.h>

#include "src/read/images/pixels.hpp"

namespace voxfit::images {

/// ITK's reader and writer for the format that the file's name tells.
itk::ImageIOBase::Pointer io_for(const Path& file);

/// Makes the whole image the region that is read or written.
void select_everything(itk::ImageIOBase& io);

}  // namespace voxfit::images
