// The socket between the library and a codec's process, and what is said on it.
//
//   codec:    a zero byte, once it has started. Any text before that is the dynamic loader's.
//   library:  a Request, and what goes with it.
//   codec:    any number of Reply::if_it_crashes, and then one other Reply.
//
// Requests and replies alternate until the library closes the socket.
#pragma once

#include <functional>
#include <string>

#include "src/read/images/pixels.hpp"

namespace voxfit::images {

enum class Request : char {
  open,        ///< the number of files and their names follow; the reply has a header
  open_slice,  ///< likewise, for one picture of a folder
  read,        ///< a VoxelBox of the image that was opened last; the reply has its voxels
  write        ///< a file's name, a header and the voxels
};

/// What was asked for follows `done`, and a message follows each of the others.
enum class Reply : char {
  done,
  if_it_crashes,  ///< the InputError to throw, should the codec end before its next reply
  bad_input,
  out_of_memory,
  failed
};

/// The other process has closed the socket or ended, or it has sent nonsense.
struct ChannelClosed : std::exception {};

/// Every call blocks until it is done or throws ChannelClosed. None raises SIGPIPE.
class Channel {
 public:
  /// Does not own the socket. `peer_lives` is asked whenever the socket has been idle for a second.
  explicit Channel(
      int socket, std::function<bool()> peer_lives = [] { return true; })
      : socket_(socket), peer_lives_(std::move(peer_lives)) {}

  template <class Plain>
  void send(const Plain& value) const {
    static_assert(std::is_trivially_copyable_v<Plain>);
    send_bytes(&value, sizeof value);
  }
  template <class Plain>
  Plain receive() const {
    Plain value{};
    receive_bytes(&value, sizeof value);
    return value;
  }

  void send_text(const std::string& text) const;
  std::string receive_text() const;

  void send_header(const ImageHeader& header) const;
  ImageHeader receive_header() const;

  void send_voxels(const Image::Voxels& voxels) const;
  Image::Voxels receive_voxels(const ImageFacts& header, const VoxelBox& box) const;

 private:
  void send_bytes(const void* bytes, std::size_t count) const;
  void receive_bytes(void* bytes, std::size_t count) const;
  /// The bytes that a call of send or recv has moved. After none, waits for the socket's `event`.
  std::size_t progress(std::ptrdiff_t returned, short event) const;

  int socket_;
  std::function<bool()> peer_lives_;
};

}  // namespace voxfit::images
