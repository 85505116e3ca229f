// Shards never take the names of files that are there. So the index's rename alone replaces a
// model, and only then do the old shards go.
#include <filesystem>
#include <set>
#include <vector>

#include "base/fail.h"
#include "io/encoding.h"
#include "io/json_text.h"
#include "io/safetensors.h"
#include "io/shards.h"

namespace plait::io {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kUsualShardBytes = 5'000'000'000;

std::vector<Parcel> cut_up(const Parcel& parcel) {
  const std::int64_t most = parcel.options.shard_bytes.value_or(kUsualShardBytes);
  if (most <= 0) fail<ValueError>("save: a shard cannot hold {} bytes", most);
  std::vector<Parcel> shards;
  std::int64_t room = 0;
  for (const NamedTensor& tensor : parcel.tensors) {
    const std::int64_t bytes = bytes_in_safetensors(tensor);
    if (shards.empty() || bytes > room) {
      shards.push_back({.has_names = true, .options = {.metadata = parcel.options.metadata}});
      room = most;
    }
    shards.back().tensors.push_back(tensor);
    room -= bytes;
  }
  return shards;
}

void give_new_names(std::vector<Parcel>& shards, const std::string& stem) {
  for (int turn = 0;; ++turn) {
    bool are_new = true;
    for (std::size_t i = 0; i < shards.size(); ++i) {
      shards[i].path = text("{}-{:05}-of-{:05}{}.safetensors", stem, i + 1, shards.size(),
                            turn == 0 ? "" : text(".{}", turn));
      std::error_code absent;
      are_new &= !fs::exists(fs::symlink_status(shards[i].path, absent));
    }
    if (are_new) return;
  }
}

/// Those that an index at the path lists, and that are named after it. Others may be shared.
std::set<fs::path> old_shards(const std::string& path, const std::string& stem) {
  std::set<fs::path> found;
  if (std::error_code absent; !fs::is_regular_file(path, absent)) return found;
  const InputFile file(path);
  const Json index = Json::parse(file.read(0, file.size()), nullptr, /*allow_exceptions=*/false);
  if (!index.contains(kIndexKey) || !index[kIndexKey].is_object()) return found;
  for (const Json& name : index[kIndexKey]) {
    const fs::path own = name.is_string() ? name.get<std::string>() : "";
    if (own == own.filename() && own.extension() == ".safetensors" &&
        own.string().starts_with(fs::path(stem + '-').filename().string()))
      found.insert(fs::path(path).replace_filename(own));
  }
  return found;
}

/// Removes its files at the end.
struct Leftovers : Pinned {
  ~Leftovers() {
    std::error_code ignored;
    for (const fs::path& path : paths) fs::remove(path, ignored);
  }

  std::set<fs::path> paths;
};

}  // namespace

void write_shards(const Parcel& parcel) {
  const std::string stem = parcel.path.substr(0, parcel.path.size() - kIndexSuffix.size());
  if (!is_utf8(fs::path(stem).filename().string()))
    fail<ValueError>("save: the name of {} is not UTF-8, so no index can list its shards",
                     parcel.path);
  std::vector<Parcel> shards = cut_up(parcel);
  give_new_names(shards, stem);
  AtomicFile index_file("save", parcel.path);
  std::set<fs::path> old = old_shards(parcel.path, stem);

  Leftovers leftovers;
  Json map = Json::object();
  std::int64_t bytes = 0;
  for (Parcel& shard : shards) {
    shard.options.progress = [&](std::int64_t done, std::int64_t /*all*/) {
      parcel.report(std::ssize(map) + done);
    };
    AtomicFile file("save", shard.path);
    write_safetensors(shard, file);
    leftovers.paths.insert(shard.path);
    file.commit_durably();
    old.erase(shard.path);
    for (const NamedTensor& tensor : shard.tensors) {
      map[tensor.name] = fs::path(shard.path).filename().string();
      bytes += bytes_in_safetensors(tensor);
    }
  }
  index_file.write(Json{{"metadata", {{"total_size", bytes}}}, {kIndexKey, map}}.dump(2) + '\n');
  index_file.commit_durably();
  leftovers.paths = std::move(old);
}

}  // namespace plait::io
