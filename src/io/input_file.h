#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace plait::io {

/// A file, or a pipe, that is being loaded. Failures are FileErrors that name it.
class InputFile {
 public:
  explicit InputFile(std::string path);

  const std::string& path() const { return path_; }

  /// Fewer than `count` bytes only at the end.
  std::string read(std::int64_t count);
  std::string read_rest();

  /// `reason` ends the sentence "... the N bytes that".
  void read_exactly(std::span<char> out, std::string_view reason);
  std::string read_exactly(std::int64_t count, std::string_view reason);

  /// Fails as reading `count` bytes would, if that can be told beforehand.
  void check_room(std::int64_t count, std::string_view reason) const;

  /// `fault` follows the file's name.
  [[noreturn]] void refuse(std::string_view fault) const;

 private:
  std::int64_t read_some(std::span<char> out);
  [[noreturn]] void ends_early(std::int64_t found, std::int64_t wanted,
                               std::string_view reason) const;

  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::optional<std::int64_t> left_;
};

/// The start of some text from a file, fit for one line of a message.
std::string printable_excerpt(std::string_view bytes);

}  // namespace plait::io
