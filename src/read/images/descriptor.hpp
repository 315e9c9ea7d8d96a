#pragma once

namespace voxfit::images {

/// Owns a file descriptor. It is never one of the standard three, even where those are closed:
/// whatever the rest of the process printed would go into it.
class Descriptor {
 public:
  Descriptor() = default;
  /// Takes the result of a system call, and throws std::system_error if that has failed.
  explicit Descriptor(int opened);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  Descriptor(Descriptor&&) = delete;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_ = -1;
};

}  // namespace voxfit::images
