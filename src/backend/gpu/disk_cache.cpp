#include "backend/gpu/disk_cache.h"

#include <xxhash.h>

#include <algorithm>
#include <fstream>
#include <mutex>
#include <sstream>
#include <vector>

#include "base/environment.h"
#include "base/fail.h"
#include "os/atomic_file.h"

namespace plait::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".kernel";

/// Listing the folder is slow, so one entry in this many, or a large one, prompts it.
constexpr unsigned kTrimEvery = 16;

struct Folder {
  static fs::path initial() {
    if (const auto own = environment("PLAIT_CACHE_DIR")) return *own;
    if (const auto caches = environment("XDG_CACHE_HOME")) return fs::path(*caches) / "plait";
    if (const auto home = environment("HOME")) return fs::path(*home) / ".cache" / "plait";
    return {};
  }

  std::mutex mutex;
  fs::path path = initial();
};

Folder& folder() {
  static const Immortal<Folder> instance;
  return *instance;
}

/// It covers the key too, so that a file under another's name is not taken for it.
std::string checksum(std::string_view key, std::string_view binary) {
  const XXH64_hash_t seed = XXH3_64bits(key.data(), key.size());
  return text("{:016x}\n", XXH3_64bits_withSeed(binary.data(), binary.size(), seed));
}

}  // namespace

fs::path cache_folder() {
  const std::lock_guard guard(folder().mutex);
  return folder().path;
}

void set_cache_folder(fs::path path) {
  const std::lock_guard guard(folder().mutex);
  folder().path = std::move(path);
}

fs::path DiskCache::path_of(std::string_view key) const {
  const XXH128_hash_t hash = XXH3_128bits(key.data(), key.size());
  return folder_ / text("{:016x}{:016x}{}", hash.high64, hash.low64, kExtension);
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  const fs::path path = path_of(key);
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string_view entry = contents.view();
  const std::string_view binary = entry.substr(entry.find('\n') + 1);
  if (!entry.starts_with(checksum(key, binary))) return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return std::string(binary);
}

void DiskCache::keep(std::string_view key, std::string_view binary) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  if (fs::create_directories(folder_, ignored))
    fs::permissions(folder_, fs::perms::owner_all, ignored);
  try {
    AtomicFile file("kernel cache", path_of(key));
    file.write(checksum(key, binary));
    file.write(binary);
    file.commit();
  } catch (const FileError&) {
    return;
  }
  if (XXH3_64bits(key.data(), key.size()) % kTrimEvery == 0 || std::ssize(binary) > limit_ / 1024)
    trim();
}

void DiskCache::trim() const {
  struct Entry {
    fs::file_time_type used;
    std::int64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::int64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator at(folder_, error); !error && at != fs::directory_iterator();
       at.increment(error)) {
    std::error_code gone;
    const auto bytes = static_cast<std::int64_t>(at->file_size(gone));
    if (gone || at->path().extension() != kExtension) continue;
    entries.push_back({at->last_write_time(gone), bytes, at->path()});
    total += bytes;
  }
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total <= limit_) break;
    fs::remove(entry.path, error);
    total -= entry.bytes;
  }
}

}  // namespace plait::gpu
