#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <string>

namespace plait::os {

/// An open file that threads may read at once. Throws FileError, blamed on `load`.
class ReadableFile {
 public:
  explicit ReadableFile(std::string path);

  /// Of the file that was opened, even if its path has since been given to another.
  struct Status {
    std::int64_t size;  // Zero for a pipe or a device.
    std::int64_t modified_ns;

    bool operator==(const Status&) const = default;
  };
  Status status() const;

  const std::string& path() const { return path_; }

  /// False if the file ends first.
  bool read_at(std::int64_t offset, std::span<char> out) const;
  /// For a pipe, which cannot be read out of order.
  std::string read_to_end() const;

 private:
  [[noreturn]] void fail_with_errno() const;

  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace plait::os
