// Strided, transposing and streaming copies.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/copies.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "backend/cpu/simd/loops-inl.h"
#include "plait/shape.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
HWY_INLINE void copy_run(T* HWY_RESTRICT to, const T* HWY_RESTRICT from, CopyAxis axis) {
  const hn::ScalableTag<T> tag;
  const auto lanes = static_cast<std::int64_t>(Lanes(tag));
  const std::int64_t last = axis.extent - lanes;
  // The last vector overlaps the one before it, which spares a scalar tail.
  if (axis.to == 1 && axis.from == 1 && last >= 0) {
    for (std::int64_t i = 0; i < last; i += lanes) StoreU(LoadU(tag, from + i), tag, to + i);
    StoreU(LoadU(tag, from + last), tag, to + last);
  } else if (axis.to == 1 && axis.from == 0 && last >= 0) {
    const auto value = Set(tag, *from);
    for (std::int64_t i = 0; i < last; i += lanes) StoreU(value, tag, to + i);
    StoreU(value, tag, to + last);
  } else if (axis.to == 1 && axis.from == 2) {
    // The parts of complex numbers. The last pair may lack its second.
    std::int64_t i = 0;
    for (; i < last; i += lanes) {
      hn::Vec<decltype(tag)> wanted;
      hn::Vec<decltype(tag)> other;
      LoadInterleaved2(tag, from + 2 * i, wanted, other);
      StoreU(wanted, tag, to + i);
    }
    for (; i < axis.extent; ++i) to[i] = from[2 * i];
  } else {
    for (std::int64_t i = 0; i < axis.extent; ++i) to[i * axis.to] = from[i * axis.from];
  }
}

#if HWY_TARGET != HWY_SCALAR
template <class T>
constexpr std::int64_t kSquare = 16 / sizeof(T);

/// Interleaving the first half of the rows with the second, log2(n) times, transposes a square.
template <class T, class Vectors>
HWY_INLINE void transpose_square(T* to, const T* from, const Vectors& vectors) {
  constexpr std::int64_t n = kSquare<T>;
  const hn::Full128<T> tag;
  std::array<hn::Vec<decltype(tag)>, n> rows;
  for (int i = 0; i < n; ++i) rows[i] = LoadU(tag, from + vectors(i).from);
  for (int round = 1; round < n; round *= 2) {
    const auto old = rows;
    for (std::size_t i = 0; i < n / 2; ++i) {
      rows[2 * i] = InterleaveLower(tag, old[i], old[i + n / 2]);
      rows[2 * i + 1] = InterleaveUpper(tag, old[i], old[i + n / 2]);
    }
  }
  for (int i = 0; i < n; ++i) StoreU(rows[i], tag, to + vectors(i).to);
}

/// `read` is contiguous in the source and `written` in the destination; both hold a square. It goes
/// by blocks of whole lines on both sides, since the lines of either may share a cache set.
template <class T>
void transpose(T* to, const T* from, CopyAxis read, CopyAxis written) {
  constexpr std::int64_t n = kSquare<T>;
  constexpr std::int64_t kBand = kLine / sizeof(T);
  const auto vectors = [&](int row) { return Move{row * read.to, row * written.from}; };
  for (std::int64_t band = 0; band < written.extent; band += kBand) {
    const std::int64_t end = std::min(band + kBand, written.extent);
    for (std::int64_t next_j = 0; next_j < read.extent; next_j += n) {
      const std::int64_t j = std::min(next_j, read.extent - n);
      for (std::int64_t next_i = band; next_i < end; next_i += n) {
        const std::int64_t i = std::min(next_i, written.extent - n);
        transpose_square(to + i + j * read.to, from + i * written.from + j, vectors);
      }
    }
  }
}
#endif

template <class T>
void copy_plane(T* to, const T* from, CopyAxis outer, CopyAxis inner) {
#if HWY_TARGET != HWY_SCALAR
  if (std::min(outer.extent, inner.extent) >= kSquare<T>) {
    if (inner.to == 1 && outer.from == 1 && inner.from != 0 && inner.from != 1) {
      transpose(to, from, outer, inner);
      return;
    }
    if (inner.from == 1 && outer.to == 1 && inner.to != 1) {
      transpose(to, from, inner, outer);
      return;
    }
  }
#endif
  // Very short runs cost more to set up than to copy.
  if (inner.extent < 8 && outer.extent > inner.extent) std::swap(inner, outer);
  for (std::int64_t i = 0; i < outer.extent; ++i) {
    copy_run(to + i * outer.to, from + i * outer.from, inner);
  }
}

