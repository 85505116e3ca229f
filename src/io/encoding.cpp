#include "io/encoding.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <utility>

#include "base/fail.h"
#include "graph/graph.h"
#include "io/transcoding.h"

namespace plait::io {
namespace {

using namespace std::string_view_literals;

/// UTF-32's little-endian mark begins with UTF-16's.
constexpr std::array<std::pair<std::string_view, const char*>, 4> kMarks{{
    {"\xff\xfe\0\0"sv, "UTF-32"},
    {"\0\0\xfe\xff"sv, "UTF-32"},
    {"\xff\xfe", "UTF-16"},
    {"\xfe\xff", "UTF-16"},
}};

/// The most bytes of UTF-8 that a byte of another encoding becomes.
constexpr std::int64_t kMaxGrowth = 3;

/// The bytes of the character that `rest` begins with, or 0 if that is not UTF-8.
std::size_t character_length(std::string_view rest) {
  const auto lead = static_cast<unsigned char>(rest[0]);
  const std::size_t length = std::countl_one(lead);
  if (length == 0) return 1;
  if (length < 2 || length > 4 || length > rest.size()) return 0;
  char32_t point = lead & (0x7fU >> length);
  for (const char byte : rest.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    point = point << 6U | (byte & 0x3f);
  }
  constexpr std::array<char32_t, 5> kLeast{0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = point >= 0xd800 && point < 0xe000;
  return point >= kLeast[length] && point <= 0x10ffff && !is_surrogate ? length : 0;
}

bool is_ascii(std::string_view bytes) {
  unsigned char all = 0;
  for (const char byte : bytes) all |= byte;
  return all < 0x80;
}

}  // namespace

Text::Text(const InputFile& file) {
  file.read(0, allocate(file.size()));
  const auto* mark = std::ranges::find_if(
      kMarks, [&](const auto& known) { return view().starts_with(known.first); });
  if (mark != kMarks.end()) decode(mark->second, file.path());
  if (view().find('\0') != std::string_view::npos)
    refuse(file.path(), "is neither text nor in a binary format that plait reads");
  if (view().starts_with("\xef\xbb\xbf")) chars_ = chars_.subspan(3);
  if (!is_utf8(view())) decode("WINDOWS-1252", file.path());
}

std::span<char> Text::allocate(std::int64_t size) {
  buffer_ = graph::Graph::of("cpu").context().allocate(size + 1);
  chars_ = {static_cast<char*>(buffer_.memory()), static_cast<std::size_t>(size)};
  *std::to_address(chars_.end()) = '\0';
  return chars_;
}

void Text::decode(const char* encoding, const std::string& path) {
  const runtime::Buffer original = std::move(buffer_);
  const std::span<char> from = chars_;
  const auto result = to_utf8(encoding, from, allocate(kMaxGrowth * std::ssize(from)));
  if (!result)
    refuse(path, text("is {} text, which this system cannot decode; save it as UTF-8", encoding));
  chars_ = chars_.first(result->written);
  *std::to_address(chars_.end()) = '\0';
  if (!result->is_complete) {
    fail<ParseError>("load: {}, line {}: this is neither UTF-8 nor {} text", path,
                     std::ranges::count(chars_, '\n') + 1, encoding);
  }
}

bool is_utf8(std::string_view bytes) {
  constexpr std::size_t kBlock = 256;
  while (!bytes.empty()) {
    const std::string_view block = bytes.substr(0, kBlock);
    std::size_t checked = is_ascii(block) ? block.size() : 0;
    while (checked < block.size()) {
      const std::size_t length = character_length(bytes.substr(checked));
      if (length == 0) return false;
      checked += length;
    }
    bytes.remove_prefix(checked);
  }
  return true;
}

bool equal_in_any_case(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {},
                            [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
}

std::string quoted_excerpt(std::string_view bytes) {
  constexpr std::size_t kLongest = 80;
  std::string excerpt = "'";
  while (!bytes.empty() && excerpt.size() <= kLongest) {
    const auto lead = static_cast<unsigned char>(bytes[0]);
    const std::size_t length = lead < ' ' || lead == 0x7f ? 0 : character_length(bytes);
    excerpt += length == 0 ? text("\\x{:02x}", +lead) : std::string(bytes.substr(0, length));
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return excerpt + (bytes.empty() ? "'" : "...'");
}

std::string listed(const std::vector<std::string>& names) {
  constexpr std::size_t kMost = 8;
  std::string list;
  for (const std::string& name : std::span(names).first(std::min(names.size(), kMost)))
    list += (list.empty() ? "" : ", ") + quoted_excerpt(name);
  return names.size() > kMost ? text("{} and {} more", list, names.size() - kMost) : list;
}

}  // namespace plait::io
