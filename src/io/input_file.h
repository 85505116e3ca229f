#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "os/readable_file.h"

namespace plait::io {

/// A file that is being loaded, by any number of threads. It is read and never mapped, so that
/// another program's truncating it is an error, and not a signal. Failures are FileErrors.
class InputFile {
 public:
  explicit InputFile(std::string path);

  const std::string& path() const { return file_.path(); }
  /// As it was when the file was opened.
  std::int64_t size() const { return opened_.size; }

  /// The bytes must lie within `size()`.
  void read(std::int64_t offset, std::span<char> out) const;
  /// Fewer than `count` bytes only at the end.
  std::string read(std::int64_t offset, std::int64_t count) const;

  /// Throws if the file has been written to since it was opened, so that what was read of it may
  /// not belong together. A file that was replaced by a rename is still the old one here.
  void check_unchanged() const;

  /// What `use` returns, if the file is unchanged both before and after it reads.
  auto while_unchanged(const auto& use) const {
    check_unchanged();
    auto result = use();
    check_unchanged();
    return result;
  }

 private:
  os::ReadableFile file_;
  os::ReadableFile::Status opened_;
  std::optional<std::string> drained_;  // All of a pipe, which cannot be read out of order.
  std::string head_;
};

using SharedFile = std::shared_ptr<const InputFile>;

/// Throws FileError. `fault` follows `subject`, which is a path or a part of a file.
[[noreturn]] void refuse(std::string_view subject, std::string_view fault);

/// Refuses if `found` bytes are fewer than `wanted`. `reason` ends "... the N bytes that".
void check_room(std::string_view subject, std::int64_t found, std::int64_t wanted,
                std::string_view reason);

/// The same, and also if they are more.
void check_size(std::string_view subject, std::int64_t found, std::int64_t wanted,
                std::string_view reason);

}  // namespace plait::io
