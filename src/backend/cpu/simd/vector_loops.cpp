// The inner loops of a matrix times a vector.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/vector_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "backend/cpu/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// A core draws more from memory when it follows several streams. Each runs through a part of the
/// matrix of its own, so that it goes on from one row to the next.
constexpr int kStreams = 4;

/// How far ahead of a stream its lines are asked for.
constexpr std::int64_t kAheadBytes = 1024;

template <class T>
constexpr std::int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

/// Vectors in a step of a loop: a cache line, or more.
template <class T>
constexpr int kVectors = std::clamp<int>(kLine / sizeof(T) / kLanes<T>, 1, 4);

template <class T>
void fetch_ahead(const T* place) {
  if (kAheadBytes > 0) __builtin_prefetch(reinterpret_cast<const char*>(place) + kAheadBytes, 0, 3);
}

/// For `streams` rows that are `apart`.
template <int streams, class T>
void dot_rows(T* out, const T* matrix, std::int64_t pitch, std::int64_t apart, const T* x,
              std::int64_t length) {
  const hn::ScalableTag<T> tag;
  constexpr std::int64_t kStep = kVectors<T> * kLanes<T>;
  std::array<hn::Vec<decltype(tag)>, streams> sums;
  sums.fill(Zero(tag));
  std::int64_t j = 0;
  for (; j + kStep <= length; j += kStep) {
#pragma GCC unroll 8
    for (int s = 0; s < streams; ++s) {
      const T* row = matrix + s * apart * pitch + j;
      fetch_ahead(row);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors<T>; ++v)
        sums[s] =
            MulAdd(LoadU(tag, row + v * kLanes<T>), LoadU(tag, x + j + v * kLanes<T>), sums[s]);
    }
  }
#pragma GCC unroll 8
  for (int s = 0; s < streams; ++s) {
    T total = GetLane(SumOfLanes(tag, sums[s]));
    for (std::int64_t i = j; i < length; ++i) total += matrix[s * apart * pitch + i] * x[i];
    out[s * apart] = total;
  }
}

template <int streams, class T>
void blend_rows(T* out, const T* matrix, std::int64_t pitch, std::int64_t apart, const T* x,
                std::int64_t length) {
  const hn::ScalableTag<T> tag;
  constexpr std::int64_t kStep = kVectors<T> * kLanes<T>;
  std::array<hn::Vec<decltype(tag)>, streams> factors;
  for (int s = 0; s < streams; ++s) factors[s] = Set(tag, x[s * apart]);
  std::int64_t j = 0;
  for (; j + kStep <= length; j += kStep) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors<T>; ++v) {
      auto sum = LoadU(tag, out + j + v * kLanes<T>);
#pragma GCC unroll 8
      for (int s = 0; s < streams; ++s) {
        const T* place = matrix + s * apart * pitch + j + v * kLanes<T>;
        if (v == 0) fetch_ahead(place);
        sum = MulAdd(LoadU(tag, place), factors[s], sum);
      }
      StoreU(sum, tag, out + j + v * kLanes<T>);
    }
  }
  for (; j < length; ++j) {
    for (int s = 0; s < streams; ++s) out[j] += matrix[s * apart * pitch + j] * x[s * apart];
  }
}

template <class T>
void dots(T* out, const T* matrix, std::int64_t pitch, const T* x, std::int64_t rows,
          std::int64_t length) {
  const std::int64_t apart = rows / kStreams;
  for (std::int64_t i = 0; i < apart; ++i)
    dot_rows<kStreams>(out + i, matrix + i * pitch, pitch, apart, x, length);
  for (std::int64_t i = apart * kStreams; i < rows; ++i)
    dot_rows<1>(out + i, matrix + i * pitch, pitch, 0, x, length);
}

template <class T>
void blend(T* out, const T* matrix, std::int64_t pitch, const T* x, std::int64_t rows,
           std::int64_t length) {
  std::fill_n(out, length, T{});
  const std::int64_t apart = rows / kStreams;
  for (std::int64_t i = 0; i < apart; ++i)
    blend_rows<kStreams>(out, matrix + i * pitch, pitch, apart, x + i, length);
  for (std::int64_t i = apart * kStreams; i < rows; ++i)
    blend_rows<1>(out, matrix + i * pitch, pitch, 0, x + i, length);
}

using AllLoops = std::tuple<VectorLoops<float>, VectorLoops<double>>;

void vector_loops(AllLoops* loops) {
  *loops = {{dots<float>, blend<float>}, {dots<double>, blend<double>}};
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(vector_loops);

template <class T>
VectorLoops<T> find_vector_loops() {
  HWY_NAMESPACE::AllLoops loops;
  HWY_DYNAMIC_DISPATCH(vector_loops)(&loops);
  return std::get<VectorLoops<T>>(loops);
}

template VectorLoops<float> find_vector_loops();
template VectorLoops<double> find_vector_loops();

}  // namespace plait::cpu
#endif
