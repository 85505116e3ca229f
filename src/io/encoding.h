// Bytes as text.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/input_file.h"
#include "runtime/context.h"

namespace plait::io {

/// A file's text in UTF-8, without a byte order mark. Throws ParseError or FileError.
class Text {
 public:
  /// A mark tells UTF-16 and UTF-32. What has none and is not UTF-8 is taken for Windows-1252.
  explicit Text(const InputFile& file);

  /// A NUL follows it, and there is none within it.
  std::string_view view() const { return {chars_.data(), chars_.size()}; }
  std::span<char> chars() { return chars_; }

 private:
  std::span<char> allocate(std::int64_t size);
  void decode(const char* encoding, const std::string& path);

  runtime::Buffer buffer_;  // Its pages cost less than those of a string.
  std::span<char> chars_;
};

bool is_utf8(std::string_view bytes);

/// Of ASCII letters, whatever the locale. `lower` has no capitals.
bool equal_in_any_case(std::string_view text, std::string_view lower);

/// The start of some text from a file, in quotes, fit for one line of a message.
std::string quoted_excerpt(std::string_view bytes);

/// The first few of `names`, each quoted.
std::string listed(const std::vector<std::string>& names);

}  // namespace plait::io
