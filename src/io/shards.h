// A model whose tensors lie in several safetensors files, under an index.
#pragma once

#include <string>
#include <string_view>

#include "io/contents.h"

namespace plait::io {

/// An index is a JSON object that has an object of strings under this key.
inline constexpr const char* kIndexKey = "weight_map";

inline constexpr std::string_view kIndexSuffix = ".safetensors.index.json";

/// `json` is the text of the index at `path`.
Contents read_shards(const std::string& path, std::string_view json);

/// The parcel's path is the index's. Until that is in place, an earlier model there stays whole.
void write_shards(const Parcel& parcel);

}  // namespace plait::io
