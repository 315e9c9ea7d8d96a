// Reading images must leave the rest of a program as it was, whatever that program does meanwhile.
#include <fcntl.h>
#include <hdf5.h>
#include <pthread.h>
#include <sys/wait.h>

#include <atomic>
#include <boost/algorithm/string/erase.hpp>
#include <csignal>
#include <iostream>
#include <numeric>
#include <thread>

#include "tests/support/formats.hpp"

namespace voxfit::test {
namespace {

/// Sound and damaged scans in the formats whose libraries print or abort.
class PoliteReading : public testing::Test {
 protected:
  PoliteReading() {
    write_image(folder / "sound.mha", block);
    folder.write("lost.mhd",
                 "ObjectType = Image\nNDims = 3\nDimSize = 2 2 2\nElementType = MET_UCHAR\n"
                 "ElementDataFile = lost.raw\n");
    const std::string png = png_file(slice_of(block, 0));
    folder.write("cut.png", png.substr(0, png.size() - 25));
    folder.write("cut.h5", "\x89HDF\r\n\x1a\n" + std::string(40, '\0'));
    const std::string dicom = dicom_file(block, 0);
    folder.write("sound.dcm", dicom);
    // GDCM aborts at an element that is cut off in its length.
    folder.write("aborts.dcm", dicom.substr(0, dicom.find("DS") + 3));
  }

  ~PoliteReading() override {
    own_codecs ? setenv("VOXFIT_CODECS", own_codecs->c_str(), 1) : unsetenv("VOXFIT_CODECS");
  }

  void read_all() const {
    EXPECT_TRUE(read_image(folder / "sound.mha").voxels == block.voxels);
    EXPECT_EQ(read_image(folder / "sound.dcm").origin, block.origin);
    EXPECT_THAT([&] { read_image(folder / "lost.mhd"); }, refused("Cannot open data file"));
    EXPECT_THAT([&] { read_image(folder / "cut.png"); }, refused("cut.png: the image is cut off"));
    EXPECT_THAT([&] { read_image(folder / "cut.h5"); }, refused("cut.h5: is not a whole"));
    EXPECT_THAT([&] { read_image(folder / "aborts.dcm"); }, refused("aborts.dcm: is cut off"));
  }

  /// Puts a shell script in the place of ITK's codec. A codec's greeting is a zero byte.
  void replace_codec(const std::string& script) const {
    permissions(folder.write("voxfit-itk", "#!/bin/sh\n" + script + "\n"),
                std::filesystem::perms::owner_all);
    setenv("VOXFIT_CODECS", (folder / "").c_str(), 1);
  }

  void read_sound_file() const { read_image(folder / "sound.mha"); }

  Scratch folder;
  Image block = lopsided_block();
  /// Those of a bundle, which are put back after the test.
  std::optional<std::string> own_codecs = std::getenv("VOXFIT_CODECS") != nullptr
                                              ? std::optional(std::getenv("VOXFIT_CODECS"))
                                              : std::nullopt;
};

TEST_F(PoliteReading, AnotherThreadsOutputLosesAndGainsNothing) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  std::atomic<int> readers = 3;
  std::vector<std::jthread> threads(readers);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      read_all();
      --readers;
    });
  }
  std::size_t marks = 0;
  for (; readers > 0; ++marks) {
    std::cout << '.' << std::flush;
    std::cerr << '!';
    std::this_thread::yield();
  }
  const std::string out = testing::internal::GetCapturedStdout();
  const std::string error = testing::internal::GetCapturedStderr();
  EXPECT_EQ(boost::erase_all_copy(out, "."), "");
  EXPECT_EQ(boost::erase_all_copy(error, "!"), "");
  EXPECT_EQ(out.size(), marks);
  EXPECT_EQ(error.size(), marks);
}

TEST_F(PoliteReading, NoForkHandlerRuns) {
  static std::atomic<int> forks;
  forks = 0;
  ASSERT_EQ(pthread_atfork([] { ++forks; }, nullptr, nullptr), 0);
  read_all();
  EXPECT_EQ(forks, 0);
}

TEST_F(PoliteReading, NoChildOrOpenFileIsLeft) {
  const auto open_files = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto before = open_files();
  read_all();
  EXPECT_EQ(open_files(), before);
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
}

TEST_F(PoliteReading, TheHostsHdf5StillReportsItsErrors) {
  const H5E_auto2_t own = [](hid_t /*stack*/, void* /*data*/) { return 0; };
  H5Eset_auto2(H5E_DEFAULT, own, nullptr);
  read_all();
  H5E_auto2_t afterwards = nullptr;
  H5Eget_auto2(H5E_DEFAULT, &afterwards, nullptr);
  EXPECT_EQ(afterwards, own);
}

