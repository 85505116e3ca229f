// Elements as unsigned integers of their size, whatever their dtype.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace plait {

/// Calls `f.operator()<T>()` with the unsigned integer of 1, 2, 4 or 8 bytes.
template <class F>
decltype(auto) with_word(std::int64_t bytes, const F& f) {
  if (bytes == 8) return f.template operator()<std::uint64_t>();
  if (bytes == 4) return f.template operator()<std::uint32_t>();
  if (bytes == 2) return f.template operator()<std::uint16_t>();
  return f.template operator()<std::uint8_t>();
}

inline std::uint64_t load_word(const std::byte* from, int bytes) {
  return with_word(bytes, [&]<class T>() -> std::uint64_t {
    T word;
    std::memcpy(&word, from, sizeof word);
    return word;
  });
}

inline void store_word(std::byte* to, std::uint64_t bits, int bytes) {
  with_word(bytes, [&]<class T>() {
    const auto word = static_cast<T>(bits);
    std::memcpy(to, &word, sizeof word);
  });
}

}  // namespace plait
