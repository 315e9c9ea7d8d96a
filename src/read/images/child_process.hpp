// Runs another program without disturbing this one, which may be anybody's and have many threads.
//
// The child is started with posix_spawn, which copies no memory and runs no pthread_atfork handler.
// Its standard input, output and error are one socket, and it inherits no other open file. It does
// not matter whether this process ignores SIGCHLD, or reaps children that it did not start.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string_view>

#include "src/read/images/descriptor.hpp"

namespace voxfit::images {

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
