#pragma once

#include <optional>
#include <span>

namespace plait::io {

struct Transcoded {
  std::size_t written;
  bool is_complete;  // If not, it stopped at bytes that the encoding does not have.
};

/// `encoding` is as iconv names it. Empty if the system cannot decode that.
std::optional<Transcoded> to_utf8(const char* encoding, std::span<char> from, std::span<char> to);

}  // namespace plait::io
