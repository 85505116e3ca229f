// What the readers of JSON share.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "plait/io.h"

namespace plait::io {

using Json = nlohmann::json;

/// Room for a tensor's every axis as a list, inside the objects that name and describe it.
inline constexpr int kMaxNesting = 80;

/// Refuses malformed text, deep nesting, and a key that comes twice. `subject` has or is the text.
Json parse_json(std::string_view subject, std::string_view source);

/// An object's entries. A value that is no string is given as JSON.
Metadata metadata_from(const Json& object);

/// The library's message without its code, and fit for one line.
std::string reason_of(const std::exception& error);

}  // namespace plait::io
