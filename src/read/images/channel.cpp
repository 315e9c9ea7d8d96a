#include "src/read/images/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

namespace voxfit::images {
namespace {

/// No name or message is this long, so a greater length comes from a codec whose memory is spoilt.
constexpr std::size_t most_text_bytes = std::size_t{1} << 24;

}  // namespace

void Channel::send_text(const std::string& text) const {
  send(text.size());
  send_bytes(text.data(), text.size());
}

std::string Channel::receive_text() const {
  const auto length = receive<std::size_t>();
  if (length > most_text_bytes) throw ChannelClosed();
  std::string text(length, '\0');
  receive_bytes(text.data(), length);
  return text;
}

void Channel::send_header(const ImageHeader& header) const {
  send<ImageFacts>(header);
  for (const auto* text : {&header.spacing_doubt, &header.origin_doubt, &header.remark})
    send_text(*text);
}

ImageHeader Channel::receive_header() const {
  ImageHeader header{receive<ImageFacts>(), receive_text(), receive_text(), receive_text()};
  if (static_cast<std::size_t>(header.type) >= std::variant_size_v<Image::Voxels>)
    throw ChannelClosed();
  return header;
}

void Channel::send_voxels(const Image::Voxels& voxels) const {
  const std::span<const char> bytes = bytes_of(voxels);
  send(bytes.size());
  send_bytes(bytes.data(), bytes.size());
}

Image::Voxels Channel::receive_voxels(const ImageFacts& header, const VoxelBox& box) const {
  const std::size_t count = box.count() * header.channels;
  if (receive<std::size_t>() != count * bytes_of(header.type)) throw ChannelClosed();
  Image::Voxels voxels = zeros(header.type, count);
  receive_bytes(bytes_of(voxels).data(), bytes_of(voxels).size());
  return voxels;
}

void Channel::send_bytes(const void* bytes, std::size_t count) const {
  for (std::size_t sent = 0; sent < count;) {
    const char* rest = static_cast<const char*>(bytes) + sent;
    sent += progress(::send(socket_, rest, count - sent, MSG_DONTWAIT | MSG_NOSIGNAL), POLLOUT);
  }
}

void Channel::receive_bytes(void* bytes, std::size_t count) const {
  for (std::size_t received = 0; received < count;) {
    char* rest = static_cast<char*>(bytes) + received;
    received += progress(recv(socket_, rest, count - received, MSG_DONTWAIT), POLLIN);
  }
}

std::size_t Channel::progress(std::ptrdiff_t returned, short event) const {
  if (returned > 0) return returned;
  if (returned == 0 || (errno != EAGAIN && errno != EINTR)) throw ChannelClosed();
  // The socket can outlive its process: a fork in another thread may have copied that end of it.
  constexpr int idle_ms = 1000;
  pollfd watched{socket_, event, 0};
  if (poll(&watched, 1, idle_ms) <= 0 && !peer_lives_() && poll(&watched, 1, 0) <= 0)
    throw ChannelClosed();
  return 0;
}

}  // namespace voxfit::images