template <class T>
void copy_axes(T* to, const T* from, std::span<const CopyAxis> axes) {
  if (axes.size() > 2) {
    for (std::int64_t i = 0; i < axes[0].extent; ++i) {
      copy_axes(to + i * axes[0].to, from + i * axes[0].from, axes.subspan(1));
    }
  } else if (axes.size() == 2) {
    copy_plane(to, from, axes[0], axes[1]);
  } else {
    copy_run(to, from, axes.empty() ? CopyAxis{1, 1, 1} : axes[0]);
  }
}

template <class T>
void copy_box(std::byte* to, const std::byte* from, std::span<const CopyAxis> axes) {
  std::array<CopyAxis, max_rank> merged;
  std::size_t rank = 0;
  for (const CopyAxis& axis : axes) {
    if (axis.extent == 1) continue;
    if (rank > 0 && merged[rank - 1].to == axis.to * axis.extent &&
        merged[rank - 1].from == axis.from * axis.extent) {
      merged[rank - 1] = {merged[rank - 1].extent * axis.extent, axis.to, axis.from};
    } else {
      merged[rank++] = axis;
    }
  }
  // An axis that is contiguous on one side joins the last, so that the two can be transposed.
  for (std::size_t i = 0; i + 2 < rank; ++i) {
    if (merged[i].to == 1 || merged[i].from == 1) std::swap(merged[i], merged[rank - 2]);
  }
  copy_axes(reinterpret_cast<T*>(to), reinterpret_cast<const T*>(from),
            std::span(merged).first(rank));
}

template <class T>
HWY_INLINE void move_square(T* to, const T* from, const Square& square) {
#if HWY_TARGET != HWY_SCALAR
  transpose_square(to, from, [&](int i) { return square[i]; });
#else
  for (std::size_t i = 0; i < kSquareBytes / sizeof(T); ++i) {
    for (std::size_t j = 0; j < kSquareBytes / sizeof(T); ++j)
      to[square[i].to + j] = from[square[j].from + i];
  }
#endif
}

/// In vectors, of which the last overlaps the one before it.
template <class T, std::int64_t lanes>
HWY_INLINE void move_run(T* HWY_RESTRICT to, const T* HWY_RESTRICT from, std::int64_t length) {
  for (std::int64_t i = 0; i < length - lanes; i += lanes)
    hwy::CopyBytes<lanes * sizeof(T)>(from + i, to + i);
  hwy::CopyBytes<lanes * sizeof(T)>(from + length - lanes, to + length - lanes);
}

/// The next shifts' lines are asked for this far ahead, since the processor cannot guess them.
constexpr std::size_t kShiftsAhead = 4;

template <class T>
void move_all(std::byte* to_bytes, const std::byte* from_bytes, const Moves& moves) {
  auto* to = reinterpret_cast<T*>(to_bytes);
  const auto* from = reinterpret_cast<const T*>(from_bytes);
  const std::span<const Move> shifts = moves.shifts;
  constexpr std::int64_t kInLine = kLine / sizeof(T);
  for (std::size_t i = 0; i < moves.squares.size() && moves.shifts_are_close; ++i) {
    const Square square = moves.squares[i];
    const Square& later = moves.squares[std::min(i + 2, moves.squares.size() - 1)];
    for (std::size_t j = 0; j < shifts.size(); ++j) {
      __builtin_prefetch(from + shifts[j].from + later[j % (kSquareBytes / sizeof(T))].from);
      move_square(to + shifts[j].to, from + shifts[j].from, square);
    }
  }
  for (std::size_t j = 0; j < shifts.size(); ++j) {
    T* const out = to + shifts[j].to;
    const T* const in = from + shifts[j].from;
    const T* const ahead = from + shifts[std::min(j + kShiftsAhead, shifts.size() - 1)].from;
    for (const auto& [start, length] : moves.runs) {
      for (std::int64_t i = 0; i < length; i += kInLine)
        __builtin_prefetch(ahead + start.from + i, 0, 2);
      if (length >= kInLine / 2) {
        move_run<T, kInLine / 2>(out + start.to, in + start.from, length);
      } else {
        move_run<T, kInLine / 4>(out + start.to, in + start.from, length);
      }
    }
    for (std::size_t i = 0; i < moves.squares.size() && !moves.shifts_are_close; ++i) {
      __builtin_prefetch(ahead + moves.squares[i][i % (kSquareBytes / sizeof(T))].from, 0, 2);
      move_square(out, in, moves.squares[i]);
    }
    for (const Move single : moves.singles) out[single.to] = in[single.from];
  }
}

