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
#include "backend/cpu/simd/transposes-inl.h"
#include "plait/shape.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

/// The most offsets in a table, for a side of a transposition that spans several axes.
constexpr std::int64_t kMaxTable = 1024;

/// A side of a transposition takes in further axes while it is shorter than this.
constexpr std::int64_t kLongSide = 32;

/// Runs of `bytes` or more, in moves of that many. The last overlaps the one before it, which
/// spares a tail. A run that `repeats` is of one element of the source.
template <std::int64_t bytes, bool repeats, class T>
HWY_INLINE void copy_runs(T* to, const T* from, CopyAxis outer, std::int64_t length) {
  constexpr std::int64_t kLanes = bytes / sizeof(T);
  if constexpr (kLanes > 1) {
    if (length < kLanes) return copy_runs<bytes / 2, repeats>(to, from, outer, length);
  }
  const hn::CappedTag<T, kLanes> tag;
  const std::int64_t last = length - kLanes;
  for (std::int64_t run = 0; run < outer.extent; ++run, to += outer.to, from += outer.from) {
    const auto first = repeats ? Set(tag, *from) : LoadU(tag, from);
    StoreU(first, tag, to);
    if constexpr (kLanes == hn::MaxLanes(hn::ScalableTag<T>())) {
      for (std::int64_t i = kLanes; i < last; i += kLanes)
        StoreU(repeats ? first : LoadU(tag, from + i), tag, to + i);
    }
    StoreU(repeats ? first : LoadU(tag, from + last), tag, to + last);
  }
}

template <class T>
HWY_INLINE void copy_strided(T* HWY_RESTRICT to, const T* HWY_RESTRICT from, CopyAxis axis) {
  const hn::ScalableTag<T> tag;
  const auto lanes = static_cast<std::int64_t>(Lanes(tag));
  const std::int64_t last = axis.extent - lanes;
  if (axis.to == 1 && axis.from == 2) {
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
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < axis.extent; ++i) to[i * axis.to] = from[i * axis.from];
  }
}

template <class T>
void copy_plane(T* to, const T* from, CopyAxis outer, CopyAxis inner) {
  constexpr std::int64_t kBytes = hn::MaxLanes(hn::ScalableTag<T>()) * sizeof(T);
  if (inner.to == 1 && inner.from == 1)
    return copy_runs<kBytes, false>(to, from, outer, inner.extent);
  if (inner.to == 1 && inner.from == 0 && inner.extent > 0)
    return copy_runs<kBytes, true>(to, from, outer, inner.extent);
  // Very short runs cost more to set up than to copy.
  if (inner.extent < 8 && outer.extent > inner.extent) std::swap(inner, outer);
  for (std::int64_t i = 0; i < outer.extent; ++i)
    copy_strided(to + i * outer.to, from + i * outer.from, inner);
}

/// Between points of a few channels each, such as pixels, and a plane for each channel.
template <int channels, bool to_planes, class T>
void copy_channels(T* to, const T* from, std::int64_t points, std::int64_t plane) {
  const hn::CappedTag<T, 32 / sizeof(T)> tag;
  constexpr std::int64_t kLanes = hn::MaxLanes(tag);
  for (std::int64_t next = 0; next < points; next += kLanes) {
    const std::int64_t i = std::min(next, points - kLanes);
    std::array<hn::Vec<decltype(tag)>, channels> v;
    if constexpr (to_planes) {
      const T* const in = from + channels * i;
      if constexpr (channels == 2) LoadInterleaved2(tag, in, v[0], v[1]);
      if constexpr (channels == 3) LoadInterleaved3(tag, in, v[0], v[1], v[2]);
      if constexpr (channels == 4) LoadInterleaved4(tag, in, v[0], v[1], v[2], v[3]);
      for (int c = 0; c < channels; ++c) StoreU(v[c], tag, to + c * plane + i);
    } else {
      for (int c = 0; c < channels; ++c) v[c] = LoadU(tag, from + c * plane + i);
      T* const out = to + channels * i;
      if constexpr (channels == 2) StoreInterleaved2(v[0], v[1], tag, out);
      if constexpr (channels == 3) StoreInterleaved3(v[0], v[1], v[2], tag, out);
      if constexpr (channels == 4) StoreInterleaved4(v[0], v[1], v[2], v[3], tag, out);
    }
  }
}

