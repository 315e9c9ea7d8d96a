// Reads and writes images in a child process.
//
// ITK, GDCM, libtiff and HDF5 print on the standard streams, keep global state, and crash on some
// damaged files. None of that may reach a program that calls voxfit, so each of these libraries is
// wrapped in a small program, a codec, whose sources are in codecs/.
#pragma once

#include "src/read/images/channel.hpp"
#include "src/read/images/child_process.hpp"
#include "src/read/images/formats.hpp"

namespace voxfit::images {

/// A running codec. It ends with this object, which only the thread that made it may use.
class CodecProcess {
 public:
  /// Throws std::runtime_error where the codec cannot be started.
  explicit CodecProcess(Codec codec);

  /// `files` are one file, or those of a DICOM series. Throws InputError, also where the codec
  /// crashes.
  Image read(const std::vector<Path>& files, HeaderUse use = {});
  void write(const Path& file, const Image& image);

 private:
  void send_request(const std::vector<Path>& files, HeaderUse use, const Image* to_write) const;
  /// Throws what the codec has thrown. Keeps `if_it_crashes` up to date meanwhile.
  Image receive_reply(std::string& if_it_crashes) const;

  ChildProcess process_;
  Channel channel_;
};

}  // namespace voxfit::images
