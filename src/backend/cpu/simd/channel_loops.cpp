#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/channel_loops.cpp"
#include "backend/cpu/simd/channel_loops.h"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "backend/cpu/simd/widening-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

/// Rows share each load of `b`, and vectors each load of an address.
constexpr int kRows = 4;
constexpr int kVectors = 2;

template <class From, int rows, int vectors, class D>
HWY_INLINE void multiply_tile(D tag, const ChannelProduct& product, std::int64_t top,
                              std::int64_t channel) {
  constexpr std::int64_t kWidth = hn::MaxLanes(D());
  const auto load = [&](const std::byte* channels, int v) {
    return load_widened(tag, reinterpret_cast<const From*>(channels) + channel + v * kWidth);
  };
  std::array<std::array<hn::Vec<D>, vectors>, rows> sums;
  for (auto& row : sums) row.fill(Zero(tag));
  const std::byte* const* a = product.a + top * product.depth;
  for (std::int64_t k = 0; k < product.depth; ++k) {
#pragma GCC unroll 2
    for (int v = 0; v < vectors; ++v) {
      const auto b = load(product.b[k], v);
#pragma GCC unroll 4
      for (int row = 0; row < rows; ++row)
        sums[row][v] = MulAdd(load(a[row * product.depth + k], v), b, sums[row][v]);
    }
  }
  auto* const to = reinterpret_cast<hn::TFromD<D>*>(product.sums) + top * product.pitch + channel;
#pragma GCC unroll 4
  for (int row = 0; row < rows; ++row) {
#pragma GCC unroll 2
    for (int v = 0; v < vectors; ++v)
      StoreU(sums[row][v], tag, to + row * product.pitch + v * kWidth);
  }
}

template <class From, int rows, class D>
HWY_INLINE void multiply_rows(D tag, const ChannelProduct& product, std::int64_t top) {
  constexpr std::int64_t kWidth = hn::MaxLanes(D());
  std::int64_t channel = 0;
  for (; channel + kVectors * kWidth <= product.channels; channel += kVectors * kWidth)
    multiply_tile<From, rows, kVectors>(tag, product, top, channel);
  // The last vector overlaps the one before it.
  for (; channel < product.channels; channel += kWidth)
    multiply_tile<From, rows, 1>(tag, product, top, std::min(channel, product.channels - kWidth));
}

template <class From, class D>
void multiply_all(D tag, const ChannelProduct product) {
  std::int64_t top = 0;
  for (; top + kRows <= product.rows; top += kRows) multiply_rows<From, kRows>(tag, product, top);
  for (; top < product.rows; ++top) multiply_rows<From, 1>(tag, product, top);
}

template <class T, class From = T>
void multiply(const ChannelProduct& product) {
  const hn::ScalableTag<T> tag;
  if (product.channels >= static_cast<std::int64_t>(Lanes(tag)))
    return multiply_all<From>(tag, product);
  multiply_all<From>(hn::CappedTag<T, kLeastChannels>(), product);
}

ChannelLoop channel_loop(DType dtype) {
  switch (dtype) {
    case float16: return multiply<float, Float16>;
    case bfloat16: return multiply<float, BFloat16>;
    case float32: return multiply<float>;
    case float64: return multiply<double>;
    default: return nullptr;
  }
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(channel_loop);

ChannelLoop find_channel_loop(DType dtype) { return HWY_DYNAMIC_DISPATCH(channel_loop)(dtype); }

}  // namespace plait::cpu
#endif