/// Calls `copy` at each point of `axes`.
template <class T, class Copy>
void for_each_start(T* to, const T* from, std::span<const CopyAxis> axes, const Copy& copy) {
  const CopyAxis axis = axes.empty() ? CopyAxis{1, 0, 0} : axes[0];
  for (std::int64_t i = 0; i < axis.extent; ++i, to += axis.to, from += axis.from)
    axes.size() > 1 ? for_each_start(to, from, axes.subspan(1), copy) : copy(to, from);
}

/// One side of a transposition: neighbours in one array, with their offsets in the other.
struct Side {
  std::int64_t count;
  std::int64_t stride;  // Unless there is a table.
  std::array<std::int64_t, kMaxTable> table;
  bool has_table = false;

  Side(std::int64_t extent, std::int64_t step) : count(extent), stride(step) {}

  void fill_table() {
    for (std::int64_t i = 0; i < count && !has_table; ++i) table[i] = i * stride;
    has_table = true;
  }

  /// Takes from `axes` one along which the neighbours go on, if there is one.
  bool grow(std::span<CopyAxis>& axes, std::int64_t CopyAxis::* own,
            std::int64_t CopyAxis::* other) {
    const auto next = std::ranges::find(axes, count, own);
    if (count >= kLongSide || next == axes.end() || count * next->extent > kMaxTable) return false;
    fill_table();
    for (std::int64_t i = count; i < count * next->extent; ++i)
      table[i] = table[i - count] + (*next).*other;
    count *= next->extent;
    std::rotate(next, next + 1, axes.end());
    axes = axes.first(axes.size() - 1);
    return true;
  }
};

/// Short columns that lie far apart end before the processor's prefetcher has found them. So those
/// of the next band are asked for while one is transposed. Past the last lies the next tile.
template <class T>
class NextColumns {
 public:
  NextColumns(const T* first, std::int64_t length, std::int64_t stride)
      : column_(first + kInLine * stride),
        length_(length),
        stride_(stride),
        step_(length >= 2 * kInLine && length <= 16 * kInLine && stride >= 64 * kInLine
                  ? kSquare<T> * kWide<T>
                  : 0) {}

  /// Keeps pace with the transposition.
  HWY_INLINE void prefetch() {
    read_ += step_;
    if (read_ < length_) return;
    read_ -= length_;
    for (std::int64_t i = 0; i < length_; i += kInLine) __builtin_prefetch(column_ + i, 0, 2);
    __builtin_prefetch(column_ + length_ - 1, 0, 2);
    column_ += stride_;
  }

 private:
  static constexpr std::int64_t kInLine = kLine / sizeof(T);

  const T* column_;
  std::int64_t length_;
  std::int64_t stride_;
  std::int64_t step_;  // Zero where it would not pay.
  std::int64_t read_ = 0;
};

/// False if a side is too short for vectors.
template <class T>
bool try_transpose(T* to, const T* from, std::span<CopyAxis> outer, CopyAxis down,
                   CopyAxis across) {
  Side rows(down.extent, down.to);
  Side columns(across.extent, across.from);
  while (std::max(rows.count, columns.count) <= kMaxTable &&
         (columns.grow(outer, &CopyAxis::to, &CopyAxis::from) ||
          rows.grow(outer, &CopyAxis::from, &CopyAxis::to))) {
  }
  if (rows.has_table || columns.has_table) {
    rows.fill_table();
    columns.fill_table();
    for_each_start(to, from, outer, [&](T* out, const T* in) {
      transpose(
          rows.count, columns.count, [&](std::int64_t i) { return out + rows.table[i]; },
          [&](std::int64_t j) { return in + columns.table[j]; });
    });
    return true;
  }
  if (std::min(rows.count, columns.count) < kSquare<T>) return false;
  for_each_start(to, from, outer, [&](T* out, const T* in) {
    NextColumns next(in, down.extent, across.from);
    transpose(
        down.extent, across.extent, [=](std::int64_t i) { return out + i * down.to; },
        [=](std::int64_t j) { return in + j * across.from; }, [&] { next.prefetch(); });
  });
  return true;
}

