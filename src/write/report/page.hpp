// Puts data into the page of a report.
#pragma once

#include "src/write/json.hpp"

namespace voxfit::report {

/// The page's text, which is written once and from its start, since it has megabytes.
class Page {
 public:
  /// A page grows to this size without moving.
  static constexpr std::size_t most_bytes = 10'000'000;

  Page();

  /// Adds a member to the page's data. Binary values become base64.
  void add(const std::string& name, const Json& data);
  /// Of the whole page, were nothing more to be added.
  std::size_t size() const { return text_.size() + rest_.size(); }
  std::string finish() &&;

 private:
  std::string text_;
  std::string_view rest_;  ///< what follows the data
};

}  // namespace voxfit::report
