// Runs another program without disturbing this one, which may be anybody's and have many threads.
//
// The child is started with posix_spawn, which copies no memory and runs no pthread_atfork handler.
// Its standard input, output and error are one socket, and it inherits no other open file. It does
// not matter whether this process ignores SIGCHLD, or reaps children that it did not start.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string_view>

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

/// The constructors throw std::system_error where the program cannot be started.
class ChildProcess {
 public:
  explicit ChildProcess(const std::filesystem::path& program);
  /// Runs a program from memory. `code` is what its file would hold.
  ChildProcess(const char* name, std::string_view code);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { finish(); }

  int socket() const { return socket_.get(); }
  bool runs() const;

  /// Closes the socket, and waits for the child to end. Returns the signal that ended it, or 0 if
  /// none did or another thread has reaped it.
  int finish();

 private:
  /// `code` is null, or the open file that the child finds as its descriptor 3.
  void start(const char* program, std::string name, const Descriptor* code);

  Descriptor socket_;
  pid_t child_ = 0;  ///< 0 once it has ended
};

}  // namespace voxfit::images
