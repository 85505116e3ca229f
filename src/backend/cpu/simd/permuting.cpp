#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/permuting.cpp"
#include "backend/cpu/simd/permuting.h"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/transposes-inl.h"
#include "base/arithmetic.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

/// Asks for a tile's source a line at a time, so that reads are under way during every write.
class Lookahead {
 public:
  explicit Lookahead(const PermutedTile& tile)
      : from_(tile.from),
        column_(tile.columns.data()),
        last_(column_ + tile.columns.size()),
        bytes_(std::ssize(tile.rows) * tile.cell) {}

  HWY_INLINE void step() {
    if (at_ >= end_) {
      if (column_ == last_) return;
      end_ = from_ + *column_ + bytes_;
      at_ = from_ + *column_++;
      at_ -= reinterpret_cast<std::uintptr_t>(at_) % kLine;
    }
    __builtin_prefetch(at_, 0, 2);
    at_ += kLine;
  }

  void finish() {
    while (at_ < end_ || column_ != last_) step();
  }

 private:
  const std::byte* from_;
  const std::int64_t* column_;
  const std::int64_t* last_;
  std::int64_t bytes_;
  const std::byte* at_ = nullptr;
  const std::byte* end_ = nullptr;
};

HWY_INLINE void stream_line(std::byte* to, const std::byte* from) {
  const hn::CappedTag<std::uint32_t, kLine / 4> tag;
  for (std::size_t i = 0; i < kLine / 4; i += Lanes(tag)) {
    Stream(LoadU(tag, reinterpret_cast<const std::uint32_t*>(from) + i), tag,
           reinterpret_cast<std::uint32_t*>(to) + i);
  }
}

std::int64_t bytes_to_line(const std::byte* place) {
  return -reinterpret_cast<std::intptr_t>(place) & (kLine - 1);
}

/// Writes the lines that begin in the first `own` of `bytes`, and with `head` what comes before.
HWY_INLINE void write_row(std::byte* to, const std::byte* from, std::int64_t own,
                          std::int64_t bytes, bool head, Lookahead& ahead) {
  std::int64_t at = std::min(bytes_to_line(to), bytes);
  if (head && at > 0) std::memcpy(to, from, at);
  for (; at < own && at + kLine <= bytes; at += kLine) {
    if ((at & kLine) != 0) ahead.step();  // The transposition has asked for the other half.
    stream_line(to + at, from + at);
  }
  if (at < own) std::memcpy(to + at, from + at, bytes - at);
}

/// A band of rows takes a line of each column.
template <class T>
void permute_elements(const PermutedTile& tile, const PermutedTile& next, std::byte* buffer) {
  constexpr std::int64_t kBand = kLine / sizeof(T);
  const std::int64_t bytes = std::ssize(tile.columns) * sizeof(T);
  const std::int64_t own = tile.width * sizeof(T);
  const bool is_whole = tile.begins_rows && own == bytes;
  const std::int64_t pitch = is_whole ? bytes : round_up(bytes, kLine);
  Lookahead ahead(next);
  for (std::int64_t top = 0; top < std::ssize(tile.rows); top += kBand) {
    const std::int64_t count = std::min(kBand, std::ssize(tile.rows) - top);
    const std::int64_t* rows = &tile.rows[top];
    const std::byte* const from = tile.from + top * sizeof(T);
    const std::int64_t* const columns = tile.columns.data();
    transpose(
        count, std::ssize(tile.columns),
        [=](std::int64_t i) { return reinterpret_cast<T*>(buffer + i * pitch); },
        [=](std::int64_t j) { return reinterpret_cast<const T*>(from + columns[j]); },
        [&] { ahead.step(); });
    for (std::int64_t i = 0; i < count;) {
      // Rows that follow one another are written as one.
      std::int64_t joined = 1;
      while (is_whole && i + joined < count && rows[i + joined] == rows[i] + joined * bytes)
        ++joined;
      write_row(tile.to + rows[i], buffer + i * pitch, joined * own, joined * bytes,
                tile.begins_rows, ahead);
      i += joined;
    }
  }
  ahead.finish();
}

/// A line that two cells share is put together from the end of one and the start of the other.
void permute_runs(const PermutedTile& tile, const PermutedTile& next, std::byte* buffer) {
  const std::int64_t cell = tile.cell;
  Lookahead ahead(next);
  const std::byte* from = tile.from;
  for (const std::int64_t row : tile.rows) {
    std::byte* to = tile.to + row;
    std::int64_t at = bytes_to_line(to);
    if (tile.begins_rows && at > 0) std::memcpy(to, from + tile.columns[0], at);
    for (std::int64_t j = 0; j < tile.width; ++j, to += cell, at -= cell) {
      const std::byte* const source = from + tile.columns[j];
      for (; at + kLine <= cell; at += kLine) {
        ahead.step();
        stream_line(to + at, source + at);
      }
      if (at == cell) continue;
      if (j + 1 == std::ssize(tile.columns)) {
        std::memcpy(to + at, source + at, cell - at);
        break;
      }
      std::memcpy(buffer, source + cell - kLine, kLine);
      std::memcpy(buffer + kLine, from + tile.columns[j + 1], kLine);
      ahead.step();
      stream_line(to + at, buffer + kLine - (cell - at));
      at += kLine;
    }
    from += cell;
  }
  ahead.finish();
}

Permute permuter(std::int64_t cell) {
  switch (cell) {
    case 1: return permute_elements<std::uint8_t>;
    case 2: return permute_elements<std::uint16_t>;
    case 4: return permute_elements<std::uint32_t>;
    case 8: return permute_elements<std::uint64_t>;
    default: return cell >= kLine ? permute_runs : nullptr;
  }
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(permuter);

Permute find_permute(std::int64_t cell) { return HWY_DYNAMIC_DISPATCH(permuter)(cell); }

}  // namespace plait::cpu
#endif
