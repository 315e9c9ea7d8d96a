#include "src/job/journal.hpp"

#include <system_error>
#include <utility>

namespace voxfit {
namespace {

/// Of an entry that opens the file where its first steps were left out, and holds their number.
constexpr Checksum late_start = 0x6c617465;

}  // namespace

Journal::Journal(std::filesystem::path file, Checksum run, bool resume,
                 const fem::Communicator& comm)
    : file_(std::move(file)),
      run_(run),
      comm_(comm),
      stream_(file_, std::ios::binary | std::ios::in | std::ios::out |
                         (resume ? std::ios::app : std::ios::trunc)),
      replaying_(resume) {
  if (!stream_)
    throw std::system_error(errno, std::generic_category(), "cannot write " + file_.string());
  if (!resume || !comm_.all(check_next(late_start).has_value())) {
    diverged_ = false;
    return;
  }
  recall(late_start, left_out_);
  steps_ = recalled_ = 0;
}

bool Journal::stores_next() {
  if (waiting_ && waiting_()) ++left_out_;
  if (steps_ < left_out_) return false;
  if (std::exchange(waiting_, nullptr) && left_out_ > 0) append(late_start, {bytes_of(left_out_)});
  return true;
}

std::optional<std::uint64_t> Journal::check_next(Checksum key) {
  Header header{};
  if (!stream_.seekg(end_).read(reinterpret_cast<char*>(&header), sizeof header)) return {};
  diverged_ = header.key != checksum(run_, key);
  if (diverged_) return {};

  Checksum contents = 0;
  std::vector<char> piece(std::size_t{1} << 18);
  for (std::uint64_t left = header.bytes; left > 0; left -= piece.size()) {
    piece.resize(std::min<std::uint64_t>(left, piece.size()));
    if (!stream_.read(piece.data(), std::ssize(piece))) return {};
    contents = extend_checksum(contents, bytes_of(piece));
  }
  if (contents != header.contents) return {};
  return header.bytes;
}

bool Journal::find_next(Checksum key) {
  if (!replaying_ || steps_ < left_out_) return false;
  const std::optional<std::uint64_t> bytes = check_next(key);
  replaying_ = comm_.all(bytes.has_value());
  if (!replaying_) return false;
  stream_.seekg(end_ + sizeof(Header));
  end_ += sizeof(Header) + bytes.value();
  ++steps_;
  ++recalled_;
  return true;
}

/// Never synced to the disk: a step that a power cut damages fails its checksum, and is done again.
void Journal::append(Checksum key, const std::vector<std::span<const std::byte>>& parts) {
  if (steps_ == left_out_ + recalled_) resize_file(file_, end_);
  Header header{checksum(run_, key), 0, 0};
  for (const auto& part : parts) {
    const std::uint64_t bytes = part.size();
    header.contents = extend_checksum(extend_checksum(header.contents, bytes_of(bytes)), part);
    header.bytes += sizeof bytes + bytes;
  }
  const auto write = [&](std::span<const std::byte> bytes) {
    stream_.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  };
  stream_.clear();
  stream_.seekp(end_);
  write(bytes_of(header));
  for (const auto& part : parts) {
    const std::uint64_t bytes = part.size();
    write(bytes_of(bytes));
    write(part);
  }
  if (!stream_.flush())
    throw std::system_error(errno, std::generic_category(), "cannot write " + file_.string());
  end_ += sizeof header + header.bytes;
}

}  // namespace voxfit
