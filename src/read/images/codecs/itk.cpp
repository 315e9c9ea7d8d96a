#include "src/read/images/codecs/itk.hpp"

#include <itkMRCImageIO.h>
#include <itkMetaImageIO.h>
#include <itkNiftiImageIO.h>
#include <itkNrrdImageIO.h>
#include <itkPNGImageIO.h>

#include "src/read/images/formats.hpp"

namespace voxfit::images {

itk::ImageIOBase::Pointer io_for(const Path& file) {
  const std::optional<Format> format = format_of(file);
  itk::ImageIOBase::Pointer io;
  if (format == Format::meta_image) io = itk::MetaImageIO::New();
  if (format == Format::nifti) io = itk::NiftiImageIO::New();
  if (format == Format::nrrd) io = itk::NrrdImageIO::New();
  if (format == Format::mrc) io = itk::MRCImageIO::New();
  if (format == Format::png) io = itk::PNGImageIO::New();
  if (!io) throw std::logic_error(file.string() + " is in none of ITK's formats");
  io->SetFileName(file.string());
  return io;
}

void select_everything(itk::ImageIOBase& io) {
  itk::ImageIORegion region(io.GetNumberOfDimensions());
  for (unsigned axis = 0; axis < io.GetNumberOfDimensions(); ++axis) {
    region.SetSize(axis, io.GetDimensions(axis));
  }
  io.SetIORegion(region);
}

}  // namespace voxfit::images
