#include "src/read/images/descriptor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace voxfit::images {

Descriptor::Descriptor(int opened) : number_(opened) {
  if (opened < 0) throw std::system_error(errno, std::generic_category());
  if (opened > STDERR_FILENO) return;
  number_ = fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(opened);
  if (number_ < 0) throw std::system_error(EMFILE, std::generic_category());
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

}  // namespace voxfit::images
