#include "src/read/images/codec_process.hpp"

#include <dlfcn.h>
#include <link.h>

#include <csignal>
#include <cstdlib>
#include <system_error>

#include "src/base/errors.hpp"
#include "src/read/images/built_in_codecs.hpp"

namespace voxfit::images {
namespace {

/// The folder of the program or shared library that holds this code.
Path own_folder() {
  static const char inside = 0;
  Dl_info ignored{};
  link_map* module = nullptr;
  dladdr1(&inside, &ignored, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  const bool is_library = module != nullptr && module->l_name[0] != '\0';
  std::error_code unknown;
  return std::filesystem::canonical(is_library ? module->l_name : "/proc/self/exe", unknown)
      .parent_path();
}

/// The built-in copy comes before the installed one, since it is of this very version. A system can
/// forbid to run it, and a limit on the size of files (ulimit -f) can be too low for it.
ChildProcess start_codec(Codec codec) {
  const auto [name, code] = built_in_codec(codec);
  try {
    const char* folder = secure_getenv("VOXFIT_CODECS");
    if (folder != nullptr && *folder != '\0') return ChildProcess(Path(folder) / name);
    try {
      return {name, code};
    } catch (const std::system_error&) {
      // These are the layouts of the build tree and of an installation.
      for (const char* prefix : {".", ".."}) {
        const Path installed = own_folder() / prefix / "libexec/voxfit" / name;
        if (installed.is_absolute() && exists(installed)) return ChildProcess(installed);
      }
      throw;
    }
  } catch (const std::system_error& error) {
    throw std::runtime_error(fmt::format(
        "cannot start {}, which reads images: {}; VOXFIT_CODECS can name a folder that holds it",
        name, error.code().message()));
  }
}

}  // namespace

CodecProcess::CodecProcess(Codec codec)
    : process_(start_codec(codec)),
      channel_(process_.socket(), [this] { return process_.runs(); }) {
  std::string printed;
  try {
    for (char letter = 0; (letter = channel_.receive<char>()) != '\0';)
      printed += letter == '\n' ? ' ' : letter;
  } catch (const ChannelClosed&) {
    throw std::runtime_error(fmt::format("{}, which reads images, ended as it started: {}",
                                         built_in_codec(codec).name, printed));
  }
}

Image CodecProcess::read(const std::vector<Path>& files, HeaderUse use) {
  std::string if_it_crashes =
      files.at(0).string() + ": the image is cut off or damaged (its reader crashed)";
  try {
    send_request(files, use, nullptr);
    return receive_reply(if_it_crashes);
  } catch (const ChannelClosed&) {
    if (process_.finish() != SIGKILL) throw InputError("{}", if_it_crashes);
    throw InputError("{}: its reader was killed, as happens when memory runs out",
                     files[0].string());
  }
}

void CodecProcess::write(const Path& file, const Image& image) {
  std::string if_it_crashes = "cannot write " + file.string() + ": its writer crashed";
  try {
    send_request({file}, {}, &image);
    receive_reply(if_it_crashes);
  } catch (const ChannelClosed&) {
    throw std::runtime_error(if_it_crashes);
  }
}

void CodecProcess::send_request(const std::vector<Path>& files, HeaderUse use,
                                const Image* to_write) const {
  channel_.send(files.size());
  for (const Path& file : files) channel_.send_text(file);
  channel_.send(use);
  channel_.send(to_write != nullptr);
  if (to_write != nullptr) channel_.send_image(*to_write);
}

Image CodecProcess::receive_reply(std::string& if_it_crashes) const {
  while (true) {
    const auto reply = channel_.receive<Reply>();
    if (reply == Reply::done) return channel_.receive_image();
    const std::string message = channel_.receive_text();
    if (reply == Reply::bad_input) throw InputError("{}", message);
    if (reply == Reply::out_of_memory) throw std::bad_alloc();
    if (reply == Reply::failed) throw std::runtime_error(message);
    if (reply != Reply::if_it_crashes) throw ChannelClosed();
    if_it_crashes = message;
  }
}

}  // namespace voxfit::images
