// What ITK passes over in a MetaImage or NRRD header: its units, and where its voxels lie.
#pragma once

#include <map>

#include "src/read/images/flat_array.hpp"

namespace voxfit::images {

struct FlatData {
  SharedBytes bytes;
  FlatLayout layout;
};

/// Lines of "key = value" or "key: value".
class TextHeader {
 public:
  /// Refuses a MetaImage that declares a billion dimensions, over which ITK takes minutes.
  explicit TextHeader(Path file);

  /// Takes back a voxel size of 1 that ITK has made up, and converts lengths to mm.
  void amend(ImageHeader& header) const;

  /// None where the voxels are text, lie in many files, or are packed in a rare way.
  std::optional<FlatData> find_data(const ImageFacts& header) const;

 private:
  /// Keys are in lower case, and without spaces.
  bool has(const char* key) const { return values_.contains(key); }
  std::string operator[](const char* key) const { return has(key) ? values_.at(key) : ""; }
  bool is_true(const char* key) const { return (*this)[key].find_first_of("Tt1") == 0; }

  Path file_;
  std::map<std::string, std::string> values_;
  std::size_t length_ = 0;
};

}  // namespace voxfit::images
