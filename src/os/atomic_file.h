#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "base/immortal.h"

namespace plait {

/// A file that is written beside its place and renamed into it, so that the path holds the old
/// contents or all of the new ones. Throws FileError, blamed on the operation `name`.
class AtomicFile : Pinned {
 public:
  AtomicFile(std::string_view name, std::filesystem::path path);
  ~AtomicFile();

  void write(std::string_view bytes);
  /// As `lseek`.
  std::int64_t seek(std::int64_t offset, int whence);

  /// After a power cut the path may hold an empty file.
  void commit();
  /// Returns once the contents and the name are on the disk.
  void commit_durably();

 private:
  void open_draft();
  std::filesystem::path folder() const;
  [[noreturn]] void fail_with_errno() const;

  std::string_view name_;
  std::filesystem::path path_;
  std::filesystem::path target_;  // Where links lead. Empty if the path is written to directly.
  std::filesystem::path draft_;   // Empty while the draft has no name.
  int descriptor_ = -1;
};

}  // namespace plait
