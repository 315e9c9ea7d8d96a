#include "src/read/images/channel.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>

namespace voxfit::images {
namespace {

/// Voxels travel in pieces of this size, which is all of a scan that both processes hold at once.
constexpr std::size_t piece_bytes = std::size_t{1} << 20;

/// No name or message is this long, so a greater length comes from a codec whose memory is spoilt.
constexpr std::size_t most_text_bytes = std::size_t{1} << 24;

/// An Image without its voxels, as plain bytes.
struct ImageHead {
  Image::Size size;
  std::optional<Image::Vector> spacing;
  Image::Vector origin;
  std::array<Image::Vector, 3> axes;
  std::size_t channels;
  PixelType type;
};

ImageHead head_of(const Image& image) {
  return {image.size, image.spacing, image.origin, image.axes, image.channels, type_of(image)};
}

/// Frees the whole pages among the bytes, whose contents are lost.
void release_pages(std::span<char> bytes) {
  const auto page = static_cast<std::size_t>(getpagesize());
  void* first = bytes.data();
  std::size_t length = bytes.size();
  if (std::align(page, page, first, length) != nullptr)
    madvise(first, length - length % page, MADV_DONTNEED);
}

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

void Channel::send_image(const Image& image) const {
  const auto bytes =
      std::visit([](const auto& voxels) { return as_bytes(std::span(voxels)); }, image.voxels);
  send(head_of(image));
  send(bytes.size());
  send_bytes(bytes.data(), bytes.size());
}

void Channel::hand_over(Image image) const {
  const std::span<char> bytes = bytes_of(image);
  send(head_of(image));
  send(bytes.size());
  for (std::size_t sent = 0; sent < bytes.size(); sent += piece_bytes) {
    const std::span<char> piece = bytes.subspan(sent, std::min(piece_bytes, bytes.size() - sent));
    send_bytes(piece.data(), piece.size());
    release_pages(piece);
  }
}

Image Channel::receive_image() const {
  const auto [size, spacing, origin, axes, channels, type] = receive<ImageHead>();
  const std::size_t count = size[0] * size[1] * size[2] * channels;
  if (static_cast<std::size_t>(type) >= std::variant_size_v<Image::Voxels> ||
      receive<std::size_t>() != count * bytes_of(type)) {
    throw ChannelClosed();
  }
  Image image{size, spacing, origin, axes, channels, no_voxels(type)};
  const std::size_t piece = piece_bytes / bytes_of(type);
  // Reserved memory costs nothing until it is written.
  std::visit([&](auto& voxels) { voxels.reserve(count); }, image.voxels);
  for (std::size_t held = 0; held < count; held += piece) {
    std::visit([&](auto& voxels) { voxels.resize(std::min(held + piece, count)); }, image.voxels);
    const std::span<char> added = bytes_of(image).subspan(held * bytes_of(type));
    receive_bytes(added.data(), added.size());
  }
  return image;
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