Mover mover(int itemsize) {
  return itemsize == 4 ? move_all<std::uint32_t> : move_all<std::uint64_t>;
}

CopyBox box_copier(int itemsize) {
  switch (itemsize) {
    case 1: return copy_box<std::uint8_t>;
    case 2: return copy_box<std::uint16_t>;
    case 4: return copy_box<std::uint32_t>;
    default: return copy_box<std::uint64_t>;
  }
}

template <class T>
void interleave(std::byte* out, const Source& a, const Source& b, const Source& /*c*/,
                std::int64_t blocks) {
  const hn::CappedTag<T, kBlock> tag;
  Cursor<T> first(a);
  Cursor<T> second(b);
  for (auto* to = reinterpret_cast<T*>(out); blocks > 0; --blocks) {
    const T* x = first.next();
    const T* y = second.next();
    for (std::size_t i = 0; i < kBlock; i += Lanes(tag), to += 2 * Lanes(tag))
      StoreInterleaved2(LoadU(tag, x + i), LoadU(tag, y + i), tag, to);
  }
}

Map interleaver(int itemsize) {
  return itemsize == 4 ? interleave<std::uint32_t> : interleave<std::uint64_t>;
}

template <class T>
void unzip(std::byte* a, std::byte* b, const std::byte* pairs, std::int64_t count) {
  const hn::ScalableTag<T> tag;
  const auto lanes = static_cast<std::int64_t>(Lanes(tag));
  auto* first = reinterpret_cast<T*>(a);
  auto* second = reinterpret_cast<T*>(b);
  const auto* from = reinterpret_cast<const T*>(pairs);
  std::int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    hn::Vec<decltype(tag)> x;
    hn::Vec<decltype(tag)> y;
    LoadInterleaved2(tag, from + 2 * i, x, y);
    StoreU(x, tag, first + i);
    StoreU(y, tag, second + i);
  }
  for (; i < count; ++i) {
    first[i] = from[2 * i];
    second[i] = from[2 * i + 1];
  }
}

Unzip unzipper(int itemsize) { return itemsize == 4 ? unzip<std::uint32_t> : unzip<std::uint64_t>; }

void stream(std::byte* to, const std::byte* from, std::int64_t lines) {
  const hn::CappedTag<std::uint32_t, kLine / 4> tag;
  constexpr std::int64_t kLanes = hn::MaxLanes(tag);
  for (; lines > 0; --lines, to += kLine, from += kLine) {
    for (std::int64_t i = 0; i < kLine / 4; i += kLanes) {
      Stream(LoadU(tag, reinterpret_cast<const std::uint32_t*>(from) + i), tag,
             reinterpret_cast<std::uint32_t*>(to) + i);
    }
  }
}

StreamLines streamer() { return stream; }

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(box_copier);
HWY_EXPORT(interleaver);
HWY_EXPORT(unzipper);
HWY_EXPORT(mover);
HWY_EXPORT(streamer);

Mover find_mover(int itemsize) { return HWY_DYNAMIC_DISPATCH(mover)(itemsize); }

Map find_interleaving(int itemsize) { return HWY_DYNAMIC_DISPATCH(interleaver)(itemsize); }

Unzip find_unzipping(int itemsize) { return HWY_DYNAMIC_DISPATCH(unzipper)(itemsize); }

CopyBox find_copy_box(int itemsize) { return HWY_DYNAMIC_DISPATCH(box_copier)(itemsize); }

StreamLines find_stream_lines() { return HWY_DYNAMIC_DISPATCH(streamer)(); }

void end_streaming() { hwy::FlushStream(); }

}  // namespace plait::cpu
#endif
