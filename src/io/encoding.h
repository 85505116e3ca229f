// Bytes as text.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/input_file.h"
#include "plait/io.h"
#include "runtime/context.h"

namespace plait::io {

/// A file's text, without a byte order mark. Throws ParseError, FileError or ValueError.
class Text {
 public:
  /// Decodes the encoding that `options` name into UTF-8. If they name none the bytes are left as
  /// they are, unchecked, since numbers need no decoding.
  Text(const InputFile& file, const TableOptions& options);

  /// A NUL follows it, and there is none within it.
  std::string_view view() const { return {chars_.data(), chars_.size()}; }
  std::span<char> chars() { return chars_; }

 private:
  std::span<char> allocate(std::int64_t size);
  void decode(const std::string& encoding, const std::string& path);

  runtime::Buffer buffer_;  // Its pages cost less than those of a string.
  std::span<char> chars_;
};

bool is_utf8(std::string_view bytes);

/// The start of some text from a file, in quotes, fit for one line of a message.
std::string quoted_excerpt(std::string_view bytes);

/// The first few of `names`, each quoted.
std::string listed(const std::vector<std::string>& names);

}  // namespace plait::io