/// For a transposition. False unless one side is two to four channels, with no gaps between points.
template <class T>
bool try_channels(T* to, const T* from, std::span<const CopyAxis> outer, CopyAxis down,
                  CopyAxis across) {
  const bool to_planes = down.extent < across.extent;
  const auto [channels, points] = std::minmax(down.extent, across.extent);
  if (channels > 4 || points < 32 || (to_planes ? across.from : down.to) != channels) return false;
  static constexpr std::array kCopies{copy_channels<2, false, T>, copy_channels<2, true, T>,
                                      copy_channels<3, false, T>, copy_channels<3, true, T>,
                                      copy_channels<4, false, T>, copy_channels<4, true, T>};
  const auto copy = kCopies[2 * (channels - 2) + (to_planes ? 1 : 0)];
  for_each_start(to, from, outer, [&, count = points](T* out, const T* in) {
    copy(out, in, count, to_planes ? down.to : across.from);
  });
  return true;
}

template <class T>
void copy_box(std::byte* to_bytes, const std::byte* from_bytes, std::span<const CopyAxis> given) {
  auto* const to = reinterpret_cast<T*>(to_bytes);
  const auto* const from = reinterpret_cast<const T*>(from_bytes);
  std::array<CopyAxis, max_rank> merged;
  std::size_t rank = 0;
  for (const CopyAxis& axis : given) {
    if (axis.extent == 1) continue;
    if (rank > 0 && merged[rank - 1].to == axis.to * axis.extent &&
        merged[rank - 1].from == axis.from * axis.extent) {
      merged[rank - 1] = {merged[rank - 1].extent * axis.extent, axis.to, axis.from};
    } else {
      merged[rank++] = axis;
    }
  }
  if (rank < 2) {
    copy_plane(to, from, {1, 0, 0}, rank == 0 ? CopyAxis{1, 1, 1} : merged[0]);
    return;
  }
  // The axis that is contiguous in the destination goes last, and that in the source before it.
  const std::span axes = std::span(merged).first(rank);
  for (std::size_t i = 0; i + 1 < rank; ++i) {
    if (axes[i].to == 1) std::swap(axes[i], axes[i + 1]);
  }
  for (std::size_t i = 0; i + 2 < rank; ++i) {
    if (axes[i].from == 1) std::swap(axes[i], axes[i + 1]);
  }
  const CopyAxis outer = axes[rank - 2];
  const CopyAxis inner = axes[rank - 1];
  if (inner.to == 1 && outer.from == 1 && inner.from != 0 && inner.from != 1 &&
      (try_channels(to, from, axes.first(rank - 2), outer, inner) ||
       try_transpose(to, from, axes.first(rank - 2), outer, inner))) {
    return;
  }
  for_each_start(to, from, axes.first(rank - 2),
                 [&](T* out, const T* in) { copy_plane(out, in, outer, inner); });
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
HWY_EXPORT(streamer);

Map find_interleaving(int itemsize) { return HWY_DYNAMIC_DISPATCH(interleaver)(itemsize); }

Unzip find_unzipping(int itemsize) { return HWY_DYNAMIC_DISPATCH(unzipper)(itemsize); }

CopyBox find_copy_box(int itemsize) { return HWY_DYNAMIC_DISPATCH(box_copier)(itemsize); }

StreamLines find_stream_lines() { return HWY_DYNAMIC_DISPATCH(streamer)(); }

void end_streaming() { hwy::FlushStream(); }

}  // namespace plait::cpu
#endif
