#pragma once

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

  /// Flushes to the disk. Without it a power cut may leave the new file empty.
  void sync();
  void commit();

 private:
  [[noreturn]] void fail_with_errno() const;

  std::string_view name_;
  std::filesystem::path path_;
  std::filesystem::path draft_;  // Empty when there is nothing to rename or remove.
  int descriptor_ = -1;
};

}  // namespace plait
