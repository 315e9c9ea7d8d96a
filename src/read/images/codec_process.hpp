// Reads and writes images in a child process.
//
// ITK, GDCM, libtiff, libpng and HDF5 print on the standard streams, keep global state, and crash
// on some damaged files. None of that may reach a program that calls voxfit, so each of these
// libraries is wrapped in a small program, a codec, whose sources are in codecs/.
#pragma once

#include "src/read/images/built_in_codecs.hpp"
#include "src/read/images/channel.hpp"
#include "src/read/images/child_process.hpp"

namespace voxfit::images {

/// A running codec. It ends with this object, or with the thread that made it.
class CodecProcess {
 public:
  /// Throws std::runtime_error where the codec cannot be started.
  explicit CodecProcess(Codec codec);

  /// `files` are one file, or those of a DICOM series. This and `read` throw InputError, also where
  /// the codec crashes.
  const ImageHeader& open(const std::vector<Path>& files, Request how = Request::open);
  /// From the image that was opened last.
  Image::Voxels read(const VoxelBox& box);

  void write(const Path& file, const Image& image);

 private:
  /// Throws what the codec has thrown. Keeps `if_it_crashes_` up to date meanwhile.
  void await_done();
  [[noreturn]] void report_end();

  ChildProcess process_;
  Channel channel_;
  Path file_;
  ImageHeader header_;
  std::string if_it_crashes_;
};

/// The source keeps the codec running.
ImageSource open_with(Codec codec, const std::vector<Path>& files);

}  // namespace voxfit::images
