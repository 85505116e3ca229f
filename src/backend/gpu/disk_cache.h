// Compiled kernels, kept from one run to the next. A cache that is missing, corrupt, full or
// read-only only costs time.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace plait::gpu {

/// Empty if kernels are not kept.
std::filesystem::path cache_folder();
void set_cache_folder(std::filesystem::path path);

/// Each entry is a file, named by a hash of its key, that holds a checksum and then the binary.
class DiskCache {
 public:
  static constexpr std::int64_t kDefaultLimit = std::int64_t{256} << 20;

  explicit DiskCache(std::filesystem::path folder, std::int64_t limit = kDefaultLimit)
      : folder_(std::move(folder)), limit_(limit) {}

  std::optional<std::string> find(std::string_view key) const;

  /// Past the limit, removes the entries that have gone unused longest.
  void keep(std::string_view key, std::string_view binary) const;

 private:
  std::filesystem::path path_of(std::string_view key) const;
  void trim() const;

  std::filesystem::path folder_;
  std::int64_t limit_;
};

}  // namespace plait::gpu
