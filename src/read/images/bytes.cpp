#include "src/read/images/bytes.hpp"

#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <unistd.h>

#include <boost/algorithm/string/trim.hpp>
#include <deque>

#include "src/base/errors.hpp"
#include "src/read/images/descriptor.hpp"

namespace voxfit::images {
namespace {

class StoredBytes : public Bytes {
 public:
  explicit StoredBytes(const Path& path)
      : Bytes(path),
        descriptor_(static_cast<int>(checked(open(path.c_str(), O_RDONLY | O_CLOEXEC)))),
        length_(file_size(path)) {}

  std::size_t read(std::size_t offset, std::span<char> into) override {
    std::size_t done = 0;
    for (long count = 1; count > 0 && done < into.size() && offset < length_; done += count) {
      count = checked(TEMP_FAILURE_RETRY(pread(descriptor_.get(), &into[done], into.size() - done,
                                               static_cast<off_t>(offset + done))));
    }
    return done;
  }

  std::optional<std::size_t> known_length() const override { return length_; }

 private:
  long checked(long result) const {
    if (result >= 0) return result;
    if (errno == EACCES) throw InputError("{}: cannot be read: Permission denied", file().string());
    throw std::system_error(errno, std::generic_category(), "cannot read " + file().string());
  }

  Descriptor descriptor_;
  std::size_t length_;
};

/// The state of unpacking at some place in the data, which may be several streams.
struct Inflation {
  std::size_t packed = 0;  ///< the place of the next byte to unpack
  std::size_t unpacked = 0;
  bool has_whole_stream = false;
  bool in_stream = false;
  inflate_state stream = {};
};

class InflatedBytes : public Bytes {
 public:
  InflatedBytes(SharedBytes packed, std::size_t offset)
      : Bytes(packed->file()), packed_(std::move(packed)), now_{offset}, marks_{now_} {
    head_.reserve(mark_step);
  }

  std::size_t read(std::size_t offset, std::span<char> into) override {
    std::size_t done = std::min(into.size(), head_.size() - std::min(offset, head_.size()));
    if (done > 0) std::copy_n(&head_[offset], done, into.data());
    if (done < into.size()) seek(offset + done);
    while (done < into.size() && !at_end()) done += unpack(into.subspan(done));
    return done;
  }

  std::optional<std::size_t> known_length() const override { return length_; }

  std::size_t length(std::size_t enough) override {
    if (!length_) seek(enough);
    return length_.value_or(enough);
  }

 private:
  /// Going back costs at most this many bytes of unpacking, and each mark 85 KiB.
  static constexpr std::size_t mark_step = std::size_t{1} << 24;
  /// ISA-L needs a stream's header in one piece, and gzip's may have 64 KiB of extras.
  static constexpr std::size_t longest_header = std::size_t{1} << 17;

  bool at_end() const { return length_ == now_.unpacked; }

  void seek(std::size_t offset) {
    const Inflation& mark = marks_[std::min(offset / mark_step, marks_.size() - 1)];
    if (offset < now_.unpacked || mark.unpacked > now_.unpacked) {
      now_ = mark;
      now_.stream.avail_in = 0;
    }
    while (now_.unpacked < offset && !at_end())
      unpack(std::span(skipped_).first(std::min(skipped_.size(), offset - now_.unpacked)));
  }

  /// Returns false after the last stream, which padding may follow.
  bool offer_input() {
    inflate_state& stream = now_.stream;
    if (stream.avail_in < (now_.in_stream ? 1 : longest_header)) {
      stream.next_in = reinterpret_cast<std::uint8_t*>(input_.data());
      stream.avail_in = packed_->read(now_.packed, input_);
    }
    if (now_.in_stream) return true;
    const int magic = stream.avail_in < 2 ? 0 : stream.next_in[0] << 8 | stream.next_in[1];
    const bool gzip = magic == 0x1f8b;
    const bool zlib = (magic & 0x8f00) == 0x0800 && magic % 31 == 0;
    if (now_.has_whole_stream && !gzip && !zlib) return false;
    isal_inflate_reset(&stream);
    stream.crc_flag = gzip ? ISAL_GZIP : ISAL_ZLIB;
    now_.in_stream = true;
    return true;
  }

  void end_stream() {
    now_.in_stream = false;
    now_.has_whole_stream = true;
    // It may have read past the end.
    if (const std::size_t ahead = now_.stream.read_in_length / 8; ahead > 0) {
      now_.packed -= ahead;
      now_.stream.avail_in = 0;
    }
  }

  /// Takes one step, which may give nothing.
  std::size_t unpack(std::span<char> into) {
    if (!offer_input()) {
      length_ = now_.unpacked;
      return 0;
    }
    inflate_state& stream = now_.stream;
    const std::size_t offered = stream.avail_in;
    const std::size_t room = std::min(into.size(), mark_step - now_.unpacked % mark_step);
    stream.next_out = reinterpret_cast<std::uint8_t*>(into.data());
    stream.avail_out = room;
    const bool sound = isal_inflate(&stream) == ISAL_DECOMP_OK;
    const std::size_t given = room - stream.avail_out;
    const bool ended = stream.block_state == ISAL_BLOCK_FINISH;
    if (!sound || (!ended && offered + given == 0))
      throw InputError("{}: the image is cut off or damaged in its compressed data",
                       file().string());
    now_.packed += offered - stream.avail_in;
    if (now_.unpacked == head_.size() && head_.size() < mark_step)
      head_.insert(head_.end(), into.data(), into.data() + given);
    now_.unpacked += given;
    if (ended) end_stream();
    if (now_.unpacked == marks_.size() * mark_step) marks_.push_back(now_);
    return given;
  }

  SharedBytes packed_;
  Inflation now_;
  std::deque<Inflation> marks_;  ///< one for each mark_step that was reached
  /// What lies before the second mark. A small image is then unpacked once, to check and to read
  /// it.
  std::vector<char> head_;
  std::optional<std::size_t> length_;
  std::vector<char> input_ = std::vector<char>(2 * longest_header);
  std::vector<char> skipped_ = std::vector<char>(1 << 18);
};

}  // namespace

std::string Bytes::text(std::size_t offset, std::size_t most) {
  std::string bytes(most, '\0');
  bytes.resize(read(offset, bytes));
  return bytes;
}

SharedBytes stored_bytes(const Path& file) { return std::make_shared<StoredBytes>(file); }

SharedBytes inflated_bytes(SharedBytes packed, std::size_t offset) {
  return std::make_shared<InflatedBytes>(std::move(packed), offset);
}

BinaryHeader::BinaryHeader(Bytes& data, std::size_t offset, std::size_t length)
    : bytes_(data.text(offset, length)) {
  if (bytes_.size() < length)
    throw InputError("{}: the file is cut off in its header", data.file().string());
}

std::string BinaryHeader::text_at(std::size_t offset, std::size_t most) const {
  const std::string field = bytes_.substr(offset, most);
  return boost::trim_copy(field.substr(0, field.find('\0')), std::locale::classic());
}

}  // namespace voxfit::images
