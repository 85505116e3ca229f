#include "io/json_text.h"

#include <algorithm>
#include <set>
#include <vector>

#include "base/fail.h"
#include "io/encoding.h"
#include "io/input_file.h"

namespace plait::io {
namespace {

/// Looks over a text before a tree is built of it. The library's own hook for that takes time in
/// the square of an object's size.
class Checker final : public Json::json_sax_t {
 public:
  explicit Checker(std::string_view subject) : subject_(subject) {}

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(std::int64_t /*value*/) override { return true; }
  bool number_unsigned(std::uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*spelling*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(Json::binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(std::string& name) override {
    if (!keys_.back().insert(name).second)
      refuse(subject_, text("has the key {} twice", quoted_excerpt(name)));
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    refuse(subject_, text("has malformed JSON: {}", reason_of(error)));
  }

 private:
  bool enter() {
    if (keys_.size() == kMaxNesting)
      refuse(subject_, text("has JSON that is nested more than {} deep", kMaxNesting));
    keys_.emplace_back();
    return true;
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::string_view subject_;
  std::vector<std::set<std::string>> keys_;
};

}  // namespace

Json parse_json(std::string_view subject, std::string_view source) {
  Checker checker(subject);
  Json::sax_parse(source, &checker);
  return Json::parse(source);
}

Metadata metadata_from(const Json& object) {
  Metadata metadata;
  for (const auto& [key, value] : object.items())
    metadata[key] = value.is_string() ? value.get<std::string>() : value.dump();
  return metadata;
}

std::string reason_of(const std::exception& error) {
  constexpr std::size_t kLongest = 200;
  std::string_view message = error.what();
  message.remove_prefix(std::min(message.find("] ") + 2, message.size()));
  std::string reason(message.substr(0, kLongest));
  if (!is_utf8(reason))
    std::ranges::replace_if(reason, [](char c) { return (c & 0x80) != 0; }, '?');
  return reason;
}

}  // namespace plait::io
