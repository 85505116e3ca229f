#pragma once

#include <string>
#include <string_view>

namespace plait {

/// `message`, then the line of `source` that `place` is part of, then carets under `place`.
std::string point_at(std::string_view source, std::string_view place, std::string_view message);

}  // namespace plait
