// The main function of every codec: answers the library's requests, as channel.hpp lays down.
#include "src/read/images/codecs/serve.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "src/read/images/channel.hpp"

namespace voxfit::images {
namespace {

/// Moves the socket away from the standard descriptors, where a library's printing would spoil it.
int take_socket() {
  const int socket = dup(STDIN_FILENO);
  const int nothing = open("/dev/null", O_RDWR);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing, standard);
  return socket;
}

void send_message(const Channel& channel, Reply kind, const std::exception& error) {
  channel.send(kind);
  channel.send_text(error.what());
}

Request receive_request(const Channel& channel) {
  Request request;
  request.files.resize(channel.receive<std::size_t>());
  for (Path& file : request.files) file = channel.receive_text();
  request.use = channel.receive<HeaderUse>();
  if (channel.receive<bool>()) request.to_write = channel.receive_image();
  request.report_a_crash_as = [&channel](const InputError& error) {
    send_message(channel, Reply::if_it_crashes, error);
  };
  return request;
}

void reply_to(const Request& request, const Channel& channel) {
  Image image;
  try {
    image = answer(request);
  } catch (const InputError& error) {
    return send_message(channel, Reply::bad_input, error);
  } catch (const std::bad_alloc& error) {
    return send_message(channel, Reply::out_of_memory, error);
  } catch (const std::exception& error) {
    return send_message(channel, Reply::failed, error);
  }
  channel.send(Reply::done);
  channel.hand_over(std::move(image));
}

}  // namespace
}  // namespace voxfit::images

int main() {
  using namespace voxfit::images;
  // A codec ends with the thread that started it, and a crash leaves no core file for the user.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  try {
    const Channel channel(take_socket());
    channel.send('\0');
    while (true) reply_to(receive_request(channel), channel);
  } catch (const ChannelClosed&) {
    return 0;
  } catch (const std::exception&) {
    return 1;
  }
}
