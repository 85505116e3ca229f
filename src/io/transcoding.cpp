#include "io/transcoding.h"

#include <iconv.h>

#include <cstdint>

namespace plait::io {

std::optional<Transcoded> to_utf8(const char* encoding, std::span<char> from, std::span<char> to) {
  iconv_t converter = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  char* in = from.data();
  char* out = to.data();
  std::size_t in_left = from.size();
  std::size_t out_left = to.size();
  ::iconv(converter, &in, &in_left, &out, &out_left);
  ::iconv_close(converter);
  return Transcoded{to.size() - out_left, in_left == 0};
}

}  // namespace plait::io
