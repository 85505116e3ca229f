#include "io/document_tree.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/interrupt.h"
#include "io/encoding.h"
#include "io/json_text.h"

namespace plait::io {
namespace {

class TreeBuilder final : public Json::json_sax_t {
 public:
  DocumentValue take() && { return std::move(root_); }

  bool null() override { return add(Number::nan()); }
  bool boolean(bool truth) override { return add(Number::boolean(truth)); }
  bool number_unsigned(std::uint64_t value) override { return add(Number::whole(false, value)); }

  bool number_integer(std::int64_t value) override {
    const auto bits = static_cast<std::uint64_t>(value);
    return add(Number::whole(value < 0, value < 0 ? -bits : bits));
  }

  bool number_float(double value, const std::string& spelling) override {
    const bool is_whole =
        !spelling.empty() && spelling.find_first_not_of("-0123456789") == std::string::npos;
    return add({is_whole ? Number::Kind::vast : Number::Kind::real, value, 0});
  }

  /// JSON has no other way to spell NaN, and JavaScript none for a large integer.
  bool string(std::string& value) override {
    if (counts_.empty()) current_->string = value;
    const bool is_plain = value.find_first_of(", '") == std::string::npos;
    if (const auto number = is_plain ? parse_number(value, '.') : std::nullopt) return add(*number);
    return add_other(text("the string {}", quoted_excerpt(value)));
  }

  bool binary(Json::binary_t& /*value*/) override { return add_other("raw bytes"); }

  bool start_array(std::size_t /*claimed*/) override {
    check_depth();
    counts_.push_back(0);
    return true;
  }

  bool end_array() override {
    const std::int64_t count = counts_.back();
    const auto depth = static_cast<int>(counts_.size());
    counts_.pop_back();
    if (count == 0) reach(depth);
    if (current_->fault.empty()) {
      std::int64_t& extent = current_->shape[depth - 1];
      if (extent >= 0 && extent != count)
        blame(text("a list of {}", count), text("those before it have {}", extent));
      extent = count;
    }
    return step();
  }

  bool start_object(std::size_t claimed) override {
    if (!counts_.empty()) {
      blame("an object", "a number should be");
      return start_array(claimed);
    }
    check_depth();
    current_->is_object = true;
    objects_.push_back(current_);
    return true;
  }

  bool key(std::string& name) override {
    if (counts_.empty())
      current_ = &objects_.back()->members.emplace_back(DocumentValue{.key = name});
    return true;
  }

  bool end_object() override {
    if (!counts_.empty()) return end_array();
    check_keys_differ(*objects_.back());
    objects_.pop_back();
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    throw ParseError(reason_of(error));
  }

 private:
  void check_depth() const {
    if (objects_.size() + counts_.size() >= kMaxNesting)
      fail<ParseError>("it is nested more than {} deep", kMaxNesting);
  }

  static void check_keys_differ(const DocumentValue& object) {
    std::vector<std::string_view> keys;
    keys.reserve(object.members.size());
    for (const DocumentValue& member : object.members) keys.emplace_back(member.key);
    std::ranges::sort(keys);
    if (const auto twice = std::ranges::adjacent_find(keys); twice != keys.end())
      fail<ParseError>("an object has the key {} twice", quoted_excerpt(*twice));
  }

  void blame(std::string_view found, std::string_view reason) {
    if (!current_->fault.empty()) return;
    std::string place;
    for (const std::int64_t count : counts_) place += text("[{}]", count);
    current_->fault =
        text("has {}{}{}, where {}", found, place.empty() ? "" : " at ", place, reason);
  }

  /// The first number, or empty list, tells how many axes there are.
  void reach(int depth) {
    if (!current_->fault.empty()) return;
    if (current_->shape.empty()) current_->shape = Shape::filled(depth, -1);
    if (current_->shape.size() != depth) {
      blame(text("a value {} lists deep", depth),
            text("those before it are {} deep", current_->shape.size()));
    }
  }

  bool step() {
    if (!counts_.empty()) ++counts_.back();
    return true;
  }

  bool add(const Number& number) {
    interrupt_.check();
    reach(static_cast<int>(counts_.size()));
    current_->numbers.push_back(number);
    return step();
  }

  bool add_other(std::string_view found) {
    blame(found, "a number should be");
    return step();
  }

  DocumentValue root_;
  DocumentValue* current_ = &root_;
  std::vector<DocumentValue*> objects_;  // Those that are open.
  std::vector<std::int64_t> counts_;     // The items so far of each list that is open.
  Interrupt interrupt_ = Interrupt::current();
};

/// Python writes NaN and Infinity bare, which the library would refuse.
std::string with_specials_quoted(std::string_view json) {
  std::string quoted;
  while (!json.empty()) {
    std::size_t length = 1;
    if (json[0] == '"') {
      while (length < json.size() && json[length] != '"') length += json[length] == '\\' ? 2 : 1;
      ++length;
    }
    bool is_special = false;
    for (const std::string_view special : {"NaN", "Infinity", "-Infinity"}) {
      if (!json.starts_with(special)) continue;
      is_special = true;
      length = special.size();
    }
    const std::string_view token = json.substr(0, length);
    quoted.append(is_special ? "\"" : "").append(token).append(is_special ? "\"" : "");
    json.remove_prefix(token.size());
  }
  return quoted;
}

DocumentValue parse(std::string_view source, Json::input_format_t format) {
  TreeBuilder builder;
  Json::sax_parse(source, &builder, format);
  return std::move(builder).take();
}

}  // namespace

const DocumentValue* DocumentValue::find(std::string_view name) const {
  const auto found = std::ranges::find(members, name, &DocumentValue::key);
  return found == members.end() ? nullptr : &*found;
}

DocumentValue parse_json_document(std::string_view json) {
  const bool may_have_specials =
      json.find("NaN") != std::string_view::npos || json.find("Infinity") != std::string_view::npos;
  if (may_have_specials) return parse(with_specials_quoted(json), Json::input_format_t::json);
  return parse(json, Json::input_format_t::json);
}

DocumentValue parse_message_pack_document(std::string_view bytes) {
  return parse(bytes, Json::input_format_t::msgpack);
}

}  // namespace plait::io
