// MetaImage, NIfTI, NRRD, MRC, PNG and BMP, through ITK.
#pragma once

#include <itkImageIOBase.h>

#include "src/read/images/pixels.hpp"

namespace voxfit::images {

/// ITK's reader and writer for the format that the file's name tells.
itk::ImageIOBase::Pointer io_for(const Path& file);

/// Makes the whole image the region that is read or written.
void select_everything(itk::ImageIOBase& io);

Image read_with_itk(const Path& file, HeaderUse use);
void write_with_itk(const Path& file, const Image& image);

}  // namespace voxfit::images
