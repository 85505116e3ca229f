#include "io/shards.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "base/fail.h"
#include "io/encoding.h"
#include "io/json_text.h"
#include "io/safetensors.h"

namespace plait::io {
namespace {

namespace fs = std::filesystem;

/// A shard that is absent or damaged keeps no other's tensors from being loaded.
class Shard {
 public:
  explicit Shard(std::string path) : path_(std::move(path)) {
    try {
      Contents contents = read_safetensors(std::make_shared<const InputFile>(path_));
      for (Item& item : contents.items) items_.emplace(item.name, item);
      metadata_ = std::move(contents.metadata);
    } catch (const FileError&) {
      fault_ = std::current_exception();
    }
  }

  const Metadata& metadata() const { return metadata_; }

  Item take(const std::string& name) {
    if (fault_) return {.name = name, .fault = fault_};
    auto found = items_.extract(name);
    if (found.empty())
      refuse(path_, text("lacks {}, which its index says that it has", quoted_excerpt(name)));
    return std::move(found.mapped());
  }

  void check_all_taken() const {
    if (items_.empty()) return;
    refuse(path_, text("has {}, which its index does not say that it has",
                       quoted_excerpt(items_.begin()->first)));
  }

 private:
  std::string path_;
  std::map<std::string, Item> items_;
  Metadata metadata_;
  std::exception_ptr fault_;
};

/// An index from elsewhere must not reach for files outside its folder.
std::string shard_path(const std::string& index, const std::string& name, const Json& value) {
  const std::string given = value.is_string() ? value.get<std::string>() : "";
  const fs::path relative = fs::path(given).lexically_normal();
  if (given.empty() || given.find('\0') != std::string::npos || relative.is_absolute() ||
      *relative.begin() == "..") {
    refuse(index, text("names no file within its own folder for {}", quoted_excerpt(name)));
  }
  return fs::path(index).parent_path() / relative;
}

}  // namespace

Contents read_shards(const std::string& path, std::string_view json) {
  const Json index = parse_json(path, json);
  Contents contents{.has_names = true};
  std::map<std::string, Shard> shards;
  for (const auto& [name, file] : index.at(kIndexKey).items()) {
    const std::string where = shard_path(path, name, file);
    contents.items.push_back(shards.try_emplace(where, where).first->second.take(name));
  }
  if (const auto own = index.find("metadata"); own != index.end() && own->is_object())
    contents.metadata = metadata_from(*own);
  for (const auto& [where, shard] : shards) {
    shard.check_all_taken();
    contents.metadata.insert(shard.metadata().begin(), shard.metadata().end());
  }
  return contents;
}

}  // namespace plait::io
