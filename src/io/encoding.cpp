#include "io/encoding.h"

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/ascii.h"
#include "base/fail.h"
#include "graph/graph.h"
#include "io/option_speller.h"
#include "io/transcoding.h"

namespace plait::io {
namespace {

/// The most bytes of UTF-8 that a byte of another encoding becomes.
constexpr std::int64_t kMaxGrowth = 3;

/// Python spells a few names in ways that iconv does not know.
std::string iconv_name(std::string_view encoding) {
  std::string name = lower_case(encoding);
  std::ranges::replace(name, '_', '-');
  if (name == "utf-8-sig") return "utf-8";
  if (name == "mac-roman" || name == "macroman") return "macintosh";
  if (name.starts_with("latin-") || name.ends_with("-le") || name.ends_with("-be"))
    name.erase(name.rfind('-'), 1);
  return name;
}

}  // namespace

Text::Text(const InputFile& file, const TableOptions& options) {
  file.read(0, allocate(file.size()));
  file.check_unchanged();
  if (!options.encoding.empty()) decode(options.encoding, file.path());
  if (const std::size_t nul = view().find('\0'); nul != std::string_view::npos) {
    refuse(file.path(),
           text("has a NUL byte on line {}, so it is neither {} text nor in a binary format that "
                "plait reads; if it is text, {}",
                std::ranges::count(view().substr(0, nul), '\n') + 1,
                options.encoding.empty() ? "UTF-8" : options.encoding,
                OptionSpeller(options.syntax).encoding_advice("utf-16")));
  }
  if (view().starts_with("\xef\xbb\xbf")) chars_ = chars_.subspan(3);
}

std::span<char> Text::allocate(std::int64_t size) {
  buffer_ = graph::Graph::of("cpu").context().allocate(size + 1);
  chars_ = {static_cast<char*>(buffer_.memory()), static_cast<std::size_t>(size)};
  *std::to_address(chars_.end()) = '\0';
  return chars_;
}

void Text::decode(const std::string& encoding, const std::string& path) {
  const runtime::Buffer original = std::move(buffer_);
  const std::span<char> from = chars_;
  const auto result =
      to_utf8(iconv_name(encoding).c_str(), from, allocate(kMaxGrowth * std::ssize(from)));
  if (!result)
    fail<ValueError>("load: this system knows no encoding named {}", quoted_excerpt(encoding));
  chars_ = chars_.first(result->written);
  *std::to_address(chars_.end()) = '\0';
  if (!result->is_complete) {
    fail<ParseError>("load: {}, line {}: this is not text in the encoding {}", path,
                     std::ranges::count(chars_, '\n') + 1, quoted_excerpt(encoding));
  }
}

bool is_utf8(std::string_view bytes) {
  // The JSON writer is as strict as Python is. glibc's iconv takes code points past U+10FFFF.
  try {
    return !nlohmann::json(bytes).dump().empty();
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

std::string quoted_excerpt(std::string_view bytes) {
  constexpr std::size_t kLongest = 80;
  std::size_t length = std::min(bytes.size(), kLongest);
  while (length < std::min(bytes.size(), kLongest + 3) && (bytes[length] & 0xc0) == 0x80) ++length;
  const std::string_view start = bytes.substr(0, length);
  const bool is_text = is_utf8(start);
  std::string excerpt = "'";
  for (const char c : start) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_printable = byte < 0x80 ? byte >= ' ' && byte != 0x7f : is_text;
    excerpt += is_printable ? std::string(1, c) : text("\\x{:02x}", +byte);
  }
  return excerpt + (length == bytes.size() ? "'" : "...'");
}

std::string listed(const std::vector<std::string>& names) {
  constexpr std::size_t kMost = 8;
  std::string list;
  for (const std::string& name : std::span(names).first(std::min(names.size(), kMost)))
    list += (list.empty() ? "" : ", ") + quoted_excerpt(name);
  return names.size() > kMost ? text("{} and {} more", list, names.size() - kMost) : list;
}

}  // namespace plait::io