TEST_F(PoliteReading, TheHostsDecimalCommaChangesNoNumber) {
  class DecimalComma : public std::numpunct<char> {
   protected:
    char do_decimal_point() const override { return ','; }
  };
  const std::locale usual = std::locale::global({std::locale::classic(), new DecimalComma});
  EXPECT_NO_THROW(read_all());
  EXPECT_NO_THROW(EXPECT_EQ(read_image(folder / "sound.mha").spacing, block.spacing));
  std::locale::global(usual);
}

TEST_F(PoliteReading, TheHostMayHaveClosedItsStandardInput) {
  const int input = dup(STDIN_FILENO);
  close(STDIN_FILENO);
  read_all();
  EXPECT_EQ(fcntl(STDIN_FILENO, F_GETFD), -1);
  dup2(input, STDIN_FILENO);
  close(input);
}

TEST_F(PoliteReading, ACrashNamesTheFileWhateverTheHostDoesWithItsChildren) {
  const sighandler_t reap_all = [](int /*signal*/) {
    const int error = errno;
    while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
    errno = error;
  };
  const std::array handlers{SIG_IGN, reap_all, SIG_DFL};
  for (const sighandler_t handler : handlers) {
    signal(SIGCHLD, handler);
    read_all();
  }
  replace_codec("ulimit -c 0; printf '\\0'; kill -SEGV $$");
  for (const sighandler_t handler : handlers) {
    signal(SIGCHLD, handler);
    EXPECT_THAT([&] { read_sound_file(); },
                refused("sound.mha: the image is cut off or damaged (its reader crashed)"));
  }
}

TEST_F(PoliteReading, ACrashInASeriesNamesItsSlice) {
  create_directory(folder / "ct");
  for (Index z = 0; z < 3; ++z) folder.write(fmt::format("ct/{}.dcm", z), dicom_file(block, z));
  folder.write("ct/1.dcm", folder.read("aborts.dcm"));
  EXPECT_THAT([&] { read_image(folder / "ct"); }, refused("1.dcm: is cut off or damaged"));
}

TEST_F(PoliteReading, ACrashIsNoticedWhileAnotherProcessHoldsTheSocket) {
  // cat keeps the socket open until the library closes its own end.
  replace_codec("exec 4<&0; cat <&4 4>&1 >/dev/null & printf '\\0'");
  EXPECT_THAT([&] { read_sound_file(); }, refused("its reader crashed"));
}

TEST_F(PoliteReading, AWriterThatHasEndedRaisesNoSigpipe) {
  replace_codec("printf '\\0'");
  const Image large{.size = {1000, 1000, 4}, .voxels = std::vector<std::uint8_t>(4'000'000)};
  EXPECT_THAT([&] { write_image(folder / "a.mha", large); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("cannot write")));
}

TEST_F(PoliteReading, TheFileIsNotBlamedForACodecThatIsKilledOrCannotStart) {
  const auto fails = [](const std::string& part) {
    return testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(part));
  };
  replace_codec("printf '\\0'; kill -KILL $$");
  EXPECT_THAT([&] { read_sound_file(); }, fails("sound.mha: its reader was killed"));
  replace_codec("echo libITK is missing >&2");
  EXPECT_THAT([&] { read_sound_file(); }, fails("ended as it started: libITK is missing"));
  remove(folder / "voxfit-itk");
  EXPECT_THAT([&] { read_sound_file(); }, fails("cannot start voxfit-itk"));
}

TEST_F(PoliteReading, ACodecInheritsNoOpenFile) {
  const int inheritable = open((folder / "sound.dcm").c_str(), O_RDONLY);
  replace_codec("ls -l /proc/self/fd/");
  EXPECT_THAT([&] { read_sound_file(); },
              testing::ThrowsMessage<std::runtime_error>(testing::AllOf(
                  testing::HasSubstr("socket:"), testing::Not(testing::HasSubstr("sound.dcm")))));
  close(inheritable);
}

TEST_F(PoliteReading, AScanOfManyPiecesArrivesWhole) {
  std::vector<std::int32_t> values(Index{101} * 103 * 107);
  std::iota(values.begin(), values.end(), 1);
  const Image scan{.size = {101, 103, 107}, .spacing = Point{1, 2, 3}, .voxels = values};
  write_image(folder / "a.nii", scan);
  EXPECT_TRUE(read_image(folder / "a.nii").voxels == scan.voxels);
}

}  // namespace
}  // namespace voxfit::test
