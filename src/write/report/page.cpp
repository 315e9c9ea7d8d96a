#include "src/write/report/page.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <boost/beast/core/detail/base64.hpp>

#include "src/write/report/page_text.hpp"

namespace voxfit::report {
namespace {

void append_base64(const Json::binary_t& bytes, std::string& text) {
  namespace codec = boost::beast::detail::base64;
  const std::size_t start = text.size();
  text.resize(start + codec::encoded_size(bytes.size()));
  codec::encode(&text[start], bytes.data(), bytes.size());
}

/// Without any "<", no text of a user's can end the script element that it stands in.
void append_plain(const Json& json, std::string& text) {
  text += boost::replace_all_copy(json.dump(-1, ' ', false, Json::error_handler_t::replace), "<",
                                  "\\u003c");
}

void append_json(const Json& json, std::string& text) {  // NOLINT(misc-no-recursion)
  if (json.is_binary()) {
    text += '"';
    append_base64(json.get_binary(), text);
    text += '"';
    return;
  }
  if (!json.is_structured()) return append_plain(json, text);
  text += json.is_object() ? '{' : '[';
  for (auto member = json.begin(); member != json.end(); ++member) {
    if (member != json.begin()) text += ',';
    if (json.is_object()) {
      append_plain(member.key(), text);
      text += ':';
    }
    append_json(*member, text);
  }
  text += json.is_object() ? '}' : ']';
}

}  // namespace

Page::Page() {
  constexpr std::string_view mark = "@DATA@";
  const std::size_t place = page_text().find(mark);
  text_.reserve(most_bytes);
  text_.append(page_text().substr(0, place)).append("{");
  rest_ = page_text().substr(place + mark.size());
}

void Page::add(const std::string& name, const Json& data) {
  if (text_.back() != '{') text_ += ',';
  append_plain(name, text_);
  text_ += ':';
  append_json(data, text_);
}

std::string Page::finish() && { return std::move(text_.append("}").append(rest_)); }

}  // namespace voxfit::report
