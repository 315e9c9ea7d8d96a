// Reading a file whole, and writing results so that a failure leaves the old ones.
#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include "src/base/errors.hpp"
#include "voxfit/data.hpp"

namespace voxfit {

/// The array that stands in for a file, if any does. Throws InputError where it is of another kind.
template <class Kind>
const Kind* stand_in(const Arrays& arrays, const std::filesystem::path& file) {
  const auto found = arrays.find(file.filename());
  if (found == arrays.end()) return nullptr;
  if (const Kind* array = std::get_if<Kind>(&found->second)) return array;
  throw InputError("{}: {}", file.string(),
                   std::is_same_v<Kind, Image> ? "is a table, and an image is needed"
                                               : "is an image, and a table is needed");
}

/// Throws InputError where the number from errno blames the name or its permissions, and
/// std::system_error where it blames the machine.
[[noreturn]] void refuse_unreadable(const std::filesystem::path& file, int error);

/// Throws InputError unless this is a file that can be read.
void require_file(const std::filesystem::path& file);

std::string read_file(const std::filesystem::path& file, std::size_t most_bytes);

class OutputFile : public std::ofstream {
 public:
  explicit OutputFile(std::filesystem::path file);

  /// Throws if any write has failed.
  void finish();

 private:
  std::filesystem::path file_;
};

void write_file(const std::filesystem::path& file, const std::string& text);

/// Files are written to a hidden folder inside the output folder, and moved up when all are whole.
class OutputFolder {
 public:
  /// No folder at all: what is staged is thrown away.
  OutputFolder() = default;
  /// Throws InputError at once where the folder cannot be written, or another run is using it.
  /// Only one rank `writes`: what the others stage is thrown away.
  explicit OutputFolder(std::filesystem::path folder, bool writes = true);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder();

  bool writes() const { return !staging_.empty(); }
  /// Where to write the file of this name.
  std::filesystem::path stage(const std::string& name);
  const std::vector<std::string>& names() const { return names_; }

  /// Moves the files in the order of their staging.
  void publish();

  std::filesystem::path path_of(const std::string& name) const { return folder_ / name; }
  /// Has one file written, and moves it up at once.
  void replace(const std::string& name,
               const std::function<void(const std::filesystem::path&)>& write);

 private:
  void make_ready(const std::string& name) const;

  std::filesystem::path folder_;
  std::filesystem::path staging_;  ///< empty where nothing is written
  int lock_ = -1;
  std::vector<std::string> names_;
};

}  // namespace voxfit
