#include <bit>
#include <utility>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "io/gguf.h"
#include "io/json_text.h"

namespace plait::io::gguf {
namespace {

constexpr std::int64_t kUsualAlignment = 32;

void append_numbers(std::string& out, const Tensor& numbers) {
  const auto append = [&]<class Number>() {
    const char* separator = "";
    for (const Number number : numbers.to_vector<Number>())
      out += text("{}{}", std::exchange(separator, ", "), number);
  };
  switch (numbers.dtype()) {
    case bool_: append.operator()<bool>(); break;
    case float32: append.operator()<float>(); break;
    case float64: append.operator()<double>(); break;
    case uint64: append.operator()<std::uint64_t>(); break;
    default: append.operator()<std::int64_t>();
  }
}

void append_json(std::string& out, const MetadataValue& value) {
  if (const auto* string = std::get_if<std::string>(&value)) {
    out += Json(*string).dump(-1, ' ', false, Json::error_handler_t::replace);
    return;
  }
  const auto* numbers = std::get_if<Tensor>(&value);
  const bool is_list = numbers == nullptr || numbers->ndim() > 0;
  if (is_list) out += '[';
  if (numbers != nullptr) {
    append_numbers(out, *numbers);
  } else {
    const char* separator = "";
    for (const MetadataValue& item : std::get<std::vector<MetadataValue>>(value))
      append_json(out += std::exchange(separator, ", "), item);
  }
  if (is_list) out += ']';
}

}  // namespace

std::optional<std::int64_t> integer_at(const TypedMetadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  const Tensor* number = found == metadata.end() ? nullptr : std::get_if<Tensor>(&found->second);
  if (number == nullptr || number->ndim() > 0 || !is_integer(number->dtype())) return std::nullopt;
  return number->item<std::int64_t>();
}

std::optional<std::int64_t> alignment_of(const TypedMetadata& metadata) {
  if (!metadata.contains(kAlignmentKey)) return kUsualAlignment;
  const std::int64_t given = integer_at(metadata, kAlignmentKey).value_or(0);
  const bool is_fit = given > 0 && given <= kMiB && std::has_single_bit<std::uint64_t>(given);
  return is_fit ? std::optional(given) : std::nullopt;
}

std::string text_of(const MetadataValue& value) {
  if (const auto* string = std::get_if<std::string>(&value)) return *string;
  std::string out;
  append_json(out, value);
  return out;
}

}  // namespace plait::io::gguf
